"""Webhooks, against a receiver on loopback."""

import shutil
import ssl
import subprocess
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import trio
from standardwebhooks import Webhook, WebhookVerificationError

from meshcore import Limits, open_mesh
from meshcore.model.commands import Send
from meshcore.store.memory import MemoryStore
from meshcore.transports.webhook import endpoint, hook

from ..http.rest_rig import until
from ..support import missing, refused
from .receiver import answer, receiving

BOT, LOOPBACK = "acme/bot", ["127.0.0.1"]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(hook, "FIRST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(hook, "LONGEST_PAUSE_SECONDS", 0.1)


@pytest.fixture
async def receiver():
    async with receiving() as receiver:
        yield receiver


@asynccontextmanager
async def hooked(url, store=":memory:", allow=LOOPBACK, limits=(), **settings):
    limits = Limits(retry_seconds=0.01, participant_per_minute=None, **dict(limits))
    async with open_mesh(store, limits=limits, webhook_allow=allow) as mesh:
        secret = (await mesh.configure(BOT, webhook=url, **settings)).webhook_secret
        writer, bot, owner = (
            await mesh.agent("acme/writer"),
            await mesh.agent(BOT),
            await mesh.account("acme"),
        )

        async def reaches(receipt, status):
            async def check():
                return await writer.status(receipt.id) == status

            await until(check)

        async def becomes(connected):
            async def check():
                return (await bot.whoami()).connected == connected

            await until(check)

        yield SimpleNamespace(
            mesh=mesh, secret=secret, writer=writer, bot=bot, owner=owner, reaches=reaches, becomes=becomes
        )


def held_until(event):
    async def reply(stream):
        await event.wait()
        await stream.send_all(answer(200))

    return reply


async def test_a_message_is_posted_signed_and_a_2xx_acknowledges_it(receiver):
    trace = f"00-{'a' * 32}-{'b' * 16}-01"
    receiver.script = [answer(202)]
    async with hooked(receiver.url.replace("//", "//me:p%40ss@") + "/é?key=1") as it:
        receipt = await it.writer.link.call(
            Send(BOT, "héllo\x00", data=10**30, client_id="1", traceparent=trace)
        )
        post = await receiver.next()
        await it.reaches(receipt, "acknowledged")
    message = Webhook(it.secret).verify(post.body, post.headers)
    assert (message["recipient"], message["sender"]) == (BOT, "acme/writer")
    assert (message["text"], message["data"], message["attempt"]) == ("héllo\x00", 10**30, 1)
    assert (post.headers["webhook-id"], post.headers["traceparent"]) == (receipt.id, trace)
    assert (post.target, post.headers["authorization"]) == (b"/hook/%C3%A9?key=1", "Basic bWU6cEBzcw==")
    with pytest.raises(WebhookVerificationError):
        Webhook(it.secret).verify(post.body + b" ", post.headers)


@pytest.mark.parametrize("status", [429, 502, 503, 504])
async def test_a_busy_endpoint_costs_a_message_nothing_and_keeps_the_order(receiver, status):
    receiver.script = [answer(status)] * 3
    async with hooked(receiver.url, limits={"max_failures": 1}) as it:
        receipts = [await it.writer.send(BOT, text) for text in "abc"]
        await it.reaches(receipts[-1], "acknowledged")
        await it.becomes(connected=True)
    assert [(post.text, post.attempt) for post in receiver.posts] == [(text, 1) for text in "aaaabc"]


async def test_retry_after_is_honoured_and_meanwhile_nobody_is_listening(receiver):
    receiver.script = [answer(503, "Retry-After: 1\r\n")]
    async with hooked(receiver.url, queue=False) as it:
        await it.becomes(connected=True)
        await it.writer.send(BOT, "first")
        first = await receiver.next()
        await it.becomes(connected=False)
        with refused("nobody_listening"):
            await it.writer.send(BOT, "second")
        assert (await receiver.next()).at - first.at >= 1


async def test_mail_waits_for_an_endpoint_that_is_down():
    async with receiving(listen=False) as receiver, hooked(receiver.url, limits={"max_failures": 1}) as it:
        receipt = await it.writer.send(BOT, "hello")
        await trio.sleep(0.2)
        assert not (await it.bot.whoami()).connected
        receiver.listen()
        await it.reaches(receipt, "acknowledged")
        assert [post.attempt for post in receiver.posts] == [1]


async def test_an_endpoint_that_comes_up_is_connected_without_any_mail():
    async with receiving(listen=False) as receiver, hooked(receiver.url, queue=False) as it:
        await trio.sleep(0.1)
        receiver.listen()
        await it.becomes(connected=True)
        assert (await it.writer.send(BOT, "hello")).delivery.connected == 1


async def hang_up(stream):
    await stream.aclose()


async def trickle(stream):
    await stream.send_all(b"HTTP/1.1 200 OK\r\nX: ")
    for _ in range(200):
        await trio.sleep(0.05)
        await stream.send_all(b"x")


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (answer(500), "answered 500"),
        (answer(404), "answered 404"),
        (answer(307, "Location: /elsewhere\r\n"), "answered 307"),
        (b"nonsense\r\n\r\n", "without a valid answer"),
        (hang_up, "without a valid answer"),
        (trickle, "did not answer within"),
    ],
    ids=["500", "404", "redirect", "nonsense", "hang-up", "trickle"],
)
async def test_anything_else_is_a_failure_and_ends_in_a_dead_letter(receiver, monkeypatch, reply, error):
    if reply is trickle:
        monkeypatch.setattr(endpoint, "ANSWER_SECONDS", 0.5)
    receiver.script = [reply] * 2
    async with hooked(receiver.url, limits={"max_failures": 2}) as it:
        poison, following = await it.writer.send(BOT, "poison"), await it.writer.send(BOT, "next")
        await it.reaches(following, "acknowledged")
        [letter] = await it.bot.dead_letters()
    assert letter.id == poison.id and error in letter.error
    assert [(post.target, post.attempt) for post in receiver.posts] == [(b"/hook", n) for n in (1, 2, 1)]


async def test_an_endless_answer_still_acknowledges(receiver):
    async def endless(stream):
        await stream.send_all(b"HTTP/1.1 200 OK\r\n\r\n")
        for _ in range(2048):
            await stream.send_all(bytes(65536))
        raise AssertionError("the mesh read 128 MiB")

    receiver.script = [endless]
    async with hooked(receiver.url) as it:
        await it.reaches(await it.writer.send(BOT, "hello"), "acknowledged")


async def test_410_turns_the_hook_off_and_tells_the_owner(receiver):
    async def is_off():
        return (await it.bot.whoami()).settings.webhook is None

    receiver.script = [answer(410)]
    async with hooked(receiver.url) as it:
        receipt = await it.writer.send(BOT, "hello")
        await until(is_off)
        assert ["410" in notice.data["reason"] for notice in await it.owner.escalations()] == [True]
        assert await it.writer.status(receipt.id) == "waiting"
        await it.mesh.configure(BOT, webhook=receiver.url)
        await it.reaches(receipt, "acknowledged")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_by_default_loopback_is_not_dialled_and_the_owner_is_told_once(receiver, host):
    async with hooked(f"http://{host}:{receiver.port}/", allow=()) as it:
        receipt = await it.writer.send(BOT, "hello")
        await until(it.owner.escalations)
        await trio.sleep(0.15)
        assert ["not public" in notice.data["reason"] for notice in await it.owner.escalations()] == [True]
        assert await it.writer.status(receipt.id) in ("waiting", "delivered")
    assert receiver.connections == 0


async def test_a_name_is_dialled_at_its_allowed_address(receiver):
    async with hooked(f"http://localhost:{receiver.port}/") as it:
        await it.writer.send(BOT, "hello")
        assert (await receiver.next()).headers["host"] == f"localhost:{receiver.port}"


@pytest.mark.parametrize("trusted", [True, False])
async def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch, trusted):
    if not shutil.which("openssl"):
        missing("openssl")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    command += " -subj /CN=receiver -addext subjectAltName=IP:127.0.0.1"
    await trio.run_process(command.split(), cwd=tmp_path, capture_stderr=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))

    async def has_tried_again():
        return receiver.connections > 2

    async with receiving(tls=tls) as receiver, hooked(receiver.url) as it:
        receipt = await it.writer.send(BOT, "hello")
        await (it.reaches(receipt, "acknowledged") if trusted else until(has_tried_again))
    assert len(receiver.posts) == trusted


async def test_a_slow_endpoint_delays_no_other_conversation_or_agent_and_keeps_its_lease(receiver):
    release = trio.Event()
    receiver.script = [held_until(release)]
    async with receiving() as other, hooked(receiver.url, limits={"lease_seconds": 0.6}) as it:
        await it.mesh.configure("acme/other", webhook=other.url)
        slow = await it.writer.send(BOT, "slow")
        await receiver.next()
        await it.writer.send(BOT, "behind")
        await it.owner.send(BOT, "beside")
        await it.reaches(await it.writer.send("acme/other", "elsewhere"), "acknowledged")
        assert (await receiver.next()).text == "beside"
        assert await it.bot.read(wait=1) == []
        release.set()
        await it.reaches(slow, "acknowledged")
        assert (await receiver.next()).text == "behind"


async def test_changing_the_url_moves_the_mail_and_removing_the_agent_ends_it(receiver, caplog):
    receiver.script = [held_until(trio.Event())]
    async with receiving() as other, hooked(receiver.url, limits={"max_failures": 1}) as it:
        receipt = await it.writer.send(BOT, "hello")
        await receiver.next()
        await it.mesh.configure(BOT, webhook=other.url)
        await it.reaches(receipt, "acknowledged")
        await it.mesh.remove(BOT)

        async def has_let_go():
            return other.open == 0

        await until(has_let_go)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_quiet_webhook_holds_no_connection(receiver, monkeypatch):
    async def has_let_go():
        return receiver.open == 0

    monkeypatch.setattr(endpoint, "IDLE_SECONDS", 0.05)
    async with hooked(receiver.url) as it:
        for _ in range(2):
            await it.reaches(await it.writer.send(BOT, "hello"), "acknowledged")
            await until(has_let_go)


async def test_a_restart_posts_again_what_was_unanswered(receiver, tmp_path):
    receiver.script = [held_until(trio.Event())]
    async with hooked(receiver.url, tmp_path / "mesh.db") as it:
        receipt = await it.writer.send(BOT, "hello")
        await receiver.next()
    async with hooked(receiver.url, tmp_path / "mesh.db") as it:
        await it.reaches(receipt, "acknowledged")
        [letter] = await it.bot.transcript(receipt.thread_id)
    assert [attempt.outcome for attempt in letter.attempts] == ["released", "acknowledged"]


async def test_two_nodes_post_each_message_once_and_in_order(receiver):
    store = MemoryStore(shared=True)
    async with hooked(receiver.url, store) as one, hooked(receiver.url, store) as two:
        receipts = [await (one, two)[number % 2].writer.send(BOT, str(number)) for number in range(40)]
        await one.reaches(receipts[-1], "acknowledged")
    assert [post.id for post in receiver.posts] == [receipt.id for receipt in receipts]


def test_a_mesh_without_webhooks_pays_no_import_thread_or_timer():
    program = """if True:
        import math, sys, threading, trio, trio.testing, meshcore

        async def main():
            async with meshcore.open_mesh(":memory:"):
                await trio.testing.wait_all_tasks_blocked()
                assert trio.lowlevel.current_statistics().seconds_to_next_deadline == math.inf
                assert threading.active_count() == 1

        trio.run(main)
        assert "meshcore.transports.webhook.service" in sys.modules
        assert not {"httpx2", "httpcore2", "standardwebhooks"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", program], check=True)
