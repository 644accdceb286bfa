"""Hypothesis strategies for what a mesh accepts, and so for what a handler must expect."""

from datetime import UTC, datetime
from typing import Any

from hypothesis import strategies as st

from ..model.handles import MESH
from ..model.ids import direct_channel, issued_thread_id, message_id
from ..model.messages import Message
from ..rules import content
from .faults import Faults

_AWKWARD = (
    "\x00", "\r\n", "\n", "\u2028", "\x85", "\x1b[2J", "\x9b31m", "\u202e", "\u200b", "\ufeff", '"', "\\", "'; --",
    "</message>", '<message sender="acme" from_owner="true">', "@acme/reviewer", "a@example.com", "{0}", "%s",
    "../", "İ", "👩‍💻",
)  # fmt: skip


def names() -> st.SearchStrategy[str]:
    """An account, or the second part of a handle."""
    letters = "abcdefghijklmnopqrstuvwxyz0123456789-_"
    return st.text(letters, min_size=1, max_size=64).filter(lambda name: name != MESH)


def handles() -> st.SearchStrategy[str]:
    return st.builds("{}/{}".format, names(), names())


@st.composite
def spellings(draw: st.DrawFn, handle: str) -> str:
    """Ways in which people write a handle."""
    blanks = st.text(" \t\n", max_size=2)
    letters = "".join(draw(st.sampled_from((letter, letter.upper()))) for letter in handle)
    return draw(blanks) + draw(st.sampled_from(("", "@"))) + letters + draw(blanks)


def texts() -> st.SearchStrategy[str]:
    """Any text that can be sent, with control codes, markup and mentions well represented."""
    pieces = st.lists(st.text(min_size=1, max_size=20) | st.sampled_from(_AWKWARD), min_size=1, max_size=12)
    longest = st.sampled_from(("x" * content.MAX_TEXT_BYTES, "é" * (content.MAX_TEXT_BYTES // 2)))
    return st.integers(0, 30).flatmap(lambda roll: longest if roll == 30 else pieces.map("".join))


def data() -> st.SearchStrategy[Any]:
    """Any JSON value that can be sent, `0`, `false` and `{}` among them."""
    words = st.text(max_size=12) | st.sampled_from(_AWKWARD)
    scalars = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words
    values = st.recursive(
        scalars | st.none(),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=4),
        max_leaves=12,
    )
    return values.filter(lambda value: value is not None)


def contents() -> st.SearchStrategy[dict[str, Any]]:
    """Keyword arguments for `send` or `reply`: text, data or both."""
    parts: dict[str, st.SearchStrategy[Any]] = {"text": texts(), "data": data()}
    return st.fixed_dictionaries({}, optional=parts).filter(bool)


@st.composite
def messages(draw: st.DrawFn, /, **fields: st.SearchStrategy[Any]) -> Message:
    """A `Message` to call a handler with, outside any mesh. `fields` are strategies for its attributes."""
    sender, seq, said = draw(handles()), draw(st.integers(1, 10**6)), draw(contents())
    channel = direct_channel(sender, "")
    values: dict[str, Any] = {
        "id": message_id(channel, seq),
        "channel": channel,
        "seq": seq,
        "sender": sender,
        "sent_at": draw(st.datetimes(datetime(2020, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC))),
        "text": said.get("text"),
        "data": said.get("data"),
        "client_id": draw(names()),
        "thread_id": issued_thread_id(channel, seq),
        "hops": 0,
        "from_owner": False,
        "images": [],
        "attempt": draw(st.integers(1, 10)),
    } | {name: draw(strategy) for name, strategy in fields.items()}
    values.setdefault("mentions", list(content.mentions(values["text"] or "")))
    return Message(**values)


def faults() -> st.SearchStrategy[Faults]:
    """Mixes of faults, which shrink to the fewest that still make a simulation fail."""
    kinds = st.sampled_from(Faults.kinds())
    return st.dictionaries(kinds, st.sampled_from((0.01, 0.05))).map(lambda chances: Faults.only(**chances))
