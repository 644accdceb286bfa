"""Real bridges, hooks and clients, and stand-ins for what Claude Code and Codex do around them."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import trio
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from meshcore import connect
from meshcore.transports.cli import local

MESHCORE = str(Path(sysconfig.get_path("scripts"), "meshcore"))
REVISIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


def bridge(handle=None, *, mode="legacy", cwd=None, env=None, **options):
    env = {**os.environ, **({"MESHCORE_AS": handle} if handle else {}), **(env or {})}
    return Client(
        StdioServerParameters(command=MESHCORE, args=["mcp"], env=env, cwd=cwd), mode=mode, **options
    )


@asynccontextmanager
async def over_http(url, token, mode="legacy"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@asynccontextmanager
async def program(handle):
    """An agent on this home's server."""
    url, token = await trio.to_thread.run_sync(local.ensure_server)
    async with connect(url, token) as operator:
        await operator.configure(handle)
        token = await operator.token(handle)
    async with connect(url, token) as agent:
        yield agent


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


def from_text(text):
    """What a model can learn from a result's text alone."""
    found = json.loads(text.split("\n")[0])
    frames = re.findall(r"^<message ([^\n]*)>\n([^\n]*)\n</message>$", text, re.MULTILINE)
    found["messages"] = [
        dict(re.findall(r'(\w+)="([^"]*)"', head)) | json.loads(body) for head, body in frames
    ]
    return found


async def run_hook(command, event, handle=None, env=None, **fields):
    """Run a hook as both clients document it: through a shell, with the event as JSON on stdin."""
    event = {"hook_event_name": event, "session_id": "thread-1", "cwd": os.getcwd(), **fields}
    return await trio.run_process(
        command,
        shell=True,
        stdin=json.dumps(event).encode(),
        env={**os.environ, **({"MESHCORE_AS": handle} if handle else {}), **(env or {})},
        capture_stdout=True,
        capture_stderr=True,
        check=False,
    )


def hook_commands(path):
    return {
        event: groups[-1]["hooks"][0]["command"]
        for event, groups in json.loads(path.read_text())["hooks"].items()
    }


def meshcore(*arguments):
    return subprocess.run(
        [MESHCORE, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
    )


def stand_in_for_codex(folder):
    """A `codex` that exits with 0 and only writes down its arguments. Gives a function that lists the calls."""
    folder.mkdir()
    log = folder / "calls"
    log.touch()
    (folder / "codex").write_text(
        f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]), file=open({str(log)!r}, 'a'))\n"
    )
    (folder / "codex").chmod(0o755)
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


async def eventually(condition):
    with trio.fail_after(30):
        while not (value := condition()):
            await trio.sleep(0.02)
    return value
