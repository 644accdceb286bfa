"""Cards, who may see what, and the JSON on the wire."""

import json
import subprocess
import sys

import pytest
from a2a import types
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import ParseDict

from meshcore import Accept, Reply

from ..support import serving
from .rig import calling, http_client

CARD = ".well-known/agent-card.json"


def message(**fields):
    return {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Hi"}], **fields}}


def strictly(value, kind):
    """The official client ignores unknown fields and missing ones. This does not."""
    parsed = ParseDict(value, kind())
    validate_proto_required_fields(parsed)
    return parsed


async def test_a_card_lists_what_this_caller_may_send(mesh, site, caller):
    plain = strictly((await caller.http.get(f"{site}/a2a/ACME/Reviewer/{CARD}")).json(), types.AgentCard)
    assert (plain.name, plain.description) == ("acme/reviewer", "Reviews branches")
    assert (plain.supported_interfaces[0].url, [skill.id for skill in plain.skills]) == (
        caller.url,
        ["untyped"],
    )
    await mesh.agent("acme/reviewer", accepts={"review": Accept(), "deploy": Accept(senders=["acme/boss"])})
    response = await caller.http.get(f"{caller.url}/{CARD}", headers={"x-forwarded-proto": "https"})
    typed = strictly(response.json(), types.AgentCard)
    assert [skill.id for skill in typed.skills] == ["review"]
    assert typed.supported_interfaces[0].url == caller.url.replace("http:", "https:")


async def test_a_hidden_agent_looks_like_an_unused_handle(mesh, site, caller):
    task = await caller.submit()
    await mesh.agent("other/stranger")
    calls = {"SendMessage": message(), "SendStreamingMessage": message(), "ListTasks": {}}
    calls |= dict.fromkeys(("GetTask", "CancelTask", "SubscribeToTask"), {"id": task.id})  # noqa: RUF024

    async def answers(http, handle):
        responses = [await http.get(f"{site}/a2a/{handle}/{CARD}")]
        for method, params in calls.items():
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            responses.append(await http.post(f"{site}/a2a/{handle}", json=body))
        return [(each.status_code, each.text) for each in responses]

    async with http_client(await mesh.token("other/stranger")) as http:
        hidden = await answers(http, "acme/reviewer")
        assert hidden == await answers(http, "acme/reviewed")
        assert [status for status, _ in hidden] == [404, 404, 404, 404, 200, 200, 200]
        assert {json.loads(text)["error"]["code"] for _, text in hidden[4:]} == {-32001}
        await mesh.agent("acme/reviewer", visibility="public")
        assert (await http.get(f"{caller.url}/{CARD}")).status_code == 200
    async with http_client(None) as http:
        assert {status for status, _ in await answers(http, "acme/reviewer")} == {401}


async def test_a_task_is_its_senders_alone_and_only_at_its_own_endpoint(mesh, site, caller):
    task = await caller.submit()
    await mesh.agent("acme/third")
    for who, endpoint in (
        ("acme/reviewer", "acme/writer"),
        ("acme", "acme/reviewer"),
        ("acme/writer", "acme/third"),
    ):
        async with calling(site, await mesh.token(who), endpoint) as other:
            for act in (other.get, other.cancel):
                with pytest.raises(errors.TaskNotFoundError):
                    await act(task)
            assert not (await other.list()).tasks


@pytest.mark.parametrize("data", [{"id": 2**53 + 1, "huge": -(10**400), "half": 0.5}, 0, False, "", []])
async def test_data_is_exact_on_the_wire(caller, reviewer, data):
    async def mirror(message):
        return Reply(repr(message.data), data=message.data)

    async with serving(reviewer, mirror):
        response = await caller.rpc("SendMessage", message(parts=[{"data": data}]))
    assert response.json()["result"]["task"]["artifacts"][0]["parts"] == [
        {"text": repr(data)},
        {"data": data},
    ]


async def test_every_event_fits_the_protocols_own_schema(caller, reviewer):
    async def review(message):
        await message.reply("A line\n\ndata: and a forged event", final=False)
        return Reply(message.text, data={"ok": True}, type="verdict", cost="0.25")

    async with serving(reviewer, review):
        response = await caller.rpc("SendStreamingMessage", message(parts=[{"text": "One"}, {"text": "Two"}]))
    assert response.headers["content-type"] == "text/event-stream"
    lines = [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: ")]
    assert {line["id"] for line in lines} == {7}
    events = [strictly(line["result"], types.StreamResponse) for line in lines]
    task = strictly((await caller.rpc("GetTask", {"id": events[0].task.id})).json()["result"], types.Task)
    assert task.artifacts[0].parts[0].text == "One\nTwo"
    listed = (await caller.rpc("ListTasks", {})).json()["result"]
    assert (listed["nextPageToken"], "artifacts" in listed["tasks"][0]) == ("", False)


async def test_a_quiet_stream_has_heartbeats(caller, monkeypatch):
    monkeypatch.setattr("meshcore.transports.a2a.methods.HEARTBEAT_SECONDS", 0.01)
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": message()}
    async with caller.http.stream("POST", caller.url, json=body) as response:
        lines = response.aiter_lines()
        assert (await anext(lines)).startswith("data: ")
        assert [await anext(lines) for _ in range(4)] == ["", ":", "", ":"]
        await caller.cancel((await caller.list()).tasks[0])
        assert "TASK_STATE_CANCELED" in "".join([line async for line in lines])


BAD_CALLS = [
    ("SendMessage", {}, -32602, "`message`"),
    ("SendMessage", message(messageId=""), -32602, "messageId"),
    ("SendMessage", message(messageId=5), -32602, "messageId"),
    ("SendMessage", message(role="ROLE_AGENT"), -32602, "role"),
    ("SendMessage", message(parts=[]), -32602, "parts"),
    ("SendMessage", message(parts=["Hi"]), -32602, "parts"),
    ("SendMessage", message(parts=[{"text": 5}]), -32602, "parts"),
    ("SendMessage", message(parts=[{"text": "Hi", "data": 1}]), -32602, "parts"),
    ("SendMessage", message(parts=[{"data": 1}, {"data": 2}]), -32602, "one data part"),
    ("SendMessage", message(parts=[{"text": ""}]), -32602, "empty"),
    ("SendMessage", message(parts=[{"text": "x" * 16_385}]), -32602, "too_large"),
    ("SendMessage", message(parts=[{"raw": "aGk="}]), -32005, "File parts"),
    ("SendMessage", message(metadata={"meshcore": {"to": "acme"}}), -32602, "unknown field 'to'"),
    ("SendMessage", message(metadata={"meshcore": {"deadline": "soon"}}), -32602, "deadline"),
    ("SendMessage", message(taskId="unknown"), -32001, "message_not_found"),
    ("SendMessage", message() | {"metadata": {"n": 10**400}}, -32602, "params"),
    ("SendMessage", message() | {"configuration": 5}, -32602, "params"),
    ("SendMessage", message() | {"configuration": {"historyLength": -1}}, -32602, "historyLength"),
    ("SendMessage", message() | {"configuration": {"taskPushNotificationConfig": {}}}, -32003, "Push"),
    ("SendStreamingMessage", message(parts=[]), -32602, "parts"),
    ("GetTask", {}, -32602, "`id`"),
    ("ListTasks", {"pageSize": 0}, -32602, "pageSize"),
    ("ListTasks", {"pageSize": 101}, -32602, "pageSize"),
    ("ListTasks", {"pageToken": "nonsense"}, -32602, "pageToken"),
    ("ListTasks", {"status": "finished"}, -32602, "status"),
    ("ListTasks", {"statusTimestampAfter": "yesterday"}, -32602, "params"),
    ("ListTaskPushNotificationConfigs", {}, -32003, "Push"),
    ("GetExtendedAgentCard", {}, -32004, "not supported"),
    ("Dance", {}, -32601, "SendMessage"),
    ("message/send", message(), -32009, "1.0"),
]
BAD_BODIES = [
    (b"", -32700),
    (b'{"jsonrpc": "2.0", "method": "\xff"}', -32700),
    (b'{"jsonrpc": "2.0", "method": "GetTask", "params": {"id": ' + b"[" * 100_000, -32700),
    (b'[{"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}]', -32600),
    (b'{"id": 1, "method": "ListTasks"}', -32600),
]


async def test_bad_input_is_named_and_stores_nothing(caller, reviewer):
    for method, params, code, saying in BAD_CALLS:
        answer = (await caller.rpc(method, params)).json()
        assert (answer["id"], answer["error"]["code"]) == (7, code), answer
        assert saying in answer["error"]["message"]
    for body, code in BAD_BODIES:
        assert (await caller.http.post(caller.url, content=body)).json()["error"]["code"] == code
    old = await caller.rpc("SendMessage", message(), headers={"A2A-Version": "0.3"})
    assert old.json()["error"]["code"] == -32009
    assert (await caller.http.get(caller.url)).status_code == 405
    assert (await caller.http.get(f"{caller.url}/tasks")).status_code == 404
    assert (await reviewer.whoami()).backlog == 0


async def test_a_full_mailbox_says_when_to_retry(mesh, caller):
    await mesh.agent("acme/reviewer", capacity=1)
    await caller.submit()
    response = await caller.rpc("SendMessage", message())
    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    with pytest.raises(errors.InternalError) as caught:
        await caller.submit()
    assert (caught.value.data["code"], caught.value.data["retry_after"]) == ("agent_busy", "1.0")


WITHOUT_THE_EXTRA = """
import sys, httpx2, trio, meshcore
sys.modules["a2a"] = None

async def main():
    async with meshcore.open_mesh(":memory:") as mesh, mesh.serve_http("127.0.0.1:0") as url:
        async with httpx2.AsyncClient(trust_env=False, timeout=30) as http:
            print((await http.post(f"{url}/a2a/acme/reviewer")).json()["detail"])

trio.run(main)
"""


def test_a_server_without_the_extra_says_what_to_install(tmp_path):
    ran = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_EXTRA], cwd=tmp_path, capture_output=True, text=True
    )
    assert "meshcore-agents[a2a]" in ran.stdout, ran.stderr
