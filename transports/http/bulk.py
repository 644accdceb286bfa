"""Images and exports, which REST and the page both bound and stream."""

from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from meshcore.model.refusals import Refusal

from .asgi import Scope

JSON_LINES = "application/x-ndjson"
AT_END_KEY = "meshcore.at_end"
"""In a request's scope: an ExitStack that closes when the response has gone, or the peer has."""
_PIECE_BYTES = 64 * 1024


class Transfers(Counter[str]):
    """How many each caller has under way. Each can hold an image in memory."""

    def begin(self, caller: str, scope: Scope, most: int) -> None:
        """Count one until its request ends, or refuse it."""
        if self[caller] >= most:
            detail = f"You have {most} images or exports under way, which is the limit. Let one finish."
            raise Refusal("rate_limited", detail, retry_after=1)
        self[caller] += 1
        scope[AT_END_KEY].callback(self._end, caller)

    def _end(self, caller: str) -> None:
        self[caller] -= 1
        if not self[caller]:
            del self[caller]


async def json_lines(records: AsyncIterator[dict[str, Any]]) -> AsyncIterator[bytes]:
    piece = bytearray()
    async for record in records:
        piece += msgspec.json.encode(record) + b"\n"
        if len(piece) >= _PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)
