"""Template filters. Whatever returns markup escapes its input first, and only then adds tags of its own."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any
from zlib import crc32

import msgspec
from markupsafe import Markup, escape

from meshcore.client.quoting import printable
from meshcore.model.messages import Message
from meshcore.rules.content import find_mentions

_HUES = 8
_BETWEEN_BREAKS = re.compile(r"[^\n\t]+")
_ESCAPED_KEY = re.compile(r"^( *+)(&#34;(?:\\.|[^\\\n])*?&#34;):", re.MULTILINE)
_BACKTICKED = re.compile(r"`([^`]+)`")
_GUARDS = {
    "turn_limit": "it reached its limit of turns",
    "deadline": "its time ran out",
    "budget_exhausted": "it ran out of budget",
    "echo": "the two sides were echoing each other",
    "loop_detected": "messages were causing one another in a loop",
    "closed": "a member closed it",
}


def visible(text: str) -> str:
    """An owner must see all that a model will read, so invisible characters are written as escapes."""
    if text.isprintable():
        return text
    return _BETWEEN_BREAKS.sub(lambda run: printable(run[0]), text.replace("\r\n", "\n"))


def with_mentions(text: str) -> Markup:
    parts, at = [], 0
    for start, end, handle in find_mentions(text):
        link = f'<a class="mention" href="/me/who/{escape(handle.lower())}">{escape(text[start:end])}</a>'
        parts += [escape(visible(text[at:start])), link]
        at = end
    return Markup("".join([*parts, escape(visible(text[at:]))]))


def as_json(value: Any) -> Markup:
    """Indented, unless deep nesting would make that many times the size."""
    compact = msgspec.json.encode(value)
    indented = msgspec.json.format(compact, indent=2)
    if len(compact) <= 60 or len(indented) > 1_000 + 5 * len(compact):
        indented = msgspec.json.format(compact, indent=0)
    escaped = str(escape(visible(indented.decode())))
    return Markup(_ESCAPED_KEY.sub(lambda key: f"{key[1]}<b>{key[2]}</b>:", escaped))


def with_code(sentence: str) -> Markup:
    """The mesh's own sentences put names in backticks."""
    return Markup(_BACKTICKED.sub(r"<code>\1</code>", str(escape(sentence))))


def gist(message: Message) -> str:
    """A message in one line."""
    words = " ".join((message.text or "")[:400].split())
    if not words and message.data is not None:
        words = f"{message.type or ''} {msgspec.json.encode(message.data).decode()[:200]}".strip()
    return visible(words[:140]) + "…" * (len(words) > 140) or ("An image" if message.images else "")


def when(moment: datetime) -> Markup:
    """The page's script turns this into the reader's own time."""
    stamp = moment.isoformat(timespec="seconds")
    return Markup(f'<time datetime="{stamp}">{stamp[:10]} {stamp[11:16]} UTC</time>')


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "none"
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{round(seconds * 1000, 1):g} ms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def why_closed(reason: str) -> str:
    return _GUARDS.get(reason) or f"a member wrote “{visible(reason)}”"


@lru_cache(maxsize=4_096)
def avatar(handle: str) -> Markup:
    letter = "#" if handle.startswith("#") else handle.rpartition("/")[2][:1]
    hue = crc32(handle.encode()) % _HUES
    return Markup('<span class="avatar hue-{}" aria-hidden="true">{}</span>').format(hue, letter)


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each
    for each in (
        visible,
        with_mentions,
        as_json,
        with_code,
        gist,
        when,
        duration,
        counted,
        why_closed,
        avatar,
    )
}
