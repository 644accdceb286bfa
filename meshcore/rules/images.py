"""What counts as an image."""

import re

from ..model.refusals import Refusal, too_large

MAX_IMAGE_BYTES = 10 * 2**20
UNUSED_IMAGE_SECONDS = 24 * 3600
"""How long an upload that no message carries is kept."""

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def media_type(content: object) -> str:
    """Judged by content: a name or a header proves nothing."""
    if isinstance(content, bytes):
        if len(content) > MAX_IMAGE_BYTES:
            raise too_large("image", "10 MiB", "Scale it down")
        for name, signature in _SIGNATURES.items():
            if signature.match(content):
                return name
    raise Refusal("invalid_request", "`image` must be the bytes of a PNG, JPEG, GIF or WebP file.")


def image_not_found() -> Refusal:
    return Refusal("image_not_found", "You have no such image. Upload it, and use the id that comes back.")
