"""Checks that every request passes on its way to an app: whom it is for, and how large and slow it is."""

import re
from collections.abc import Iterable

import trio

from .asgi import App, Message, Problem, Receive, Scope, Send
from .limits import KIB, HttpLimits

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "[::1]"})

_ADDRESS = re.compile(r"(?:https?://)?(\[[0-9a-f:.]+\]|[a-z0-9_.-]+?)\.?(?::[0-9]{1,5})?/?")
_PIECE_BYTES = 64 * KIB


def host_name(address: str) -> str | None:
    """The name in a Host header, an Origin header or a site's URL, without scheme and port."""
    match = _ADDRESS.fullmatch(address.strip().lower())
    return match[1] if match else None


def allowed_names(hosts: Iterable[str]) -> frozenset[str]:
    """The loopback names and those in `hosts`, as `host_name` spells them."""
    names = set(LOOPBACK_NAMES)
    for host in hosts:
        name = host_name(host) or host_name(f"[{host.strip()}]")
        if name is None:
            raise ValueError(f"allowed host {host!r} is not a name or address, such as mesh.example.com")
        names.add(name)
    return frozenset(names)


def check_address(app: App, names: frozenset[str]) -> App:
    """Keep out other sites' pages: a foreign Origin is a cross-site call, a foreign Host is DNS rebinding."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await (_misaddressed(scope, names) or app)(scope, receive, send)

    return guarded


def _misaddressed(scope: Scope, names: frozenset[str]) -> Problem | None:
    if not scope["path"].startswith("/"):
        return Problem(400, "invalid_request", "The request's target must be a path that starts with /.")
    for header, value in scope["headers"]:
        if header in (b"host", b"origin") and host_name(address := value.decode("latin-1")) not in names:
            detail = f"{header.decode().title()} {address[:100]!r} is not among this server's allowed hosts."
            return Problem(403, "forbidden", detail)
    return None


def limit_bodies(app: App, limits: HttpLimits) -> App:
    """Refuse a body that is too large or too slow, cancelling the handler that was waiting for it."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        declared_bytes = int(headers.get(b"content-length", 0))
        if scope["type"] != "http" or not (declared_bytes or b"transfer-encoding" in headers):
            return await app(scope, receive, send)
        max_bytes = limits.body_bytes_by_path.get(scope["path"], limits.body_bytes)
        if declared_bytes > max_bytes:
            return await _too_large(max_bytes)(scope, receive, send)
        upload = _Upload(receive, send, max_bytes, limits)
        with upload.handler:
            await app(scope, upload.receive, upload.send)
        if upload.problem and not upload.answered:
            await upload.problem(scope, receive, send)
        return None

    return guarded


def _too_large(max_bytes: int) -> Problem:
    return Problem(413, "too_large", f"The request body is over the limit of {max_bytes:,} bytes.")


class _Upload:
    """One request's body, counted and timed as the handler reads it."""

    def __init__(self, receive: Receive, send: Send, max_bytes: int, limits: HttpLimits) -> None:
        self.handler = trio.CancelScope()
        self.problem: Problem | None = None
        self.answered = False
        self._receive = receive
        self._send = send
        self._max_bytes = max_bytes
        self._limits = limits
        self._patience_seconds = limits.body_seconds
        self._received_bytes = 0
        self._piece = bytearray()
        self._more = True

    async def send(self, message: Message) -> None:
        self.answered = True
        await self._send(message)

    async def receive(self) -> Message:
        if not self._more:
            return await self._receive()
        # Apps keep an object for each piece, so tiny chunks are joined first.
        while self._more and len(self._piece) < _PIECE_BYTES:
            message = await self._receive_in_time()
            if message is None:
                return await self._refuse(
                    Problem(408, "invalid_request", "The request body came too slowly.")
                )
            if message["type"] != "http.request":
                return message
            self._received_bytes += len(message["body"])
            if self._received_bytes > self._max_bytes:
                return await self._refuse(_too_large(self._max_bytes))
            self._piece += message["body"]
            self._more = message["more_body"]
        piece, self._piece = self._piece, bytearray()
        return {"type": "http.request", "body": bytes(piece), "more_body": self._more}

    async def _receive_in_time(self) -> Message | None:
        """Waiting uses up patience and bytes earn it back, so only the peer's own slowness counts."""
        deadline = trio.current_time() + self._patience_seconds
        with trio.move_on_at(deadline):
            message = await self._receive()
            earned = len(message.get("body", b"")) / self._limits.body_bytes_per_second
            self._patience_seconds = min(deadline - trio.current_time() + earned, self._limits.body_seconds)
            return message
        return None

    async def _refuse(self, problem: Problem) -> Message:
        self.problem = problem
        self.handler.cancel()
        await trio.lowlevel.checkpoint()
        return {"type": "http.disconnect"}  # Only a shielded reader gets this far.
