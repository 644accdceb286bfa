"""The stdio bridge's life: its server, its handle and its token."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest
import trio

from meshcore import connect
from meshcore.client.home import home
from meshcore.transports.cli import local

from .rig import MESHCORE, bridge, eventually, meshcore, program, use


async def handle_of(client):
    return (await use(client, "whoami"))["handle"]


async def kill_server():
    os.kill(local.running_server().pid, signal.SIGKILL)
    await eventually(lambda: not local.is_claimed())


async def test_five_restarts_keep_one_handle_one_token_and_the_backlog(tmp_path):
    folder = tmp_path / "My Café"
    folder.mkdir()
    async with program("ada-l/bot") as bot:
        for run in range(5):
            async with bridge(cwd=folder) as client:  # It ignores every notification.
                assert await handle_of(client) == "ada-l/my-cafe"
                if run == 0:
                    sent = [(await bot.send("ada-l/my-cafe", text)).id for text in "abc"]
                    await trio.sleep(0.1)
                    assert [await bot.status(id) for id in sent] == ["waiting"] * 3
                assert [message["id"] for message in (await use(client, "read"))["messages"]] == sent
    async with connect(*local.find_server()) as operator:
        assert len(await operator.tokens("ada-l/my-cafe")) == 1
        assert [each.handle for each in await operator.agents("ada-l")] == ["ada-l/bot", "ada-l/my-cafe"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in home().rglob("*.token"))


async def test_a_second_session_in_a_folder_and_a_namesake_folder_get_their_own_handles(tmp_path):
    here, namesake = tmp_path / "a" / "api", tmp_path / "b" / "api"
    for folder in (here, namesake):
        folder.mkdir(parents=True)
    async with bridge(cwd=here) as first, bridge(cwd=here) as second:
        assert "another live session" in second.instructions
        assert "another live session" not in first.instructions
        assert "ada-l/api-2" in (await second.call_tool("read", {})).content[0].text
        assert [await handle_of(first), await handle_of(second)] == ["ada-l/api", "ada-l/api-2"]
    async with bridge(cwd=namesake) as other:
        assert await handle_of(other) not in ("ada-l/api", "ada-l/api-2")


async def test_eight_bridges_and_two_servers_start_at_once(tmp_path):
    handles, everybody_is_in = [], trio.Event()

    async def session():
        async with bridge(cwd=tmp_path) as client:
            handles.append(await handle_of(client))
            await use(client, "send", to="ada-l", text="Ready")
            if len(handles) == 8:
                everybody_is_in.set()
            await everybody_is_in.wait()

    with (tmp_path / "output").open("w+") as output:
        servers = [subprocess.Popen([MESHCORE, "serve"], stdout=output, stderr=output) for _ in range(2)]
        try:
            async with trio.open_nursery() as nursery:
                for _ in range(8):
                    nursery.start_soon(session)
            winner = local.running_server().pid
            assert all(server.wait(30) == 1 for server in servers if server.pid != winner)
            assert meshcore("stop").returncode == 0
        finally:
            for server in servers:
                server.kill()
                server.wait()
    assert len(set(handles)) == 8
    said = "".join(path.read_text() for path in [tmp_path / "output", *home().glob("*.log")])
    assert "already running" in said
    assert "Traceback" not in said
    assert "locked" not in said
    with closing(sqlite3.connect(home() / "mesh.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def is_bridge(process):
    """Fixtures that last the whole run have child processes too."""
    return process.status() != psutil.STATUS_ZOMBIE and process.cmdline()[-1:] == ["mcp"]


async def test_it_starts_a_dead_server_again_and_follows_it_to_a_new_port():
    async with bridge("acme/writer") as client:
        first = await use(client, "send", to="acme", text="One")
        [process] = [child for child in psutil.Process().children() if is_bridge(child)]
        assert not [file for file in process.open_files() if "mesh.db" in file.path]
        await kill_server()
        assert (await use(client, "send", to="acme", text="Two"))["seq"] == 2
        url = local.running_server().url
        await kill_server()
        (home() / local.LAST_START).unlink()
        history = await use(client, "read", channel=first["channel"])
        assert [message["text"] for message in history["messages"]] == ["One", "Two"]
        assert local.running_server().url != url


async def test_on_another_server_it_holds_only_its_own_token(mesh):
    owner = await mesh.account("acme")
    async with mesh.serve_http("127.0.0.1:0") as url:
        owners_token = await mesh.token("acme")
        async with bridge("acme/writer", env={"MESHCORE_URL": url, "MESHCORE_TOKEN": owners_token}) as client:
            await mesh.revoke(owners_token)
            await use(client, "send", to="acme", text="Hello")
            assert [message.sender for message in await owner.read()] == ["acme/writer"]
            await mesh.revoke((await mesh.tokens("acme/writer"))[0].id)
            assert (await client.call_tool("whoami", {})).structured_content["code"] == "unauthorized"
        token = await mesh.token("acme/writer")
        async with bridge(env={"MESHCORE_URL": url, "MESHCORE_TOKEN": token}) as client:
            assert await handle_of(client) == "acme/writer"
    assert local.running_server() is None


@pytest.mark.parametrize(
    ("handle", "saying"), [("acme", "never acts as an owner"), ("a b", "`--as` must be like")]
)
def test_a_bad_handle_is_refused_in_a_line(handle, saying):
    result = meshcore("mcp", "--as", handle)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert saying in result.stderr


def test_it_can_be_interrupted_while_its_input_is_open():
    with subprocess.Popen([MESHCORE, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert b'"id":1' in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert not list((home() / "bridges").iterdir())
