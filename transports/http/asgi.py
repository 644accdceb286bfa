"""The ASGI vocabulary of this package: its types, its refusals, and several apps on one port."""

import json
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any

from attrs import frozen

# Loose on purpose: quart, hypercorn and Starlette each spell these types in their own way.
Scope = Any
Message = Any
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


@frozen
class Problem:
    """An RFC 9457 refusal that ends its connection. It is also an ASGI app that sends itself."""

    status: int
    code: str
    detail: str
    retry_after: int | None = None

    def render(self) -> tuple[list[tuple[bytes, bytes]], bytes]:
        """The response's headers and body."""
        title = HTTPStatus(self.status).phrase
        fields = {"title": title, "status": self.status, "code": self.code, "detail": self.detail}
        body = json.dumps(fields).encode()
        headers = [
            (b"content-type", b"application/problem+json"),
            (b"content-length", b"%d" % len(body)),
            (b"connection", b"close"),
        ]
        if self.retry_after is not None:
            headers.append((b"retry-after", b"%d" % self.retry_after))
        return headers, body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = "websocket.http.response" if scope["type"] == "websocket" else "http.response"
        headers, body = self.render()
        await send({"type": f"{response}.start", "status": self.status, "headers": headers})
        await send({"type": f"{response}.body", "body": body})


def mount(default: App, apps: Mapping[str, App]) -> App:
    """Give each path in `apps`, and all below it, to its app, unchanged. Only `default` sees the lifespan."""

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        for prefix, app in apps.items():
            if path == prefix or path.startswith(prefix + "/"):
                return await app(scope, receive, send)
        return await default(scope, receive, send)

    return dispatch
