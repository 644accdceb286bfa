"""One session asks another for a review, through the official clients."""

import json
import os
import shutil
from pathlib import Path

import httpx2
import pytest
import trio

from meshcore import connect
from meshcore.transports.cli import local

from ..support import missing
from .rig import MESHCORE, REVISIONS, bridge, over_http, use

TYPESCRIPT = Path(__file__).parent / "typescript"


async def review_story(writer, reviewer, mode):
    assert writer.protocol_version == reviewer.protocol_version == REVISIONS[mode]
    assert "from_owner" in writer.instructions
    listed = await writer.list_tools()
    assert len(listed.tools) <= 8
    assert len(listed.model_dump_json(by_alias=True, exclude_none=True)) < 6_000
    assert all(len(tool.description) < 2_000 for tool in listed.tools)

    async def review():
        [question] = (await use(reviewer, "read", wait=30))["messages"]
        assert (question["sender"], question["from_owner"]) == ("acme/writer", False)
        await use(reviewer, "ack", ids=[question["id"]])
        await use(reviewer, "send", reply_to=question["id"], text="Looks good ✓", data=question["data"])

    data = {"big": 2**80, "none": None, "nul": "\x00"}
    async with trio.open_nursery() as nursery:
        nursery.start_soon(review)
        asked = await use(writer, "send", to="acme/reviewer", text="Review?", data=data, wait="30")
    [answer] = asked["messages"]
    assert (asked["replied"], answer["text"], answer["data"]) == (True, "Looks good ✓", data)
    assert (await use(writer, "read", ack=[answer["id"]]))["messages"] == []
    refused = await writer.call_tool("send", {"to": "acme/reviwer", "text": "Hello"})
    assert refused.is_error
    assert refused.structured_content["code"] == "participant_not_found"
    assert "acme/reviewer" in refused.content[0].text


@pytest.fixture
async def served(mesh):
    for handle in ("acme/writer", "acme/reviewer"):
        await mesh.session(handle)
    async with mesh.serve_http("127.0.0.1:0") as url:
        yield url


@pytest.mark.parametrize("mode", REVISIONS)
async def test_over_stdio(mode):
    async with bridge("acme/writer", mode=mode) as writer, bridge("acme/reviewer", mode=mode) as reviewer:
        await review_story(writer, reviewer, mode)


@pytest.mark.parametrize("mode", REVISIONS)
async def test_over_http(mesh, served, mode):
    async with (
        over_http(served, await mesh.token("acme/writer"), mode) as writer,
        over_http(served, await mesh.token("acme/reviewer"), mode) as reviewer,
    ):
        await review_story(writer, reviewer, mode)


@pytest.mark.parametrize("mode", REVISIONS)
async def test_mail_read_by_a_call_whose_client_left_comes_again(mesh, served, mode):
    writer = await mesh.session("acme/writer")
    async with over_http(served, await mesh.token("acme/reviewer"), mode) as reviewer:
        with trio.move_on_after(0.2):
            await use(reviewer, "read", wait=30)
        sent = await writer.send("acme/reviewer", "Review?")
        assert [message["id"] for message in (await use(reviewer, "read"))["messages"]] == [sent.id]


async def test_http_takes_only_a_participants_live_token(mesh, served):
    token = await mesh.token("acme/writer")
    async with httpx2.AsyncClient(headers={"Accept": "application/json, text/event-stream"}) as http:

        async def status(token, **headers):
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "whoami"}}
            headers |= {"Authorization": f"Bearer {token}"} if token else {}
            return (await http.post(f"{served}/mcp", json=body, headers=headers)).status_code

        assert await status(token) == await status(token, Host="localhost") == 200
        assert await status(token, Origin="https://elsewhere.example") == 403
        assert await status(None) == 401
        assert await status(await mesh.token(None)) == 403
        await mesh.revoke(token)
        assert await status(token) == 401


async def test_through_the_typescript_sdk():
    if not shutil.which("node") or not (TYPESCRIPT / "node_modules").exists():
        missing("The TypeScript SDK (npm install --prefix tests/mcp/typescript)")
    url, token = await trio.to_thread.run_sync(local.ensure_server)
    async with connect(url, token) as operator:
        await operator.configure("acme/reviewer", kind="session")
        env = {**os.environ, "REVIEWER_TOKEN": await operator.token("acme/reviewer")}
    for mode, revision in REVISIONS.items():
        story = ["node", TYPESCRIPT / "story.js", MESHCORE, url, mode]
        assert json.loads((await trio.run_process(story, env=env, capture_stdout=True)).stdout) == {
            "revisions": [revision, revision],
            "answer": "Number 7 looks good",
            "refusal": "participant_not_found",
        }
