"""`meshcore serve`, killed between each step of a task."""

import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress

import httpx
import trio

from meshcore import connect, open_mesh

from .rig import calling, http_client, state


@asynccontextmanager
async def killed_afterwards(database, port):
    command = [sys.executable, "-m", "meshcore", "serve", "--db", database, "--bind", f"127.0.0.1:{port}"]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, cwd=database.parent) as server:
        try:
            async with http_client(None) as http:
                while True:
                    assert server.poll() is None
                    with suppress(httpx.ConnectError):
                        await http.get(f"{url}/healthz")
                        break
                    await trio.sleep(0.05)
            yield url
        finally:
            server.kill()


async def test_a_task_sent_while_the_agent_is_down_is_collected_after_restarts(tmp_path):
    database = tmp_path / "mesh.db"
    async with open_mesh(database) as mesh:
        writer, reviewer = [
            await mesh.token((await mesh.agent(handle)).handle) for handle in ("acme/writer", "acme/reviewer")
        ]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    async with killed_afterwards(database, port) as url, calling(url, writer) as caller:
        task = await caller.submit("Please review", id="review-1")
        withdrawn = await caller.cancel(await caller.submit("Never mind"))
        assert state(task) == "submitted"

    async with killed_afterwards(database, port) as url, connect(url, reviewer) as agent:
        [message] = await agent.read()
        await message.reply(f"{message.text}: done")
        await message.ack()

    async with killed_afterwards(database, port) as url, calling(url, writer) as caller:
        done = await caller.get(task)
        assert (state(done), done.artifacts[0].parts[0].text) == ("completed", "Please review: done")
        assert await caller.send("Please review", id="review-1") == done
        assert await caller.get(withdrawn) == withdrawn
