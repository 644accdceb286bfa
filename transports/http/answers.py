"""Running a route's command, and shaping its result as a response."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import attrs
import msgspec
import trio

from meshcore.client.errors import unwrapped
from meshcore.client.owner import participant_on
from meshcore.model.actions import Upload
from meshcore.model.commands import Ask, Send
from meshcore.model.convert import converter, structure
from meshcore.model.handles import account_of
from meshcore.model.management import Configure
from meshcore.model.queries import MAX_PAGE, Export, GetImage
from meshcore.model.refusals import invalid
from meshcore.model.views import Page

from ..inprocess.links import NodeLink
from .arguments import add_send_headers, arguments
from .asgi import Scope
from .bulk import JSON_LINES, Transfers, json_lines
from .listener import stopping
from .routes import MAX_WAIT_SECONDS, Route

JSON = "application/json"
MAX_TRANSFERS = 32
"""Uploads, downloads and exports at once, for one participant: each can hold an image in memory."""

Response = tuple[Any, int, dict[str, str]]
"""The body, whole or in pieces, the status and the headers."""

_PRIVATE = {"cache-control": "no-store"}
_JSON_HEADERS = _PRIVATE | {"content-type": JSON}
# Only the first bytes of an upload are known to be an image's. A browser must never run the rest.
_INERT = _PRIVATE | {
    "x-content-type-options": "nosniff",
    "content-security-policy": "default-src 'none'; sandbox",
    "content-disposition": "attachment",
}
_encode = msgspec.json.Encoder().encode


@attrs.define
class Exchange:
    """One request from a caller who has signed in."""

    route: Route
    link: NodeLink
    scope: Scope
    path: dict[str, str]
    body: Callable[[], Awaitable[bytes]]

    async def fields(self) -> dict[str, Any]:
        body = await self.body() if self.route.has_body else b""
        return arguments(self.route, self.path, self.scope["query_string"], body)


Answer = Callable[[Exchange], Awaitable[Response]]


class Answers:
    def __init__(self) -> None:
        self._transfers = Transfers()

    def to(self, route: Route) -> Answer:
        special: dict[type, Answer] = {
            Send: _send,
            Ask: _ask,
            Configure: _configure,
            Upload: partial(self._transfer, _upload),
            GetImage: partial(self._transfer, _download),
            Export: partial(self._transfer, _export),
        }
        return special.get(route.command, _plain)

    async def _transfer(self, answer: Answer, exchange: Exchange) -> Response:
        self._transfers.begin(exchange.link.caller.id, exchange.scope, MAX_TRANSFERS)
        return await answer(exchange)


def _json(value: Any, status: int = 200) -> Response:
    return _encode(converter.unstructure(value)), status, _JSON_HEADERS


async def _plain(exchange: Exchange) -> Response:
    return await _run(exchange, await exchange.fields())


async def _run(exchange: Exchange, given: dict[str, Any]) -> Response:
    route, link = exchange.route, exchange.link
    command = structure(given, route.command)
    result = await (_long_poll(exchange, command) if given.get("wait") else link.call(command))
    if isinstance(result, Page):
        page = await _filled(result, link, command)
        result = {route.listed_as: page.items, "cursor": page.cursor}
    elif isinstance(result, list):
        result = {"messages": result}
    return _json({} if route.result is type(None) else result, route.status)


async def _long_poll(exchange: Exchange, command: Any) -> Any:
    """When the server begins to stop, it answers with what there is."""

    async def end_at_stop() -> None:
        await stopping(exchange.scope).wait()
        nursery.cancel_scope.cancel()

    with unwrapped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(end_at_stop)
            result = await exchange.link.call(attrs.evolve(command, wait=min(command.wait, MAX_WAIT_SECONDS)))
            nursery.cancel_scope.cancel()
            return result
    return await exchange.link.call(attrs.evolve(command, wait=0))


async def _filled(page: Page[Any], link: NodeLink, query: Any) -> Page[Any]:
    """The mesh looks at a bounded number of rows at a time, so a search's first pages may be empty."""
    while page.cursor is not None and len(page.items) < MAX_PAGE:
        more = await link.call(attrs.evolve(query, cursor=page.cursor))
        page = Page(page.items + more.items, more.cursor)
    return page


async def _send(exchange: Exchange) -> Response:
    given = await exchange.fields()
    add_send_headers(given, exchange.scope)
    receipt = await exchange.link.call(Send(**given))
    return _json(receipt, 200 if receipt.duplicate else 201)


async def _ask(exchange: Exchange) -> Response:
    given = await exchange.fields()
    add_send_headers(given, exchange.scope)
    if "deadline" in given:
        given.setdefault("timeout", MAX_WAIT_SECONDS)
    timeout = given.get("timeout", 0)
    if type(timeout) not in (int, float) or not 0 <= timeout <= MAX_WAIT_SECONDS:
        raise invalid(
            "timeout",
            f"must be 0 to {MAX_WAIT_SECONDS} seconds. To wait longer, send with a `correlation_id`, and"
            " poll /v1/messages/{id}/ending",
        )
    return _json(await (await participant_on(exchange.link)).ask(**given))


async def _configure(exchange: Exchange) -> Response:
    given = await exchange.fields()
    if "handle" not in given:
        given["handle"] = account_of((await participant_on(exchange.link)).handle)
    return await _run(exchange, given)


async def _upload(exchange: Exchange) -> Response:
    image = await exchange.link.call(Upload(await exchange.body()))
    return _json({"id": image.id, "media_type": image.media_type, "size": image.size}, 201)


async def _download(exchange: Exchange) -> Response:
    image = await exchange.link.call(GetImage(**await exchange.fields()))
    return image.content, 200, _INERT | {"content-type": image.media_type}


async def _export(exchange: Exchange) -> Response:
    """A failure half way cuts the connection, so that a partial export cannot pass for a whole one."""
    await exchange.fields()
    records = (await participant_on(exchange.link)).export()
    return json_lines(records), 200, _PRIVATE | {"content-type": JSON_LINES}
