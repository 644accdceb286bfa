"""How the REST API reads requests and shapes answers."""

import json
import logging
import shutil
from base64 import b64decode
from urllib.parse import quote

import httpx2
import pytest
import trio
import trio.testing
from prometheus_client.parser import text_string_to_metric_families

from meshcore import Limits, open_mesh
from meshcore.store.contract import StoreError
from meshcore.store.memory import MemoryStore
from meshcore.transports.http import answers

from ..support import missing, serving
from .hosting_rig import UPGRADE, head, problem
from .rest_rig import OPERATOR, OWNER, PNG, REVIEWER, WRITER, client, refusal, served, until

LETTER = {"to": REVIEWER, "text": "hello"}


async def is_connected(site):
    return (await site.ok(REVIEWER, "GET /v1/whoami"))["connected"]


async def test_a_bare_curl_sends_reads_and_acknowledges(site):
    if not shutil.which("curl"):
        missing("curl")

    async def curl(who, path, body):
        header = f"Authorization: Bearer {site.tokens[who]}"
        command = ["curl", "-sS", "--noproxy", "*", "-H", header, "-d", body, site.url + path]
        return json.loads((await trio.run_process(command, capture_stdout=True)).stdout)

    receipt = await curl(
        WRITER, "/v1/messages", '{"to": "@Acme/Reviewer", "text": "a&b=c+é", "client_id": "1"}'
    )
    batch = await curl(REVIEWER, "/v1/read", "")
    assert batch["more"] == 0 and [(m["sender"], m["text"]) for m in batch["messages"]] == [
        (WRITER, "a&b=c+é")
    ]
    assert await curl(REVIEWER, "/v1/ack", json.dumps({"ids": [receipt["id"]]})) == {}
    assert (await site.ok(WRITER, f"GET /v1/messages/{receipt['id']}"))["status"] == "acknowledged"


@pytest.mark.parametrize("data", [0, False, "", [], {}, 10**40, -(2**63) - 1, 0.1, {"a\x00": ["\U0001f600"]}])
async def test_data_comes_back_exactly(site, data):
    await site.send(text="\x00\r\n", data=data, cost=0.1)
    [message] = (await site.ok(REVIEWER, "POST /v1/read"))["messages"]
    assert (repr(message["data"]), message["text"], message["cost"]) == (repr(data), "\x00\r\n", "0.1")


async def test_an_idempotency_key_bare_or_quoted_is_the_client_id(site):
    first = await site.ok(WRITER, "POST /v1/messages", LETTER, 201, headers={"Idempotency-Key": "k 1"})
    quoted = await site.ok(WRITER, "POST /v1/messages", LETTER, 200, headers={"Idempotency-Key": '"k 1"'})
    in_body = await site.ok(WRITER, "POST /v1/messages", LETTER | {"client_id": "k 1"}, 200)
    assert first["id"] == quoted["id"] == in_body["id"] and quoted["duplicate"] and not first["duplicate"]

    for fields, key, expected in (
        ({"text": "other"}, "k 1", (422, "client_id_reused")),
        ({"client_id": "k 2"}, "k 1", (400, "invalid_request")),
        ({}, '"open', (400, "invalid_request")),
    ):
        response = await site.request(
            WRITER, "POST /v1/messages", LETTER | fields, headers={"Idempotency-Key": key}
        )
        assert refusal(response) == expected
    assert refusal(await site.request(WRITER, "POST /v1/messages", LETTER), "Idempotency-Key")[0] == 400


@pytest.mark.parametrize(
    ("line", "body", "saying"),
    [
        ("POST /v1/messages", b"to=acme/reviewer&text=hi", "JSON object"),
        ("POST /v1/messages", b"[]", "JSON object"),
        ("POST /v1/messages", b'{"text": "\xff"}', "UTF-8"),
        ("POST /v1/messages", b'{"to": "acme", "client_id": "1", "text": "\\ud800"}', "`text` holds"),
        ("POST /v1/messages", b'{"to": "acme", "client_id": "1", "data": [NaN]}', "`data` holds NaN"),
        ("POST /v1/messages", b'{"to": "acme", "client_id": "1", "data": 1e999}', "`data` holds NaN"),
        ("POST /v1/messages", b'{"data": %s}' % (b"9" * 5000), "body"),
        ("POST /v1/messages", b'{"sender": "acme"}', "`sender` is not a field"),
        ("POST /v1/messages", b'{"draft": {}}', "`draft` is not a field"),
        ("POST /v1/messages", b'{"to": "acme", "text": 5, "client_id": "1"}', "`text`"),
        ("POST /v1/ask", b'{"to": "acme", "text": "?", "client_id": "1", "timeout": 61}', "`timeout`"),
        ("POST /v1/ack", b"{}", "`ids` is required"),
        ("POST /v1/read", b'{"wait": "soon"}', "`wait`"),
        ("POST /v1/read?wait=5", b"", "JSON body"),
        ("GET /v1/channels/c/messages?last=many", b"", "`last`"),
        ("GET /v1/channels/c/messages?last=201", b"", "`last`"),
        ("GET /v1/channels/c/messages?wait=nan", b"", "`wait`"),
        ("GET /v1/channels/c/messages?last=1&last=2", b"", "more than once"),
        ("GET /v1/channels/c/messages?lats=1", b"", "`lats` is not a field"),
        ("PUT /v1/agents/acme/x", b'{"capcity": 1}', "did you mean `capacity`"),
        ("POST /v1/tokens", b'{"purpose": "page"}', "`purpose` is not a field"),
        ("POST /v1/tokens", b"{}", "`handle` is required"),
        ("POST /v1/tokens", b'{"handle": null}', "`handle` is required"),
        ("PUT /v1/agents/acme/odd", b'{"accepts": {"a": {"schema": {"const": NaN}}}}', "NaN"),
        ("PUT /v1/agents/acme/odd", b'{"accepts": {"a": {"schema": {"const": "\\ud800"}}}}', "surrogate"),
        ("PUT /v1/agents/acme/odd", b'{"\\ud800": 1}', "is not a setting"),
    ],
    ids=lambda value: str(value)[:40],
)
async def test_bad_input_is_refused_by_name(site, line, body, saying):
    assert refusal(await site.request(OWNER, line, content=body), saying) == (400, "invalid_request")


async def test_input_is_taken_as_people_type_and_save_it(site):
    body = b"\xef\xbb\xbf" + json.dumps(LETTER | {"client_id": "1"}, indent=2).replace("\n", "\r\n").encode()
    headers = {"authorization": f"bearer  {site.tokens[WRITER]}"}
    receipt = await site.ok(WRITER, "POST /v1/messages/", status=201, content=body, headers=headers)
    second = await site.send(text="again")
    for query, seqs in (("last=&before=", [1, 2]), ("before=2", [1]), (f"before={second['id']}", [1])):
        history = await site.ok(WRITER, f"GET /v1/channels/{receipt['channel']}/messages?{query}")
        assert [message["seq"] for message in history["messages"]] == seqs
    assert await site.ok(REVIEWER, "GET /v1/mailbox?notices=True") == {"messages": []}


async def test_names_with_slashes_can_be_escaped_into_a_path(site):
    await site.ok(WRITER, "POST /v1/channels", {"name": "plans"}, 201)
    assert (await site.ok(WRITER, "GET /v1/channels/%23acme%2Fplans"))["name"] == "#acme/plans"
    name = "jobs/42 100%25 é"
    channel = (await site.send(thread_id=name))["channel"]
    assert (await site.ok(WRITER, f"GET /v1/threads/{quote(name, safe='')}?channel={channel}"))[
        "thread_id"
    ] == name


async def test_unknown_paths_and_methods_get_problems_too(site):
    assert refusal(await site.http.get("/v1/nothing"), "/openapi.json") == (404, "invalid_request")
    response = await site.http.get("/v1/messages")
    assert refusal(response) == (405, "invalid_request") and response.headers["allow"] == "POST"
    assert problem(await (await site.peer()).ask(head("/v1/read", UPGRADE))) == (404, "invalid_request")


async def test_a_bug_is_a_problem_that_gives_nothing_away(site, monkeypatch):
    monkeypatch.setattr(answers, "arguments", lambda *_: {}["internals"])
    response = await site.request(WRITER, "GET /v1/whoami")
    assert refusal(response) == (500, "store_unavailable") and "internals" not in response.text


async def test_a_refusal_that_will_pass_says_when():
    async with served(limits=Limits(capacity=1)) as site:
        await site.send()
        response = await site.request(WRITER, "POST /v1/messages", LETTER | {"client_id": "2"})
        assert refusal(response) == (429, "agent_busy")
        assert int(response.headers["retry-after"]) >= response.json()["retry_after"] > 0


async def test_a_long_poll_returns_when_mail_comes(site):
    async def send_once_it_waits():
        await until(lambda: is_connected(site))
        assert (await site.send())["delivery"]["connected"] == 1

    async with trio.open_nursery() as nursery:
        nursery.start_soon(send_once_it_waits)
        assert len((await site.ok(REVIEWER, "POST /v1/read", {"wait": 20}))["messages"]) == 1


async def test_a_long_poll_is_capped(site, monkeypatch):
    monkeypatch.setattr(answers, "MAX_WAIT_SECONDS", 0.05)
    assert await site.ok(REVIEWER, "POST /v1/read", {"wait": 3600}) == {"messages": [], "more": 0}


async def test_a_long_poll_ends_when_its_peer_leaves(site):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(site.request, REVIEWER, "POST /v1/read", {"wait": 60})
        await until(lambda: is_connected(site))
        nursery.cancel_scope.cancel()

    async def has_left():
        return not await is_connected(site)

    await until(has_left)


async def test_a_long_poll_ends_when_its_token_is_revoked(site):
    async def revoke_once_it_waits():
        await until(lambda: is_connected(site))
        await site.mesh.revoke(site.tokens[REVIEWER])

    async with trio.open_nursery() as nursery:
        nursery.start_soon(revoke_once_it_waits)
        assert refusal(await site.request(REVIEWER, "POST /v1/read", {"wait": 60})) == (401, "unauthorized")


async def test_a_graceful_stop_answers_a_long_poll():
    responses = []

    async def poll():
        async with client(url) as http:
            headers = {"authorization": f"Bearer {await mesh.token(REVIEWER)}"}
            responses.append(await http.post("/v1/read", json={"wait": 60}, headers=headers))

    async def waits():
        return (await reviewer.whoami()).connected

    async with open_mesh(":memory:") as mesh, trio.open_nursery() as nursery:
        reviewer = await mesh.agent(REVIEWER)
        async with mesh.serve_http("127.0.0.1:0") as url:
            nursery.start_soon(poll)
            await until(waits)
    assert [(each.status_code, each.json()) for each in responses] == [(200, {"messages": [], "more": 0})]


async def test_a_repeated_ask_gets_the_stored_answer_and_leaves_no_mail(site):
    asked = []
    async with serving(await site.mesh.agent(REVIEWER), lambda message: asked.append(message) or "yes"):
        first, again = [await site.ok(WRITER, "POST /v1/ask", LETTER | {"client_id": "1"}) for _ in range(2)]
    assert first["id"] == again["id"] and first["text"] == "yes" and len(asked) == 1
    assert await site.ok(WRITER, "GET /v1/mailbox") == {"messages": []}
    unanswered = await site.request(WRITER, "POST /v1/ask", LETTER | {"client_id": "2", "timeout": 0.05})
    assert refusal(unanswered) == (409, "request_expired")


async def test_a_search_does_not_stop_at_empty_pages(site):
    for number in range(450):
        await site.mesh.configure(f"acme/clerk-{number}")
    found = await site.ok(WRITER, "GET /v1/agents?q=clerk-449")
    assert [entry["handle"] for entry in found["agents"]] == ["acme/clerk-449"] and found["cursor"] is None
    handles, cursor = [], ""
    while cursor is not None:
        page = await site.ok(WRITER, "GET /v1/agents", params={"q": "clerk", "cursor": cursor})
        handles, cursor = handles + [entry["handle"] for entry in page["agents"]], page["cursor"]
    assert len(handles) == len(set(handles)) == 450


async def test_put_creates_and_patch_does_not(site):
    assert refusal(await site.request(OWNER, "PATCH /v1/agents/acme/new")) == (404, "participant_not_found")
    assert (await site.ok(OWNER, "PUT /v1/agents/acme/new", {"kind": "session"}))["kind"] == "session"
    assert refusal(await site.request(OPERATOR, "PATCH /v1/account")) == (403, "forbidden")


async def test_an_image_comes_back_exactly_and_never_as_a_page(site):
    page = b"GIF89a<script>alert(1)</script>".ljust(10 * 2**20)
    as_html = {"content-type": "text/html"}
    image = await site.ok(WRITER, "POST /v1/images", status=201, content=page, headers=as_html)
    response = await site.request(WRITER, f"GET /v1/images/{image['id']}")
    assert response.content == page and response.headers["content-type"] == "image/gif"
    assert response.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in response.headers["content-security-policy"]
    svg = await site.request(
        WRITER, "POST /v1/images", content=b"<svg/>", headers={"content-type": "image/png"}
    )
    assert refusal(svg, "PNG") == (400, "invalid_request")


async def test_an_export_is_streamed_and_whole(site):
    image = await site.ok(WRITER, "POST /v1/images", status=201, content=PNG)
    for number in range(20):
        await site.send(text=f"{number}\n".ljust(16_000), images=[image["id"]])
    response = await site.request(OWNER, "GET /v1/export")
    assert response.headers["transfer-encoding"] == "chunked"
    records = [json.loads(line) for line in response.content.splitlines()]
    assert [record["record"] for record in records] == ["conversation", "image"] + ["message"] * 20
    assert b64decode(records[1]["content"]) == PNG
    assert records == [record async for record in (await site.mesh.account(OWNER)).export()]


async def test_an_export_that_breaks_off_cannot_pass_for_a_whole_one(site, monkeypatch):
    async def export(self):
        yield {"text": "x" * 100_000}
        raise StoreError("The disk is gone.")

    monkeypatch.setattr("meshcore.client.member.Member.export", export)
    with pytest.raises(httpx2.RemoteProtocolError):
        await site.request(OWNER, "GET /v1/export")


async def test_health_and_metrics_report_a_failing_store(monkeypatch):
    def fail(_):
        raise StoreError("/secret/path is full")

    store = MemoryStore()
    async with served(store) as site:
        assert (await site.http.get("/healthz")).json() == {"status": "ok"}
        assert "meshcore_store_up 1.0" in (await site.request(OPERATOR, "GET /metrics")).text
        with monkeypatch.context() as patch:
            patch.setattr(store, "begin", fail)
            assert refusal(await site.request(WRITER, "GET /v1/whoami")) == (503, "store_unavailable")
            response = await site.http.get("/healthz")
            assert refusal(response) == (503, "store_unavailable") and "secret" not in response.text
            assert "meshcore_store_up 0.0" in (await site.request(OPERATOR, "GET /metrics")).text
            assert refusal(await site.request(OWNER, "GET /metrics")) == (503, "store_unavailable")
        await site.send()
        assert (await site.http.get("/healthz")).status_code == 200


async def test_metrics_are_the_operators_and_their_labels_are_bounded(site):
    assert refusal(await site.http.get("/metrics")) == (401, "unauthorized")
    for who in (WRITER, OWNER):
        assert refusal(await site.request(who, "GET /metrics")) == (403, "forbidden")
    for number in range(3):
        await site.ok(WRITER, f"GET /v1/messages/{(await site.send())['id']}")
        await site.http.request(f"ODD{number}", f"/odd/{number}")
    text = (await site.request(OPERATOR, "GET /metrics")).text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["meshcore_messages_total",] == 3
    assert samples["meshcore_refusals_total", "forbidden"] == 2
    assert samples["meshcore_http_request_seconds_count", "GET", "/v1/messages/{id}", "200"] == 3
    assert samples["meshcore_http_request_seconds_count", "other", "other", "404"] == 3
    assert "acme" not in text
    await site.mesh.revoke(site.tokens[OPERATOR])
    assert refusal(await site.request(OPERATOR, "GET /metrics")) == (401, "unauthorized")


async def test_the_request_log_has_no_bodies_or_secrets(site, caplog):
    caplog.set_level(logging.DEBUG, "meshcore")
    await site.send(text="zebra")
    await site.ok(WRITER, "GET /v1/agents?q=zebra")
    await site.ok(OWNER, f"DELETE /v1/tokens/{site.tokens[WRITER]}")
    await site.http.get("/zebra")
    await trio.testing.wait_all_tasks_blocked()
    assert [r.args for r in caplog.records if r.name == "meshcore.http.requests"] == [
        ("POST", "/v1/messages", 201),
        ("GET", "/v1/agents", 200),
        ("DELETE", "/v1/tokens/{id}", 200),
        ("GET", "other", 404),
    ]
    logged = repr([vars(record) for record in caplog.records if record.name.startswith("meshcore")])
    assert "zebra" not in logged and site.tokens[WRITER] not in logged


async def test_null_stands_for_a_field_that_was_left_out(site):
    receipt = await site.send(final=None, new_chain=None, first_wins=None)
    batch = await site.ok(REVIEWER, "POST /v1/read", dict.fromkeys(("wait", "limit", "reader", "notices")))
    assert [(message["id"], message["final"]) for message in batch["messages"]] == [(receipt["id"], True)]


async def test_a_listing_is_named_by_its_path(site):
    receipt = await site.send()
    listing = await site.ok(WRITER, "GET /v1/channels")
    assert [entry["channel"] for entry in listing["channels"]] == [receipt["channel"]]


async def test_the_bare_address_leads_to_the_page(site):
    response = await site.http.get("/", follow_redirects=True)
    assert response.url.path.startswith("/me") and response.headers["content-type"].startswith("text/html")


async def test_history_pages_only_from_a_message_of_that_conversation(site):
    first, second, elsewhere = await site.send(), await site.send(), await site.send(to=OWNER)
    history = f"GET /v1/channels/{first['channel']}/messages"
    later = await site.ok(WRITER, f"{history}?after={first['id']}")
    assert [message["id"] for message in later["messages"]] == [second["id"]]
    assert refusal(await site.request(WRITER, f"{history}?before={elsewhere['id']}")) == (
        404,
        "message_not_found",
    )


async def test_a_far_deadline_does_not_hold_an_ask_past_the_longest_wait(site, monkeypatch):
    monkeypatch.setattr("meshcore.transports.http.answers.MAX_WAIT_SECONDS", 0)
    request = {"to": REVIEWER, "text": "?", "client_id": "1", "deadline": "2999-01-01T00:00:00Z"}
    assert refusal(await site.request(WRITER, "POST /v1/ask", request)) == (409, "request_expired")
