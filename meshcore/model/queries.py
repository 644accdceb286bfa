"""Commands that only look. They acknowledge nothing and tell nobody.

`of` names one of an owner's agents or sessions; unset, it means the caller.
"""

from typing import TypeVar

import attrs

from . import fields, views
from .commands import Command, Turn
from .messages import Message
from .views import Page

R = TypeVar("R")
MAX_PAGE = 200


def _position(value: object, field: str) -> int | str:
    """A `seq`, its digits, or a message's id."""
    if not isinstance(value, str):
        return fields.check_whole(value, field, 0, 2**53)
    return (
        int(value) if value.strip().isdecimal() and len(value) < 16 else fields.check_text(value, field, 256)
    )


class Query(Command[R]):
    __slots__ = ()
    turn = Turn.SPARINGLY


@attrs.define
class WhoAmI(Command[views.Participant | None]):
    """The caller; None for the operator."""


@attrs.define
class AwaitRevocation(Command[None]):
    """Waits until the caller's token ends, then is refused as `unauthorized`."""


@attrs.define
class GetMessage(Command[Message]):
    """A message, with its `status`."""

    id: str = fields.text()


@attrs.define
class History(Query[list[Message]]):
    """The `last` messages before `before`, or the first that many after `after`. Oldest first."""

    channel: str = fields.text()
    last: int = fields.whole(50, least=1, most=MAX_PAGE)
    before: int | str | None = fields.checked(_position, None)
    after: int | str | None = fields.checked(_position, None)
    wait: float = fields.seconds()
    """With `after`: how long to wait for a first message."""


@attrs.define
class Peek(Query[list[Message]]):
    """Unacknowledged mail, or notices, without leasing any."""

    of: str | None = fields.handle(None)
    notices: bool = fields.flag()
    limit: int = fields.whole(MAX_PAGE, least=1, most=1_000)


@attrs.define
class Conversations(Query[Page[views.Conversation]]):
    of: str | None = fields.handle(None)
    cursor: str | None = fields.text(None)


@attrs.define
class GetConversation(Query[views.Conversation]):
    channel: str = fields.text()


@attrs.define
class Directory(Query[Page[views.Listing]]):
    """Participants that the caller may reach, and whose entry has every word of `query`."""

    query: str | None = fields.text(None)
    cursor: str | None = fields.text(None)


@attrs.define
class LookUp(Command[views.Listing]):
    """The directory's entry for one address."""

    handle: str = fields.handle()


@attrs.define
class Groups(Query[Page[views.Group]]):
    """Group channels that the caller may join."""

    query: str | None = fields.text(None)
    cursor: str | None = fields.text(None)


@attrs.define
class DeadLetters(Query[Page[views.Letter]]):
    """The caller's dead letters; for an owner with no `of`, the whole account's."""

    of: str | None = fields.handle(None)
    cursor: str | None = fields.text(None)


@attrs.define
class Held(Query[Page[views.Letter]]):
    """Messages that wait for the owner's decision. `wait` waits for a first one that is not in `known`."""

    cursor: str | None = fields.text(None)
    wait: float = fields.seconds()
    known: list[str] = fields.id_list(())


@attrs.define
class GetThread(Command[views.ThreadState]):
    """`channel` is needed only for a thread whose name a sender chose."""

    thread_id: str = fields.text()
    channel: str | None = fields.text(None)


@attrs.define
class Transcript(Query[Page[views.Letter]]):
    """A thread, or a whole conversation, with every attempt and outcome."""

    thread_id: str | None = fields.text(None)
    channel: str | None = fields.text(None)
    cursor: str | None = fields.text(None)


@attrs.define
class Stats(Query[Page[views.PeerFigures]]):
    of: str | None = fields.handle(None)
    cursor: str | None = fields.text(None)


@attrs.define
class Export(Query[views.ExportPage]):
    """The caller's conversations, left ones too; for an owner, the whole account's."""

    cursor: str | None = fields.text(None)
    max_bytes: int = fields.whole(2**20, least=1, most=2**20)


@attrs.define
class GetImage(Query[views.Image]):
    id: str = fields.text()
