"""JSON-RPC: one call in, and one response or a stream of them out."""

from collections.abc import Awaitable, Callable
from math import ceil
from typing import Any, Literal

import msgspec
from a2a.utils import errors
from a2a.utils.errors import A2AError

from meshcore.model.refusals import Refusal

from ..http.asgi import Scope, Send
from ..http.problems import respond
from .cards import PROTOCOL_VERSION
from .methods import Emit, Endpoint
from .reading import Json

JSON_HEADERS = {"content-type": "application/json", "cache-control": "no-store"}
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]

_PLAIN: dict[str, Callable[[Endpoint, Json], Awaitable[Json]]] = {
    "SendMessage": Endpoint.send_message,
    "GetTask": Endpoint.get_task,
    "ListTasks": Endpoint.list_tasks,
    "CancelTask": Endpoint.cancel_task,
}
_STREAMING: dict[str, Callable[[Endpoint, Json, Emit], Awaitable[None]]] = {
    "SendStreamingMessage": Endpoint.send_streaming_message,
    "SubscribeToTask": Endpoint.subscribe_to_task,
}
_UNSUPPORTED: dict[str, type[A2AError]] = {
    "CreateTaskPushNotificationConfig": errors.PushNotificationNotSupportedError,
    "GetTaskPushNotificationConfig": errors.PushNotificationNotSupportedError,
    "ListTaskPushNotificationConfigs": errors.PushNotificationNotSupportedError,
    "DeleteTaskPushNotificationConfig": errors.PushNotificationNotSupportedError,
    "GetExtendedAgentCard": errors.UnsupportedOperationError,
}
_KEPT_STATUSES = (401, 403, 404, 429, 503)
"""Those that proxies and retrying clients act on. Any other error comes with 200, as JSON-RPC has it."""


class _Call(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    params: dict[str, Any] = {}
    id: str | int | None = None


def _number(spelling: str) -> int | float:
    """A2A's data has only floats, so its clients write 3 as 3.0. Handlers that declare an int need 3."""
    number = float(spelling)
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


_decode = msgspec.json.Decoder(_Call, float_hook=_number).decode


async def answer(endpoint: Endpoint, body: bytes, version: str | None, scope: Scope, send: Send) -> None:
    response = _Response(scope, send)
    try:
        call = _read(body)
        response.id = call.id
        _check_version(version, call.method)
        if call.method in _PLAIN:
            await response.finish({"result": await _PLAIN[call.method](endpoint, call.params)})
        elif call.method in _STREAMING:
            await _STREAMING[call.method](endpoint, call.params, response.emit)
            await send({"type": "http.response.body", "body": b""})
        elif call.method in _UNSUPPORTED:
            raise _UNSUPPORTED[call.method]
        else:
            raise errors.MethodNotFoundError(f"The methods are {', '.join([*_PLAIN, *_STREAMING])}.")
    except A2AError as fault:
        await response.finish(_error(fault))
    except Refusal as refusal:
        error = _translate(refusal)
        is_kept = refusal.status in _KEPT_STATUSES and not isinstance(error, errors.TaskNotFoundError)
        await response.finish(_error(error), refusal.status if is_kept else 200, refusal.retry_after)


def _read(body: bytes) -> _Call:
    try:
        return _decode(body)
    except msgspec.ValidationError as error:
        raise errors.InvalidRequestError(f"The body must be one JSON-RPC 2.0 call: {error}"[:300]) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise errors.JSONParseError(f"The body is not valid JSON: {error}"[:300]) from None


def _check_version(version: str | None, method: str) -> None:
    """The header is not needed to tell: every method of 0.3 has a slash in its name."""
    if "/" in method or (version or PROTOCOL_VERSION).strip().partition(".")[0] != "1":
        raise errors.VersionNotSupportedError(f"This server speaks A2A {PROTOCOL_VERSION} only.")


def _translate(refusal: Refusal) -> A2AError:
    kind: type[A2AError] = errors.UnsupportedOperationError
    if refusal.code == "message_not_found":
        kind = errors.TaskNotFoundError
    elif refusal.status in (429, 503):
        kind = errors.InternalError
    elif refusal.status in (400, 404, 413, 422):
        kind = errors.InvalidParamsError
    facts = {name: str(value) for name, value in refusal.to_json().items() if value is not None}
    return kind(str(refusal), facts)


def _error(error: A2AError) -> Json:
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": errors.A2A_ERROR_REASONS.get(type(error), "PARSE_ERROR"),
        "domain": "a2a-protocol.org",
        "metadata": error.data or {},
    }
    code = errors.JSON_RPC_ERROR_CODE_MAP[type(error)]
    return {"error": {"code": code, "message": error.message, "data": [info]}}


class _Response:
    """Plain JSON, unless events have been emitted first."""

    def __init__(self, scope: Scope, send: Send) -> None:
        self.id: str | int | None = None
        self._scope = scope
        self._send = send
        self._streaming = False

    async def emit(self, events: list[Json]) -> None:
        if not self._streaming:
            self._streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        body = b"".join(b"data: %s\n\n" % self._encode({"result": event}) for event in events)
        await self._send({"type": "http.response.body", "body": body or b":\n\n", "more_body": True})

    async def finish(self, outcome: Json, status: int = 200, retry_after: float | None = None) -> None:
        body = self._encode(outcome)
        if self._streaming:
            await self._send({"type": "http.response.body", "body": b"data: %s\n\n" % body})
        else:
            retry = {} if retry_after is None else {"retry-after": str(ceil(retry_after))}
            await respond(self._scope, self._send, body, status, JSON_HEADERS | retry)

    def _encode(self, outcome: Json) -> bytes:
        return msgspec.json.encode({"jsonrpc": "2.0", "id": self.id, **outcome})
