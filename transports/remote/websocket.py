"""A client's WebSocket, on trio or asyncio."""

import ssl
from typing import Self

import anyio
import anyio.abc
import msgspec
import wsproto
from wsproto import events
from wsproto.utilities import ProtocolError

from meshcore.model.refusals import CATALOGUE, Refusal

from ..stream.framing import Malformed
from ..stream.wire import Refused
from .addresses import Address

_READ_BYTES = 64 * 2**10
_MAX_REJECTION_BYTES = 64 * 2**10
_MAX_MESSAGE_BYTES = 2**20


class Lost(Exception):
    """The connection could not be made, or is over. Its text says why."""

    close_code: int | None = None


FAULTS = (
    Lost,
    Malformed,
    OSError,
    ProtocolError,
    anyio.BrokenResourceError,
    anyio.ClosedResourceError,
    anyio.EndOfStream,
)
"""Every way in which a connection fails."""


def describe(fault: BaseException) -> str:
    while (
        cause := fault.exceptions[0] if isinstance(fault, ExceptionGroup) else fault.__cause__
    ) is not None:
        fault = cause
    if isinstance(fault, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({fault.verify_message}); give its CA in `ca` or SSL_CERT_FILE"
        )
    if isinstance(fault, ssl.SSLError):
        return f"TLS failed ({fault.reason}); if it serves plain HTTP, use http://"
    if isinstance(fault, ConnectionRefusedError):
        return "nothing is listening there"
    return str(fault) or "it closed the connection"


class WebSocket:
    def __init__(self, stream: anyio.abc.ByteStream) -> None:
        self.has_heard = False
        """Set whenever bytes arrive."""
        self._stream = stream
        self._protocol = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        self._partial = bytearray()
        self._replies = b""
        self._lost: Lost | None = None

    @classmethod
    async def open(cls, address: Address, query: str, token: str) -> Self:
        """Raises one of FAULTS, or the server's own Refusal."""
        stream: anyio.abc.ByteStream
        if address.tls is None:
            stream = await anyio.connect_tcp(address.host, address.port)
        else:
            stream = await anyio.connect_tcp(
                address.host, address.port, ssl_context=address.tls, tls_standard_compatible=False
            )
        try:
            socket = cls(stream)
            headers = [(b"authorization", b"Bearer " + token.encode())]
            request = events.Request(address.authority, f"{address.path}?{query}", extra_headers=headers)
            await stream.send(socket._protocol.send(request))
            await socket._await_acceptance()
        except BaseException:
            await anyio.aclose_forcefully(stream)
            raise
        return socket

    async def send(self, message: str | bytes) -> None:
        """For one task at a time."""
        event = events.TextMessage(message) if isinstance(message, str) else events.BytesMessage(message)
        replies, self._replies = self._replies, b""
        await self._stream.send(replies + self._protocol.send(event))

    async def receive(self) -> list[bytes]:
        """The messages that the next read completes. An empty one stands for a proxy's own ping."""
        messages: list[bytes] = []
        if self._lost is not None:
            raise self._lost
        self._protocol.receive_data(await self._stream.receive(_READ_BYTES))
        self.has_heard = True
        for event in self._protocol.events():
            if isinstance(event, events.Message):
                self._partial += event.data.encode() if isinstance(event.data, str) else event.data
                if len(self._partial) > _MAX_MESSAGE_BYTES:
                    raise Malformed("it sent a message of over 1 MiB")
                if event.message_finished:
                    messages.append(bytes(self._partial))
                    self._partial.clear()
            elif isinstance(event, events.Ping):
                self._replies = self._protocol.send(event.response())
                messages.append(b"")
            elif isinstance(event, events.CloseConnection):
                self._lost = Lost(f"it closed the connection ({event.reason or event.code!a})")
                self._lost.close_code = event.code
                if not messages:
                    raise self._lost
        return messages

    async def close(self) -> None:
        await anyio.aclose_forcefully(self._stream)

    async def _await_acceptance(self) -> None:
        status, body = 0, b""
        while len(body) < _MAX_REJECTION_BYTES:
            self._protocol.receive_data(await self._stream.receive())
            for event in self._protocol.events():
                if isinstance(event, events.AcceptConnection):
                    return
                if isinstance(event, events.RejectConnection):
                    status = event.status_code
                    if not event.has_body:
                        raise _rejection(status, body)
                elif isinstance(event, events.RejectData):
                    body += event.data
                    if event.body_finished:
                        raise _rejection(status, body)
        raise _rejection(status, body)


def _rejection(status: int, body: bytes) -> Refusal | Lost:
    try:
        refused = msgspec.json.decode(body, type=Refused)
        if refused.code in CATALOGUE and status != 404:
            return Refusal(refused.code, refused.detail, refused.retry_after)
    except ValueError:
        pass
    return Lost(f"it answered HTTP {status}, and not as a meshcore server would")
