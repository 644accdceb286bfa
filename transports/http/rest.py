"""The REST API as a quart app: the route table, and the server's own three paths."""

import logging
from collections.abc import Awaitable, Callable
from functools import cache

import msgspec
from quart import Response
from quart.globals import request_ctx
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from meshcore.actors.node import Node
from meshcore.model.management import Webhooks
from meshcore.model.refusals import Refusal

from . import openapi
from .answers import JSON, Answers, Exchange
from .asgi import App, Receive, Scope, Send
from .auth import Gate
from .hosting import quart_app
from .observing import METRICS_TYPE, Observer
from .problems import problem, send_problem
from .routes import ROUTES, Route

log = logging.getLogger("meshcore.http")

View = Callable[..., Awaitable[Response]]


def rest_app(node: Node, observer: Observer) -> App:
    app, gate, answers = quart_app(__name__), Gate(node), Answers()
    app.url_map.merge_slashes = app.url_map.strict_slashes = False
    app.register_error_handler(Exception, _explain)

    def add(method: str, path: str, view: View) -> None:
        async def labelled(**parameters: str) -> Response:
            request_ctx.request.scope["meshcore.route"] = path  # type: ignore[typeddict-unknown-key]
            return await view(**parameters)

        rule = path.replace("{", "<").replace("}", ">")
        app.add_url_rule(
            rule, f"{method} {path}", labelled, methods=[method], provide_automatic_options=False
        )

    def signed_in(route: Route) -> View:
        answer = answers.to(route)

        async def view(**path: str) -> Response:
            request = request_ctx.request
            return await answer(Exchange(route, await gate.sign_in(request.scope), request, path))

        return view

    async def health() -> Response:
        if node.trouble is not None:  # Its own words name files and hosts, and anybody may ask.
            raise Refusal("store_unavailable", "The store is failing. The log says why.", retry_after=1)
        return Response(b'{"status":"ok"}', content_type=JSON)

    async def metrics() -> Response:
        link = await gate.sign_in(request_ctx.request.scope)
        webhooks = await link.call(Webhooks())  # Refused to all but the operator.
        return Response(observer.metrics(webhooks=len(webhooks)), content_type=METRICS_TYPE)

    async def document() -> Response:
        return Response(_document(), content_type=JSON)

    for route in ROUTES:
        add(route.method, route.path, signed_in(route))
    add("GET", "/healthz", health)
    add("GET", "/metrics", metrics)
    add("GET", "/openapi.json", document)

    async def rest(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            refusal = Refusal("invalid_request", "The only WebSocket here is /v1/stream.")
            return await send_problem(scope, send, refusal, 404)
        if scope["type"] == "http":
            # Routed undecoded, since a group's or a thread's name may hold an escaped slash.
            scope["path"] = scope["raw_path"].decode("latin-1")
        return await app(scope, receive, send)

    return rest


@cache
def _document() -> bytes:
    return msgspec.json.encode(openapi.document())


async def _explain(error: Exception) -> Response:
    if isinstance(error, Refusal):
        return Response(*problem(error))
    if isinstance(error, MethodNotAllowed):
        allowed = ", ".join(sorted(error.valid_methods or ()))
        body, status, headers = problem(Refusal("invalid_request", f"This path takes {allowed}."), 405)
        return Response(body, status, headers | {"allow": allowed})
    if isinstance(error, HTTPException):
        refusal = Refusal("invalid_request", "There is no such route. /openapi.json lists them all.")
        return Response(*problem(refusal, error.code))
    log.error("A request failed", exc_info=error)
    return Response(*problem(Refusal("store_unavailable", "The server failed. Its log says why."), 500))
