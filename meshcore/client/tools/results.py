"""A tool's result, in two forms. Some clients show a model only one, so each is complete."""

from collections.abc import Iterable
from typing import Any, TypeVar

import attrs

from ...model.convert import converter
from ...model.messages import Message
from ...model.refusals import Refusal
from ..quoting import frame, quote
from . import wording

T = TypeVar("T")

BUDGET_BYTES = 32_000
"""For the messages or entries in one result. The first is given whatever its size."""

_UNSHOWN = ("client_id", "hops", "traceparent", "status")
_SHOWN_IF_UNSET = ("text", "data")


@attrs.define
class Result:
    facts: dict[str, Any] = attrs.field(factory=dict)
    notes: list[str] = attrs.field(factory=list)
    """Advice in our own words. Nobody else's belong here."""
    messages: list[Message] | None = None
    notices: list[Message] = attrs.field(factory=list)
    is_error: bool = False

    @classmethod
    def refused(cls, refusal: Refusal) -> "Result":
        notes = [wording.ADVICE[refusal.code]] if refusal.code in wording.ADVICE else []
        return cls(refusal.to_json(), notes, is_error=True)

    @property
    def text(self) -> str:
        """A line of JSON with the facts, then the notes, then each message in its frame."""
        lines = [quote(self.facts), *self.notes, *map(frame, self.messages or ())]
        if self.notices:
            lines += ["Notices:", *map(frame, self.notices)]
        return "\n".join(lines)

    @property
    def structured(self) -> dict[str, Any]:
        form = dict(self.facts)
        if self.notes:
            form["notes"] = self.notes
        if self.messages is not None:
            form["messages"] = [_fields_of(message) for message in self.messages]
        if self.notices:
            form["notices"] = [_fields_of(notice) for notice in self.notices]
        return form


def _fields_of(message: Message) -> dict[str, Any]:
    return {
        name: value
        for name, value in converter.unstructure(message).items()
        if name not in _UNSHOWN and (value is not None or name in _SHOWN_IF_UNSET)
    }


def within_budget(items: Iterable[T]) -> list[T]:
    """The first messages or entries that fit. They are measured as shown, since escapes make text longer."""
    kept: list[T] = []
    left = BUDGET_BYTES
    for item in items:
        left -= len(quote(_fields_of(item) if isinstance(item, Message) else item).encode())
        if left < 0 and kept:
            break
        kept.append(item)
    return kept


def notes_on(messages: list[Message]) -> list[str]:
    """What goes with any messages that are shown."""
    notes = [wording.OTHERS_CONTENT] if messages else []
    return [*notes, wording.IMAGES] if any(message.images for message in messages) else notes
