"""Real `meshcore serve` processes, each with a home of its own, on one database."""

import signal
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
import trio

from benchmarks.endurance import nodes as chaos
from meshcore import Refusal, connect
from meshcore.model.management import IssueToken

from ..cli.rig import Server, meshcore
from ..support import refused
from .rig import sql, until

WRITER = "acme/writer"


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.new_database().replace("@", ":hunter2@")


@pytest.fixture(scope="module")
def servers(database, tmp_path_factory):
    """They start together, on an empty database."""
    pair = [Server(tmp_path_factory.mktemp("node"), "--db", database) for _ in range(2)]
    try:
        with ThreadPoolExecutor() as threads:
            list(threads.map(Server.start, pair))
        yield pair
    finally:
        for server in pair:
            server.kill()


def visit(server, method, path, form=None, cookie=""):
    headers = {"Cookie": cookie, "Content-Type": "application/x-www-form-urlencoded"}
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    try:
        connection.request(method, path, form and urlencode(form), headers)
        response = connection.getresponse()
        return response.status, response.getheader("Set-Cookie", "").partition(";")[0]
    finally:
        connection.close()


async def test_each_home_has_an_operators_token_that_works_on_every_node(servers):
    one, other = servers
    assert one.token != other.token
    async with connect(one.url, other.token) as here, connect(other.url, one.token) as there:
        await here.configure(WRITER)
        assert WRITER in [agent.handle for agent in await there.agents()]


async def test_a_homes_token_that_is_revoked_elsewhere_is_replaced(servers):
    one, other = servers
    file = other.home / "operator.token"
    async with connect(one.url, one.token) as operator:
        await operator.revoke(other.token)
    await until(lambda: file.read_text().strip() != other.token)
    other.token = file.read_text().strip()
    async with connect(one.url, other.token) as operator:
        assert len(await operator.tokens()) >= 2


async def test_revoking_ends_a_connection_to_another_node(servers):
    one, other = servers
    async with connect(one.url, one.token) as operator:
        await operator.configure(WRITER)
        token = await operator.token(WRITER)
        async with connect(other.url, token) as writer, trio.open_nursery() as nursery:
            nursery.start_soon(operator.revoke, token)
            with refused("unauthorized"):
                await writer.read(wait=600)


async def test_a_sign_in_link_works_once_and_its_session_everywhere(servers):
    one, other = servers
    async with connect(one.url, one.token) as operator:
        await operator.configure(WRITER)
        link = {"token": (await operator.link.call(IssueToken("acme", 600, purpose="sign_in"))).token}
        _, cookie = visit(other, "POST", "/me/sign-in", link)
        assert visit(one, "POST", "/me/sign-in", link) == (401, "")
        assert [visit(each, "GET", "/me", cookie=cookie)[0] for each in servers] == [200, 200]
        await operator.revoke(cookie.partition("=")[2])
        assert [visit(each, "GET", "/me", cookie=cookie)[0] for each in servers] == [401, 401]


async def test_presence_follows_a_node_that_freezes_thaws_and_dies(servers):
    one, other = servers
    heard = []
    async with connect(one.url, one.token) as operator:
        await operator.configure(WRITER)
        await operator.configure("acme/live", queue=False)
        await operator.set_rate(WRITER, 0)
        tokens = await operator.token(WRITER), await operator.token("acme/live")
    async with (
        connect(one.url, tokens[0]) as writer,
        connect(other.url, tokens[1], silence=600) as live,
        trio.open_nursery() as nursery,
    ):
        accepted = []

        async def is_listening():
            try:
                accepted.append((await writer.send("acme/live", "Hello")).id)
            except Refusal as refusal:
                assert refusal.code == "nobody_listening"
                return False
            return True

        async def is_away():
            return not await is_listening()

        nursery.start_soon(live.serve, lambda message: heard.append(message.id))
        await until(is_listening)
        other.process.send_signal(signal.SIGSTOP)
        try:
            await until(is_away)
        finally:
            other.process.send_signal(signal.SIGCONT)
        await until(is_listening)
        await until(lambda: set(heard) == set(accepted))
        other.kill()
        await until(is_away)
        await trio.to_thread.run_sync(other.start)
        await until(is_listening)
        nursery.cancel_scope.cancel()


async def test_no_output_has_the_password(servers, database, tmp_path):
    one, _ = servers
    sql(
        database, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'meshcore'"
    )
    await until(lambda: "working again" in one.output.read_text())
    failed = meshcore(tmp_path, "serve", "--db", f"{database}_absent", status=1)
    assert "does not exist" in failed.stderr
    doctor = one.run("doctor")
    assert (
        "hunter2"
        not in one.output.read_text() + failed.stdout + failed.stderr + doctor.stdout + doctor.stderr
    )


@pytest.mark.timeout(300)
def test_nothing_is_lost_doubled_or_reordered_by_faults_under_load(postgres, tmp_path):
    faults = ["freeze-with-lock", "kill", "database-crash"]
    found = chaos.run(tmp_path, faults=faults, rounds=1, rate=600, within=float("inf"))
    assert found["faults"] == []
    assert list(found["seconds_to_resume"]) == faults
    assert found["confirmed"] > 1_000
