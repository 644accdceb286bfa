"""Commands that treat the caller's own requests as tasks: follow one, cancel one, list them.

`peer` is the request's recipient. Where it is optional, a request to anybody else is not found.
"""

from datetime import datetime
from typing import Literal, TypeAlias, get_args

import attrs

from . import fields
from .commands import Command
from .messages import Ending, Message
from .queries import Query

Stage: TypeAlias = Literal[
    "waiting", "working", "asking", "answered", "bounced", "denied", "cancelled", "failed"
]
"""The first three are open. While it is `asking`, the recipient waits for the answer to a question."""


@attrs.frozen
class Progress:
    request: Message
    stage: Stage
    changed_at: datetime
    notes: list[Message]
    """Progress notes, the recipient's questions and the answers to those."""
    seen: int
    """The `after` to go on from."""
    more: bool
    """Whether further notes are ready."""
    ending: Ending | None


@attrs.frozen
class RequestSummary:
    id: str
    stage: Stage
    changed_at: datetime


@attrs.frozen
class Stretch:
    """The requests in a stretch of a conversation."""

    requests: list[RequestSummary]
    before: int
    """The `before` that gives this stretch again, whatever has been sent since."""
    earlier: int | None
    """The `before` of the stretch ahead of it, if there may be one."""


@attrs.define
class FollowRequest(Command[Progress]):
    """A request and its notes past `after`. It waits for a note, an ending, or a stage other than `known`."""

    id: str = fields.text()
    peer: str | None = fields.handle(None)
    after: int = fields.whole(0)
    known: str | None = fields.choice(*get_args(Stage), default=None)
    wait: float = fields.seconds()
    collect: bool = fields.flag()
    """Acknowledge the notes and the ending that it returns, unless a reader holds them."""


@attrs.define
class CancelRequest(Command[None]):
    """End a request if it is open. One that has ended stays as it is."""

    id: str = fields.text()
    peer: str | None = fields.handle(None)


@attrs.define
class ListRequests(Query[Stretch]):
    """The requests in the last page of messages before `before`. An answered one stands where its answer does."""

    peer: str = fields.handle()
    thread_id: str | None = fields.text(None, longest=128)
    before: int | None = fields.whole(None)
