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
    pieces = st.lists(
        st.text(_characters(), min_size=1, max_size=20) | st.sampled_from(_AWKWARD), min_size=1, max_size=12
    )
    longest = st.sampled_from(("x" * content.MAX_TEXT_BYTES, "é" * (content.MAX_TEXT_BYTES // 2)))
    return st.builds(
        lambda roll, parts, long: long if roll == 30 else "".join(parts), st.integers(0, 30), pieces, longest
    )


def data() -> st.SearchStrategy[Any]:
    """Any JSON value that can be sent, `0`, `false` and `{}` among them."""
    words = st.text(_characters(), max_size=12) | st.sampled_from(_AWKWARD)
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


def messages(**fields: st.SearchStrategy[Any]) -> st.SearchStrategy[Message]:
    """A `Message` to call a handler with, outside any mesh. `fields` are strategies for its attributes."""
    usual: dict[str, st.SearchStrategy[Any]] = {
        "sender": handles(),
        "seq": st.integers(1, 10**6),
        "sent_at": st.datetimes(datetime(2020, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
        "client_id": names(),
        "attempt": st.integers(1, 10),
    }
    return st.builds(_message, contents(), st.fixed_dictionaries(usual | fields))


def faults() -> st.SearchStrategy[Faults]:
    """Mixes of faults, which shrink to the fewest that still make a simulation fail."""
    kinds = st.sampled_from(Faults.kinds())
    return st.dictionaries(kinds, st.sampled_from((0.01, 0.05))).map(lambda chances: Faults.only(**chances))


def _message(said: dict[str, Any], chosen: dict[str, Any]) -> Message:
    values: dict[str, Any] = {
        "text": None,
        "data": None,
        "hops": 0,
        "from_owner": False,
        "images": [],
        **said,
        **chosen,
    }
    channel = values.setdefault("channel", direct_channel(values["sender"], ""))
    values.setdefault("id", message_id(channel, values["seq"]))
    values.setdefault("thread_id", issued_thread_id(channel, values["seq"]))
    values.setdefault("mentions", list(content.mentions(values["text"] or "")))
    return Message(**values)


def _characters() -> st.SearchStrategy[str]:
    characters = st.characters(exclude_categories=["Cs"])
    characters.validate()  # Its Unicode tables take seconds to build, which a first draw would be blamed for.
    return characters
