"""What listings and look-ups return."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Generic, TypeVar

import attrs

from .messages import Message
from .records import Purpose
from .settings import Kind, Settings

T = TypeVar("T")


@attrs.frozen
class Page(Generic[T]):
    """Part of a listing. While `cursor` is set there may be more, even after an empty page."""

    items: list[T]
    cursor: str | None = None


@attrs.frozen
class Participant:
    """A participant as it, its owner or the operator sees it."""

    id: str
    handle: str
    kind: Kind
    created_at: datetime
    settings: Settings
    connected: bool
    backlog: int
    webhook_secret: str | None = attrs.field(default=None, repr=False)


@attrs.frozen
class Listing:
    """A participant as the directory shows it."""

    handle: str
    kind: Kind
    name: str | None
    description: str | None
    accepts: dict[str, list[int]] | None
    """The versions of each type that the caller may send; unset if it takes anything."""
    connected: bool


@attrs.frozen
class Conversation:
    channel: str
    kind: str
    """`direct` or `group`."""
    members: list[str]
    left: list[str]
    last_seq: int
    last_at: datetime
    unread: int
    peer: str | None = None
    """The other member of a direct conversation."""
    name: str | None = None
    description: str | None = None
    open: bool = False

    @property
    def id(self) -> str:
        return self.channel


@attrs.frozen
class Group:
    """A group channel as someone outside it sees it."""

    channel: str
    name: str
    description: str | None
    open: bool


@attrs.frozen
class Token:
    id: str
    handle: str | None
    """Unset for the operator."""
    purpose: Purpose
    created_at: datetime
    expires_at: datetime | None
    label: str | None
    token: str | None = attrs.field(default=None, repr=False)
    """The secret. It is shown once, when it is issued."""


@attrs.frozen
class Attempt:
    reader: str
    started_at: datetime
    ended_at: datetime | None
    outcome: str | None
    """`acknowledged`, `failed`, `rejected`, `died`, `lapsed`, `released` or a refusal's code."""
    error: str | None
    """Shown to the recipient's side only."""


@attrs.frozen
class Decision:
    approved: bool
    decided_at: datetime
    reason: str | None


@attrs.frozen
class Letter:
    """A message, with everything that happened to it at one recipient."""

    message: Message
    recipient: str | None
    """Unset in a group's transcript."""
    attempts: list[Attempt]
    decision: Decision | None = None

    def __getattr__(self, name: str) -> Any:
        """The message's fields are the letter's too."""
        if name not in attrs.fields_dict(Message):
            raise AttributeError(name)
        return getattr(self.message, name)

    @property
    def error(self) -> str | None:
        return self.attempts[-1].error if self.attempts else None


@attrs.frozen
class ThreadState:
    thread_id: str
    channel: str
    turns: int
    cost: Decimal
    max_turns: int | None
    max_cost: Decimal | None
    closes_at: datetime | None
    closed: str | None
    """Why it is closed: `turn_limit`, `deadline`, `budget_exhausted`, `echo`, or a member's own words."""


@attrs.frozen
class PeerFigures:
    peer: str
    answers: int
    latency_p50_seconds: float | None
    latency_p95_seconds: float | None
    latencies: list[tuple[float, int]]
    """A histogram: seconds, and how many answers took about that long."""
    timeouts: int
    dead_letters: int
    guard_trips: int
    close_reasons: dict[str, int]


@attrs.frozen
class Image:
    id: str
    media_type: str
    size: int
    content: bytes = attrs.field(default=b"", repr=False)


@attrs.frozen
class ExportPage:
    conversation: Conversation | None
    """Set on the first page of each conversation."""
    messages: list[Message]
    cursor: str | None


@attrs.frozen
class Caller:
    """Who a command acts as. Transports get one from `SignIn`, and never from a request's body."""

    id: str
    token_hash: str | None = None
    """Checked again on every command, so that revoking takes effect at once."""


OPERATOR = Caller("operator")
NOBODY = Caller("nobody")
