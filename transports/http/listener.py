"""Serve an ASGI app on a port, as a trio task."""

import errno
import ssl
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import trio
from attrs import frozen

from .asgi import App, Problem, Scope
from .guards import allowed_names, check_address, limit_bodies
from .hosting import Connection, Stream, Worker
from .limits import HttpLimits

_TURNED_AWAY_AT_ONCE = 64
_SPARE_FILES = 1024
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class CannotListen(OSError):
    """The server could not start. The message says why, in words for its operator."""


@frozen
class Tls:
    """PEM files: a certificate chain and its unencrypted private key."""

    certificate: Path | str
    key: Path | str


async def serve_app(
    app: App,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    tls: Tls | None = None,
    allowed_hosts: Iterable[str] = (),
    limits: HttpLimits | None = None,
    task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve until cancelled, then stop gracefully. `await nursery.start(serve_app, app)` gives the URL.

    Requests must be addressed to a loopback name, to `host` or to one of `allowed_hosts`.
    """
    limits = limits or HttpLimits()
    own_name = _ANY_ADDRESS.get(host, host)
    guarded = check_address(limit_bodies(app, limits), allowed_names([own_name, *allowed_hosts]))
    server = _Server(Worker(limits), guarded, _tls_context(tls) if tls else None)
    _allow_open_files(limits.connections + _SPARE_FILES)
    listeners = await _listen(host, port)
    address, port = listeners[0].socket.getsockname()[:2]
    if len(listeners) > 1 and port != listeners[1].socket.getsockname()[1]:
        own_name = address  # Port 0 gave each of the name's addresses a port of its own.
    url = f"{'https' if tls else 'http'}://{f'[{own_name}]' if ':' in own_name else own_name}:{port}"

    # The work is shielded, so that cancellation asks it to stop rather than cutting it off.
    shield = trio.CancelScope(shield=True)
    ready = trio.Event()

    async def work() -> None:
        with shield:
            async with server.worker.lifespan(app):
                ready.set()
                await server.run(listeners)

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(work)
            try:
                await ready.wait()
                task_status.started(url)
                await trio.sleep_forever()
            finally:
                shield.relative_deadline = limits.stop_seconds * 0.9
                server.worker.stopping.set()
    finally:
        for listener in listeners:
            listener.socket.close()


def stopping(scope: Scope) -> trio.Event:
    """Set when the server that took this request begins to stop: a long poll should answer then."""
    event: trio.Event = scope["state"]["stopping"]
    return event


class _Server:
    def __init__(self, worker: Worker, app: App, tls: ssl.SSLContext | None) -> None:
        self.worker = worker
        self._app = app
        self._tls = tls
        self._admitted: set[Connection] = set()
        self._turned_away: set[Connection] = set()
        detail = f"The server is at its limit of {worker.limits.connections:,} connections."
        self._full = Problem(429, "rate_limited", detail, retry_after=1)

    async def run(self, listeners: list[trio.SocketListener]) -> None:
        """Accept until told to stop. Then give requests half the time, and farewells an eighth."""
        stop_seconds = self.worker.limits.stop_seconds
        async with trio.open_nursery() as connections:
            async with trio.open_nursery() as accepting:
                accepting.start_soon(
                    lambda: trio.serve_listeners(self._serve, listeners, handler_nursery=connections)
                )
                await self.worker.stopping.wait()
                accepting.cancel_scope.cancel()
            for step, seconds in (
                (Connection.wind_down, stop_seconds / 2),
                (Connection.hang_up, stop_seconds / 8),
                (Connection.abort, 0),
            ):
                for connection in self._admitted | self._turned_away:
                    step(connection)
                with trio.move_on_after(seconds):
                    while self._admitted or self._turned_away:
                        await trio.sleep(0.01)
            connections.cancel_scope.cancel()

    async def _serve(self, tcp: trio.SocketStream) -> None:
        app: App
        if self.worker.stopping.is_set():
            return
        if len(self._admitted) < self.worker.limits.connections:
            group, app = self._admitted, self._app
        elif len(self._turned_away) < _TURNED_AWAY_AT_ONCE:
            group, app = self._turned_away, self._full
        else:
            return
        stream: Stream = tcp
        if self._tls:
            stream = trio.SSLStream(tcp, self._tls, server_side=True, https_compatible=True)
        connection = Connection(self.worker, app, stream)
        group.add(connection)
        try:
            await connection.run()
        finally:
            group.remove(connection)


async def _listen(host: str, port: int) -> list[trio.SocketListener]:
    """trio sets TCP_NODELAY on every socket that these accept."""
    if not 0 <= port <= 65535:
        raise CannotListen(f"Cannot listen on port {port}: a port is a number from 0 to 65535.")
    try:
        return await trio.open_tcp_listeners(port, host=host)
    except OSError as error:
        cause = error.strerror or str(error)
        if error.errno == errno.EADDRINUSE:
            cause = "the port is in use. Stop the program that has it, or choose another port"
        raise CannotListen(f"Cannot listen on {host} port {port}: {cause}.") from error


def _tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(["http/1.1"])
    try:
        context.load_cert_chain(tls.certificate, tls.key, password="")  # Or OpenSSL would prompt for one.
    except OSError as error:
        cause = (
            "they are not a matching, unencrypted PEM pair"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise CannotListen(
            f"Cannot use certificate {tls.certificate} with key {tls.key}: {cause}."
        ) from error
    return context


def _allow_open_files(count: int) -> None:
    """Shells often start programs with room for 1,024 files or fewer, and sockets would starve the store."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
