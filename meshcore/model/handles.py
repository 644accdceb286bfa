"""Addresses: `acme` (an account or a global name) and `acme/reviewer`."""

import re
from functools import lru_cache

from .refusals import invalid

MESH = "mesh"
"""The sender of notices. It is its own handle, id and account."""

PART = r"[a-zA-Z0-9_-]{1,64}+"
_HANDLE = re.compile(rf"\s*+@?({PART}(?:/{PART})?)\s*+")
_LONGEST_SPELLING = 256


def parse_handle(spelling: object, field: str = "handle") -> str:
    """The handle meant, whatever its letter case, surrounding blanks or leading `@`."""
    if isinstance(spelling, str) and len(spelling) <= _LONGEST_SPELLING and (handle := _clean(spelling)):
        return handle
    raise invalid(field, "must be like `acme` or `acme/reviewer`: each part is 1 to 64 of a-z, 0-9, - and _")


def parse_name(spelling: object, field: str) -> str:
    """An account or a global name: a handle of one part."""
    name = parse_handle(spelling, field)
    if "/" in name:
        raise invalid(field, "must be a single name, with no `/`")
    return name


def account_of(handle: str) -> str:
    return handle.partition("/")[0]


@lru_cache(maxsize=16_384)
def _clean(spelling: str) -> str | None:
    match = _HANDLE.fullmatch(spelling)
    return match[1].lower() if match else None
