"""Requests that stay open: long polls and uploads."""

import socket
from contextlib import closing

from meshcore.transports.web import transfers
from meshcore.transports.web.sessions import COOKIE

from .scene import png


def begin(client, url, request, *headers):
    host, port = url.removeprefix("http://").split(":")
    lines = [f"{request} HTTP/1.1", f"host: {host}", f"cookie: {COOKIE}={client.cookies[COOKIE]}", *headers]
    connection = socket.create_connection((host, int(port)), timeout=20)
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return closing(connection)


def until(condition):
    assert any(condition() for _ in range(2_000))


def test_a_long_poll_is_answered_when_the_server_stops(site, scene, visitor):
    client, channel = visitor("acme"), scene.own.channel
    server = site.mesh.serve_http("127.0.0.1:0")
    with begin(client, server.__enter__(), f"GET /me/c/{channel}/wait?after=2") as poll:
        until(lambda: client.get("/healthz") and channel in site.mesh.node.world.waiting.parked)
        server.__exit__(None, None, None)
        assert poll.makefile("rb").read().endswith(b'{"news":false}\n')


def test_transfers_are_limited_and_an_abandoned_one_frees_its_place(site, scene, visitor, monkeypatch):
    monkeypatch.setattr(transfers, "MAX_TRANSFERS", 1)
    client = visitor("acme")

    def upload():
        return client.post("/me/images", content=png(1, 1), headers={"x-csrf": client.csrf}).status_code

    with begin(client, site.url, "POST /me/images", f"x-csrf: {client.csrf}", "content-length: 1000"):
        until(lambda: client.get("/healthz") and transfers._under_way)
        assert upload() == 429
    until(lambda: upload() == 201)
