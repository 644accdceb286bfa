"""What is large: attaching and showing images, and the export."""

from collections import Counter
from collections.abc import AsyncIterator

import msgspec
from quart import Blueprint, Response, request

from meshcore.model.refusals import Refusal

from ..http.asgi import Scope
from .rendering import owner

AT_END = "meshcore.at_end"
"""In a request's scope: an ExitStack that closes once the response has gone, or the browser has."""
MAX_TRANSFERS = 64
"""At once, for one owner: each can hold an image in memory."""
_EXPORT_PIECE_BYTES = 64 * 1024

views = Blueprint("transfers", __name__)

_under_way = Counter[str]()


@views.before_request
async def _count() -> None:
    id = owner().id
    if _under_way[id] >= MAX_TRANSFERS:
        detail = f"{MAX_TRANSFERS} images or exports are under way. Let one finish."
        raise Refusal("rate_limited", detail, retry_after=1)
    _under_way[id] += 1
    scope: Scope = request.scope
    scope[AT_END].callback(_uncount, id)


def _uncount(id: str) -> None:
    _under_way[id] -= 1
    if not _under_way[id]:
        del _under_way[id]


@views.post("/images")
async def upload() -> tuple[dict[str, str], int]:
    return {"id": await owner().upload(await request.body)}, 201


@views.get("/images/<id>")
async def image(id: str) -> Response:
    """Only an upload's first bytes are known to be an image's. A browser must never run the rest."""
    found = await owner().image(id)
    headers = {"content-security-policy": "sandbox; default-src 'none'; frame-ancestors 'none'"}
    return Response(found.content, headers=headers, mimetype=found.media_type)


@views.get("/export")
async def export() -> Response:
    """A failure half way cuts the connection, so the browser reports the download as failed."""
    me = owner()

    async def lines() -> AsyncIterator[bytes]:
        piece = bytearray()
        async for record in me.export():
            piece += msgspec.json.encode(record) + b"\n"
            if len(piece) >= _EXPORT_PIECE_BYTES:
                yield bytes(piece)
                piece.clear()
        yield bytes(piece)

    headers = {"content-disposition": f'attachment; filename="{me.handle}.jsonl"'}
    return Response(lines(), headers=headers, mimetype="application/x-ndjson")
