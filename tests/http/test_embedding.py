"""Serving an embedded mesh from its host program."""

import sys
from types import SimpleNamespace

import anyio
import httpx2
import pytest
import trio
from opentelemetry.propagate import inject
from opentelemetry.sdk.trace import TracerProvider

import meshcore.blocking
from meshcore import Refusal, open_mesh
from meshcore.transports.http import mounts
from meshcore.transports.http.listener import CannotListen
from meshcore.transports.http.problems import respond
from meshcore.transports.http.server import parse_bind

from ..support import serving
from .rest_rig import REVIEWER, WRITER, client, refusal, served

LETTER = {"to": REVIEWER, "text": "from outside", "client_id": "1"}


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_an_async_host_hears_from_an_outside_agent(backend, tmp_path):
    async def host():
        async with open_mesh(tmp_path / "mesh.db") as mesh:
            await mesh.agent(WRITER)
            reviewer, headers = (
                await mesh.agent(REVIEWER),
                {"authorization": f"Bearer {await mesh.token(WRITER)}"},
            )
            async with mesh.serve_http("127.0.0.1:0") as url, client(url) as http:
                assert (await http.post("/v1/messages", json=LETTER, headers=headers)).status_code == 201
            return [message.text for message in await reviewer.read()]

    assert anyio.run(host, backend=backend) == ["from outside"]


def test_a_blocking_host_hears_from_an_outside_agent(tmp_path):
    with meshcore.blocking.open_mesh(tmp_path / "mesh.db") as mesh:
        mesh.agent(WRITER)
        reviewer, headers = mesh.agent(REVIEWER), {"authorization": f"Bearer {mesh.token(WRITER)}"}
        with mesh.serve_http("127.0.0.1:0") as url:
            httpx2.post(
                f"{url}/v1/messages", json=LETTER, headers=headers, trust_env=False
            ).raise_for_status()
        assert [message.text for message in reviewer.read()] == ["from outside"]


async def test_a_second_opener_of_the_file_is_told_where_it_is_served(tmp_path):
    async with served(tmp_path / "mesh.db") as site:
        with pytest.raises(Refusal, match=site.url):
            async with open_mesh(tmp_path / "mesh.db"):
                pass


async def test_a_port_in_use_is_a_plain_error_and_the_mesh_goes_on(site):
    with pytest.raises(CannotListen, match="in use"):
        async with site.mesh.serve_http(site.url.removeprefix("http://")):
            pass
    await site.send()


def test_spellings_of_an_address_to_listen_on():
    assert parse_bind(" 7411 ") == parse_bind(":7411") == parse_bind("127.0.0.1:7411") == ("127.0.0.1", 7411)
    assert parse_bind("[::1]:80") == ("::1", 80)
    with pytest.raises(CannotListen, match="HOST:PORT"):
        parse_bind("localhost")


async def test_a_handlers_span_continues_the_senders_trace(site):
    tracer, headers = TracerProvider().get_tracer("test"), {}
    with tracer.start_as_current_span("outside") as outside:
        inject(headers)

    async def handle(message):
        with tracer.start_as_current_span("handler") as span:
            return f"{span.context.trace_id} {span.parent.span_id}"

    async with serving(await site.mesh.agent(REVIEWER), handle):
        await site.ok(WRITER, "POST /v1/messages", LETTER, 201, headers=headers)
        [reply] = (await site.ok(WRITER, "POST /v1/read", {"wait": 20}))["messages"]
    assert reply["text"] == f"{outside.context.trace_id} {outside.context.span_id}"
    assert reply["traceparent"] == headers["traceparent"]


async def test_a_mounted_app_starts_once_on_first_use_and_again_after_a_failure(monkeypatch):
    starts = []

    async def mount(node, *, task_status):
        starts.append(node)
        if len(starts) == 1:
            raise RuntimeError("not this time")
        task_status.started(lambda scope, receive, send: respond(scope, send, b"here", 200, {}))
        await trio.sleep_forever()

    async def visit():
        assert (await site.http.get("/extra/below")).text == "here"

    monkeypatch.setitem(sys.modules, "extra_app", SimpleNamespace(mount=mount))
    monkeypatch.setitem(mounts.MOUNTS, "/extra", "extra_app")
    monkeypatch.setitem(mounts.MOUNTS, "/absent", "absent_package")
    async with served() as site:
        assert not starts
        assert refusal(await site.http.get("/absent"), "absent_package")[0] == 404
        assert refusal(await site.http.get("/extra")) == (503, "store_unavailable")
        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(visit)
        assert len(starts) == 2
