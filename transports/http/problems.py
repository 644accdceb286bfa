"""The one way to answer with a Refusal: RFC 9457 problem+json, on a connection that stays open."""

import json
from http import HTTPStatus
from math import ceil
from typing import Any

from meshcore.model.refusals import Refusal

from .asgi import Scope, Send

MEDIA_TYPE = "application/problem+json"


def problem(refusal: Refusal, status: int | None = None) -> tuple[bytes, int, dict[str, str]]:
    """Body, status and headers, which a quart view may return as they are."""
    status = status or refusal.status
    fields: dict[str, Any] = {
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": refusal.code,
        "detail": refusal.detail,
    }
    headers = {"content-type": MEDIA_TYPE, "cache-control": "no-store"}
    if refusal.retry_after is not None:
        fields["retry_after"] = refusal.retry_after
        headers["retry-after"] = str(ceil(refusal.retry_after))
    if status == HTTPStatus.UNAUTHORIZED:
        headers["www-authenticate"] = 'Bearer realm="meshcore"'
    return json.dumps(fields).encode(), status, headers


async def send_problem(scope: Scope, send: Send, refusal: Refusal, status: int | None = None) -> None:
    """Refuse a request, or a WebSocket's handshake, from a plain ASGI app."""
    await respond(scope, send, *problem(refusal, status))


async def respond(scope: Scope, send: Send, body: bytes, status: int, headers: dict[str, str]) -> None:
    """Send a whole response from a plain ASGI app."""
    response = "websocket.http.response" if scope["type"] == "websocket" else "http.response"
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    encoded.append((b"content-length", b"%d" % len(body)))
    await send({"type": f"{response}.start", "status": status, "headers": encoded})
    await send({"type": f"{response}.body", "body": body})
