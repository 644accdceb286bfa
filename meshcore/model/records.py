"""What the mesh stores. Times are seconds since the epoch.

These are msgspec structs, not attrs classes, because every send builds and encodes several of them.
Each is stored as a JSON array, so the order of fields is part of the stored format: only ever append.
"""

from decimal import Decimal
from typing import Any, Literal, TypeAlias

import msgspec

from .settings import Kind

Status: TypeAlias = Literal["held", "waiting", "delivered", "acknowledged", "dead", "denied", "expired"]
LeaseMode: TypeAlias = Literal["read", "serve", "alone", "ask"]
Purpose: TypeAlias = Literal["api", "sign_in", "page"]


class Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class Identity(Record):
    """A participant. It outlives removal, so that history keeps its authors."""

    id: str
    handle: str
    account: str
    kind: Kind
    created_at: float
    settings: dict[str, Any]
    webhook_secret: str | None = None
    removed: bool = False


class Grant(Record):
    """A token, filed under its hash."""

    participant: str
    handle: str | None
    purpose: Purpose
    created_at: float
    expires_at: float | None = None
    label: str | None = None


class Rate(Record):
    minute: int = 0
    used: int = 0
    per_minute: int | None = None
    """The operator's own figure for this sender; 0 lifts the limit."""


class Channel(Record):
    id: str
    kind: Literal["direct", "group", "notices"]
    last_seq: int
    last_at: float
    pair: tuple[str, ...] = ()
    """The ids of a direct conversation's members."""
    absent: tuple[str, ...] = ()
    """Those of the pair who have left. Before the first message, both."""
    name: str | None = None
    open: bool = False
    creator: str | None = None
    description: str | None = None


class Member(Record):
    """A participant's place in a group channel."""

    handle: str
    left_at_seq: int | None = None
    last_post_seq: int = 0
    last_post_hops: int = 0
    backlog_hops: int = 0
    """The count of the reply with which it began on the posts that it is behind with; 0 if there is none."""


class Envelope(Record):
    """A message, filed under its conversation and `seq`."""

    sender: str
    handle: str
    sent_at: float
    client_id: str
    text: str | None
    data_json: str | None
    connected: int = 0
    waiting: int = 0
    crossed: int = 0
    hops: int = 0
    own_hops: int = 0
    """The part of `hops` that was run up without leaving the sender's account."""
    thread_id: str | None = None
    """Unset when the message opens a thread with an issued id."""
    reply_to_seq: int | None = None
    correlation_id: str | None = None
    answers_seq: int | None = None
    deadline: float | None = None
    type: str | None = None
    schema_version: int | None = None
    mentions: tuple[str, ...] = ()
    from_owner: bool = False
    final: bool = True
    cost: Decimal | None = None
    images: tuple[str, ...] = ()
    alias: str | None = None
    """The address that the sender wrote, if that was not the recipient's handle."""
    skipped: int = 0
    traceparent: str | None = None


class Lease(Record):
    """One attempt at delivery: a lease while it runs, a line of the transcript afterwards."""

    reader: str
    mode: LeaseMode
    started_at: float
    until: float
    link: str | None = None
    """The connection whose loss ends the lease."""
    outcome: str | None = None
    error: str | None = None


class Mail(Record):
    """How one message stands with one recipient."""

    account: str
    """The sender's, whose share of the mailbox it takes."""
    state: Status = "waiting"
    attempt: int = 0
    past: tuple[Lease, ...] = ()
    lease: Lease | None = None
    deadline: float | None = None
    failures: int = 0
    not_before: float = 0
    suspect: bool = False
    """A process died while holding it."""
    late: bool = False
    """It joined the queue out of turn, by approval or retry."""
    decision: tuple[bool, float, str | None] | None = None
    """Whether the owner approved, when, and why."""


class Tally(Record):
    """The counts of one conversation's unacknowledged mail in one mailbox."""

    by_account: dict[str, int]
    queued: int = 0
    """Those that are not held."""
    unread: int = 0
    floor: int = 0
    """No queued mail has this `seq` or a lower one."""
    turn: int = 0
    """Lanes are served in rising order of this."""


class Request(Record):
    seq: int
    sender: str
    thread_id: str
    deadline: float | None = None
    asker_link: str | None = None
    """The connection on which an `ask` waits for the ending."""
    answer_seq: int | None = None
    failure: tuple[str, str] | None = None
    """The refusal's code and detail, if it ended without an answer."""
    notice_seq: int | None = None
    failed_at: float | None = None
    cancelled: bool = False
    note_seqs: tuple[int, int] | None = None
    """The first and the last of its progress notes and questions."""
    question_seq: int | None = None
    """The latest request that its recipient made in reply to it."""


class Thread(Record):
    id: str
    first_seq: int
    last_seq: int
    max_turns: int | None
    turns: int = 0
    speaker: str | None = None
    fingerprints: dict[str, str] = {}
    """Of each member's last message."""
    echoes: int = 0
    """A bit for each of the latest messages, set if it was an echo."""
    cost: Decimal = Decimal(0)
    max_cost: Decimal | None = None
    closes_at: float | None = None
    closed: str | None = None
    """The reason."""


class Figures(Record):
    """How one peer has treated one participant."""

    latency_buckets: dict[int, int] = {}
    timeouts: int = 0
    dead_letters: int = 0
    guard_trips: int = 0
    close_reasons: dict[str, int] = {}


class Picture(Record):
    uploader: str
    account: str
    media_type: str
    size: int
    uses: dict[str, int] = {}
    """How many messages carry it, in each conversation."""
    first_seqs: dict[str, int] = {}
    """Where it first appeared in each."""
    uploaded_at: float = 0
