"""What is large: attaching and showing images, and the export."""

from quart import Blueprint, Response, request

from ..http.bulk import JSON_LINES, Transfers, json_lines
from .rendering import owner

MAX_TRANSFERS = 64
"""At once, for one owner: each can hold an image in memory."""

views = Blueprint("transfers", __name__)

_under_way = Transfers()


@views.before_request
async def _count() -> None:
    _under_way.begin(owner().id, request.scope, MAX_TRANSFERS)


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
    headers = {"content-disposition": f'attachment; filename="{me.handle}.jsonl"'}
    return Response(json_lines(me.export()), headers=headers, mimetype=JSON_LINES)
