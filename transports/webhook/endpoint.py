"""One webhook's URL: signing and posting a message, and what each answer means."""

from base64 import b64encode
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from enum import Enum, auto
from typing import NamedTuple, NoReturn

import httpcore2
import httpx2
import msgspec
import trio
from standardwebhooks import Webhook

from meshcore.model.convert import converter
from meshcore.model.messages import Message

from .dialling import CONNECT_SECONDS, Dialler, NotPermitted

ANSWER_SECONDS = 30
"""From the start of a POST to the answer's status, however slowly the bytes come."""
IDLE_SECONDS = 2
"""Between one and two of these after its last use, a connection is closed."""
_DRAINED_BYTES = 64 * 1024
_NO_CONNECTION = (httpcore2.ConnectError, httpcore2.ConnectTimeout)
_BROKEN = (httpcore2.NetworkError, httpcore2.ProtocolError, OSError)


class Verdict(Enum):
    TAKEN = auto()
    FAILED = auto()
    AWAY = auto()
    """Not connected, which is no fault of the message."""
    NOT_PERMITTED = auto()
    GONE = auto()


class Outcome(NamedTuple):
    verdict: Verdict
    reason: str = ""
    """In the mesh's own words: a URL can hold a secret, and an answer can hold anything."""
    retry_after: float = 0

    @property
    def works(self) -> bool:
        return self.verdict in (Verdict.TAKEN, Verdict.FAILED)


def _judge(response: httpcore2.Response) -> Outcome:
    status, reason = response.status, f"it answered {response.status}"
    if status in (429, 502, 503, 504):
        asked = httpx2.Headers(response.headers).get("retry-after", "")
        return Outcome(Verdict.AWAY, reason, float(asked) if asked.isdecimal() else 0)
    if status == 410:
        return Outcome(Verdict.GONE, reason)
    return Outcome(Verdict.TAKEN if 200 <= status < 300 else Verdict.FAILED, reason)


def _unconnected(error: Exception) -> Outcome:
    verdict = Verdict.NOT_PERMITTED if isinstance(error, NotPermitted) else Verdict.AWAY
    return Outcome(verdict, str(error) or "it did not accept a connection in time")


class Endpoint:
    def __init__(self, url: str, secret: str, recipient: str, dialler: Dialler) -> None:
        """Raises `httpx2.InvalidURL`."""
        parts = httpx2.URL(url)
        self._url = httpcore2.URL(
            scheme=parts.raw_scheme, host=parts.raw_host, port=parts.port, target=parts.raw_path
        )
        self._headers = {
            "host": parts.netloc.decode(),
            "content-type": "application/json",
            "user-agent": "meshcore",
        }
        if parts.userinfo:
            credentials = b64encode(f"{parts.username}:{parts.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {credentials}"
        self._signer = Webhook(secret)
        self._recipient = recipient
        self._dialler = dialler
        tls = dialler.tls if parts.scheme == "https" else None
        self._pool = httpcore2.AsyncConnectionPool(
            tls, keepalive_expiry=IDLE_SECONDS, network_backend=dialler
        )
        self._posting = 0
        self._used = trio.Event()

    async def probe(self) -> Outcome:
        """Whether it accepts a connection. Nothing is sent."""
        origin = self._url.origin
        try:
            connection = await self._dialler.connect_tcp(origin.host.decode(), origin.port)
        except _NO_CONNECTION as error:
            return _unconnected(error)
        await connection.aclose()
        return Outcome(Verdict.TAKEN)

    async def post(self, message: Message) -> Outcome:
        """Redirects are not followed."""
        outcome = Outcome(Verdict.FAILED, f"it did not answer within {ANSWER_SECONDS} s")
        self._posting += 1
        try:
            with trio.move_on_after(ANSWER_SECONDS) as patience:
                response = await self._pool.handle_async_request(self._request(message))
                outcome, patience.relative_deadline = _judge(response), 1
                await _drain(response)
        except _NO_CONNECTION as error:
            return _unconnected(error)
        except _BROKEN:
            return Outcome(Verdict.FAILED, "it closed the connection without a valid answer")
        finally:
            self._posting -= 1
            self._used.set()
        return outcome

    async def close_when_idle(self) -> NoReturn:
        """Thousands of quiet webhooks must not hold a socket each."""
        try:
            while True:
                await self._used.wait()
                self._used = trio.Event()
                await trio.sleep(IDLE_SECONDS)
                if not (self._posting or self._used.is_set()):
                    await self._pool.aclose()
        finally:
            await self._pool.aclose()

    def _request(self, message: Message) -> httpcore2.Request:
        body = msgspec.json.encode({"recipient": self._recipient, **converter.unstructure(message)})
        now = datetime.now(UTC)
        headers = self._headers | {
            "content-length": str(len(body)),
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, body.decode()),
        }
        if message.traceparent is not None:
            headers["traceparent"] = message.traceparent
        timeouts = {"timeout": {"connect": CONNECT_SECONDS}}
        return httpcore2.Request(
            "POST", self._url, headers=list(headers.items()), content=body, extensions=timeouts
        )


async def _drain(response: httpcore2.Response) -> None:
    """The body is ignored, but a short one is read, so that the connection can be used again."""
    left = _DRAINED_BYTES
    try:
        with suppress(*_BROKEN):
            async with aclosing(response.aiter_stream()) as pieces:
                async for piece in pieces:
                    if (left := left - len(piece)) < 0:
                        break
    finally:
        await response.aclose()
