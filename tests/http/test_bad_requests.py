"""Oversize, endless, deep and slow requests are refused, while other clients are served."""

import tracemalloc

import pytest
import trio

from meshcore.transports.http import answers

from .hosting_rig import CHUNKED, chunk, head, problem
from .rest_rig import OWNER, PNG, REVIEWER, WRITER, refusal, served, until

MIB = 2**20


def post(site, path, extra):
    return head(path, f"Authorization: Bearer {site.tokens[WRITER]}\r\n".encode() + extra, "POST")


@pytest.mark.parametrize(("path", "size"), [("/v1/messages", MIB), ("/v1/images", 10 * MIB + 1)])
async def test_an_oversize_body_is_refused_before_it_is_sent(site, path, size):
    response = await (await site.peer()).ask(post(site, path, b"Content-Length: %d\r\n" % size))
    assert problem(response) == (413, "too_large")


async def test_an_upload_without_a_token_is_refused_before_it_is_sent(site):
    request = head("/v1/images", b"Content-Length: %d\r\n" % (10 * MIB), "POST")
    assert problem(await (await site.peer()).ask(request)) == (401, "unauthorized")


@pytest.mark.parametrize(("path", "most_mib"), [("/v1/messages", 4), ("/v1/images", 20)])
async def test_an_endless_body_is_refused_in_bounded_memory(site, path, most_mib):
    peer, piece = await site.peer(), chunk(65536)

    async def pour():
        for _ in range(1024):
            await peer.send(piece)

    await site.send()
    tracemalloc.start()
    try:
        await peer.send(post(site, path, CHUNKED))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(pour)
            await site.send()
            assert problem(await peer.response()) == (413, "too_large")
            nursery.cancel_scope.cancel()
        assert tracemalloc.get_traced_memory()[1] < most_mib * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("depth", [65, 400, 900, 30_000])
@pytest.mark.parametrize(
    ("line", "template"),
    [
        ("POST /v1/messages", '{"to": "acme/reviewer", "client_id": "1", "data": %s}'),
        ("POST /v1/ask", '{"to": "acme/reviewer", "client_id": "1", "data": %s}'),
        ("POST /v1/escalations", '{"reason": "deep", "data": %s}'),
        ("POST /v1/ack", '{"ids": %s}'),
        ("PUT /v1/agents/acme/deep", '{"accepts": {"a": {"schema": %s}}}'),
    ],
    ids=["send", "ask", "escalate", "ack", "configure"],
)
async def test_deep_nesting_is_refused(site, line, template, depth):
    body = template % ('{"not":' * depth + "{}" + "}" * depth)
    assert refusal(await site.request(OWNER, line, content=body)) == (400, "invalid_request")


async def test_slow_requests_are_refused_and_delay_nobody():
    async with served(body_seconds=1, header_seconds=1) as site:
        slow = [await site.peer() for _ in range(20)]
        whole = post(site, "/v1/messages", b"Content-Length: 100\r\n") + b"{"
        for number, peer in enumerate(slow):
            await peer.send(whole if number % 2 else whole[:30])
        await site.send()
        for peer in slow:
            assert problem(await peer.response()) == (408, "invalid_request")
        assert len((await site.ok(REVIEWER, "POST /v1/read"))["messages"]) == 1


async def test_one_participant_cannot_hold_unlimited_images_in_memory(site, monkeypatch):
    monkeypatch.setattr(answers, "MAX_TRANSFERS", 2)
    image = await site.ok(WRITER, "POST /v1/images", status=201, content=PNG.ljust(10 * MIB))
    uploading, downloading = await site.peer(), await site.peer()
    await uploading.send(post(site, "/v1/images", b"Content-Length: %d\r\n" % MIB))
    token = f"Authorization: Bearer {site.tokens[WRITER]}\r\n".encode()
    await downloading.send(head(f"/v1/images/{image['id']}", token))
    assert (await downloading.receive()).startswith(b"HTTP/1.1 200")
    assert refusal(await site.request(WRITER, "POST /v1/images", content=PNG)) == (429, "rate_limited")
    await site.ok(REVIEWER, "POST /v1/images", status=201, content=PNG)
    await downloading.stream.aclose()

    async def has_room():
        return (await site.request(WRITER, "POST /v1/images", content=PNG)).status_code == 201

    await until(has_room)
