"""Each agent's A2A endpoint and card, under /a2a/{account}/{name}."""

import re
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
import trio

from meshcore.actors.node import Node
from meshcore.client.errors import unwrapped
from meshcore.model.handles import parse_handle
from meshcore.model.queries import LookUp
from meshcore.model.refusals import Refusal

from ..http.asgi import App, Receive, Scope, Send
from ..http.auth import Gate
from ..http.problems import problem, respond, send_problem
from . import rpc
from .cards import card
from .methods import Endpoint

_PATH = re.compile(r"/a2a/(?P<handle>[^/]+/[^/]+)(?:(?P<card>/\.well-known/agent-card\.json)|/)?")


async def mount(node: Node, *, task_status: trio.TaskStatus[App]) -> None:
    task_status.started(partial(_serve, Gate(node)))
    await trio.sleep_forever()


async def _serve(gate: Gate, scope: Scope, receive: Receive, send: Send) -> None:
    path = _PATH.fullmatch(scope["path"])
    if path is None or scope["type"] != "http":
        refusal = Refusal("invalid_request", "An agent's A2A endpoint is /a2a/ACCOUNT/NAME, over plain HTTP.")
        return await send_problem(scope, send, refusal, 404)
    method = "GET" if path["card"] else "POST"
    if scope["method"] != method:
        body, status, headers = problem(Refusal("invalid_request", f"This path takes {method}."), 405)
        return await respond(scope, send, body, status, headers | {"allow": method})
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    site = _site(scope, headers)
    try:
        link, handle = await gate.sign_in(scope), parse_handle(path["handle"], "handle")
        if path["card"]:
            shown = card(await link.call(LookUp(handle)), site)
            return await respond(scope, send, msgspec.json.encode(shown), 200, rpc.JSON_HEADERS)
    except Refusal as refusal:
        return await send_problem(scope, send, refusal)
    request = await _body(receive)
    if request is not None:
        endpoint = Endpoint(link, handle, site, headers.get("traceparent"))
        answer = partial(rpc.answer, endpoint, request, headers.get("a2a-version"), scope, send)
        await _while_connected(receive, answer)
    return None


def _site(scope: Scope, headers: dict[str, str]) -> str:
    """The server as the caller addressed it. Behind a TLS proxy, a card must not send tokens to plain HTTP."""
    forwarded = headers.get("x-forwarded-proto", "").partition(",")[0].strip().lower()
    return f"{'https' if forwarded == 'https' else scope['scheme']}://{headers.get('host', 'localhost')}"


async def _body(receive: Receive) -> bytes | None:
    """None if the caller leaves first. The host limits its size and its time."""
    pieces = []
    while (event := await receive())["type"] == "http.request":
        pieces.append(event["body"])
        if not event["more_body"]:
            return b"".join(pieces)
    return None


async def _while_connected(receive: Receive, work: Callable[[], Awaitable[None]]) -> None:
    """A caller that leaves ends its wait, but not its task."""

    async def watch() -> None:
        await receive()
        nursery.cancel_scope.cancel()

    with unwrapped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            await work()
            nursery.cancel_scope.cancel()
