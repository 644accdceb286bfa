"""A mesh served on a real port, and an HTTP client that can act as anybody on it."""

from contextlib import asynccontextmanager

import httpx2
import trio

from meshcore import Limits, open_mesh
from meshcore.transports.http.limits import HttpLimits

from .hosting_rig import Peer

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
WRITER, REVIEWER, OWNER, OPERATOR = "acme/writer", "acme/reviewer", "acme", None
_NO_TLS = httpx2.create_ssl_context(verify=False)  # Loading certificates would take longer than most tests.


class Site:
    def __init__(self, mesh, url, http):
        self.mesh, self.url, self.http = mesh, url, http
        self.tokens = {}
        self.peers = []

    async def join(self, *handles, **settings):
        for handle in handles:
            await self.mesh.configure(handle, **settings)
            self.tokens[handle] = await self.mesh.token(handle)

    def bearer(self, who):
        return {"authorization": f"Bearer {self.tokens[who]}"}

    async def request(self, who, line, json=None, *, headers=(), **options):
        method, path = line.split(" ", 1)
        headers = self.bearer(who) | dict(headers)
        return await self.http.request(method, path, json=json, headers=headers, **options)

    async def ok(self, who, line, json=None, status=200, **options):
        response = await self.request(who, line, json, **options)
        assert response.status_code == status, response.text
        return response.json()

    async def send(self, sender=WRITER, to=REVIEWER, text="hello", **fields):
        fields = {"to": to, "text": text, "client_id": self.mesh.link.new_id(), **fields}
        return await self.ok(sender, "POST /v1/messages", fields, 201)

    async def peer(self):
        self.peers.append(Peer(await trio.open_tcp_stream("127.0.0.1", httpx2.URL(self.url).port)))
        return self.peers[-1]


def client(url):
    return httpx2.AsyncClient(base_url=url, timeout=30, verify=_NO_TLS, trust_env=False)


@asynccontextmanager
async def served(store=":memory:", limits=None, **http_limits):
    """With an account, two agents, and a token for each of them and for the operator."""
    async with (
        open_mesh(store, limits=limits or Limits()) as mesh,
        mesh.serve_http("127.0.0.1:0", limits=HttpLimits(**http_limits)) as url,
        client(url) as http,
    ):
        site = Site(mesh, url, http)
        await site.join(OWNER, WRITER, REVIEWER)
        site.tokens[OPERATOR] = await mesh.token(None)
        try:
            yield site
        finally:
            for peer in site.peers:
                peer.stream.socket.close()


def refusal(response, saying=""):
    """The status and code of a well-formed RFC 9457 refusal."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    fields = response.json()
    assert fields["status"] == response.status_code
    assert fields["title"] and fields["detail"] and saying in fields["detail"]
    return response.status_code, fields["code"]


async def until(condition):
    """For a change that crosses a socket, and announces itself to nobody."""
    with trio.fail_after(20):
        while not await condition():
            await trio.sleep(0.01)
