"""Requests that are refused before, or instead of, reaching a handler."""

import httpx2
import pytest
import trio.testing

from meshcore.transports.http.guards import allowed_names
from meshcore.transports.http.limits import KIB, MIB, HttpLimits

from .hosting_rig import CHUNKED, UPGRADE, chunk, head, hosted, post, problem, settle, skip

LIMITS = HttpLimits()


@pytest.fixture
def clock():
    return trio.testing.MockClock(rate=1)


@pytest.mark.parametrize(("path", "limit"), [("/size", 256 * KIB), ("/v1/images", 10 * MIB)])
async def test_a_body_may_reach_its_paths_limit_and_no_more(path, limit):
    async with hosted() as site, httpx2.AsyncClient(base_url=site.url, trust_env=False) as client:
        assert (await client.post(path, content=bytes(limit))).text == str(limit)
        refusal = await client.post(path, content=bytes(limit + 1))
        assert refusal.status_code == 413
        assert f"{limit:,} bytes" in refusal.json()["detail"]


async def test_a_declared_oversize_body_is_refused_unread():
    async with hosted() as site:
        assert problem(await (await site.connect()).ask(post("/size", 1 << 40))) == (413, "too_large")


async def test_a_peer_that_sends_it_all_before_reading_still_gets_the_refusal():
    async with hosted(linger_seconds=30) as site:
        response = await (await site.connect()).ask(post("/size", 32 * MIB) + bytes(32 * MIB))
        assert problem(response) == (413, "too_large")


async def test_a_chunked_body_is_refused_at_the_limit():
    async with hosted() as site:
        peer, start = await site.connect(), head("/size", CHUNKED, "POST") + chunk(KIB) * 256
        assert (await peer.ask(start + chunk(0))).body == b"262144"
        assert problem(await peer.ask(start + chunk(1))) == (413, "too_large")
        await settle()
        assert site.handlers == 0


async def test_a_broken_chunk_is_refused():
    async with hosted() as site:
        response = await (await site.connect()).ask(head("/size", CHUNKED, "POST") + b"zz\r\n")
        assert problem(response) == (400, "invalid_request")


async def test_endless_headers_are_refused():
    async with hosted() as site:
        response = await (await site.connect()).ask(b"GET / HTTP/1.1\r\nX: " + b"x" * MIB)
        assert problem(response) == (431, "too_large")


@pytest.mark.parametrize("earlier_requests", [0, 1])
async def test_trickled_headers_are_refused(clock, earlier_requests):
    async with hosted() as site:
        peer = await site.connect()
        for _ in range(earlier_requests):
            await peer.ask(head())
        for part in (b"GET / HTTP/1.1\r\n", b"X: y\r\n"):
            await peer.send(part)
            await skip(clock, LIMITS.header_seconds * 0.6)
        assert problem(await peer.response()) == (408, "invalid_request")


async def test_a_trickled_body_is_refused(clock):
    async with hosted() as site:
        peer = await site.connect()
        await peer.send(post("/v1/images", 2 * MIB) + bytes(MIB))
        for _ in range(2):
            await peer.send(b"x")
            await skip(clock, LIMITS.body_seconds * 0.55)
        assert site.handlers == 0
        assert problem(await peer.response()) == (408, "invalid_request")


async def test_a_slow_but_steady_upload_is_taken(clock):
    async with hosted() as site:
        peer = await site.connect()
        await peer.send(post("/v1/images", 500 * KIB))
        for _ in range(10):
            await skip(clock, 10)
            await peer.send(bytes(50 * KIB))
        assert (await peer.response()).body == b"512000"


async def test_connections_past_the_cap_are_turned_away_until_one_closes():
    async with hosted(connections=2) as site:
        first, second = await site.connect(), await site.connect()
        await settle()
        refusal = await (await site.connect()).ask(head())
        assert problem(refusal) == (429, "rate_limited")
        assert refusal.headers[b"retry-after"] == b"1"
        assert (await second.ask(head())).status == 200
        await first.stream.aclose()
        await settle()
        assert (await (await site.connect()).ask(head())).status == 200


async def test_loopback_and_configured_names_are_served():
    async with hosted(allowed_hosts=[" https://Mesh.Example.com:8443/ ", "fd00::1"]) as site:
        peer = await site.connect()
        for host in ("localhost", "LOCALHOST.:80", "127.0.0.1:1", "[::1]:1", "mesh.example.com", "[fd00::1]"):
            origin = f"Origin: http://{host}\r\n".encode()
            assert (await peer.ask(head("/", origin, host=host))).status == 200, host


@pytest.mark.parametrize(("path", "extra"), [("/", b""), ("/deaf", UPGRADE)], ids=["http", "websocket"])
async def test_foreign_hosts_and_origins_are_forbidden(path, extra):
    async with hosted() as site:
        for name in ("evil.example", "localhost.evil.example", "evil.example@localhost", "null"):
            origin = f"Origin: {name if name == 'null' else f'https://{name}'}\r\n".encode()
            for request in (head(path, extra, host=name), head(path, extra + origin)):
                assert problem(await (await site.connect()).ask(request)) == (403, "forbidden"), request


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match=r"'\*'"):
        allowed_names(["*"])
    with pytest.raises(ValueError, match="idle_seconds"):
        HttpLimits(idle_seconds=0)
