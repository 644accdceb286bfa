"""What a history is made of. Times are seconds since it began, on a clock that never steps."""

from math import inf
from typing import Literal, TypeAlias

import msgspec

CONFIRMED = "confirmed"
UNKNOWN = "unknown"
"""The outcome of a call that got no answer, or `store_unavailable`: it may or may not have happened."""


class _Event(msgspec.Struct, tag=True, tag_field="event", omit_defaults=True):
    at: float


class _Call(_Event):
    """It took effect, if at all, between `at` and `answered_at`."""

    who: str
    outcome: str
    """`CONFIRMED`, `UNKNOWN` or a refusal's code."""
    answered_at: float | None

    @property
    def confirmed_at(self) -> float:
        return self.answered_at if self.outcome == CONFIRMED and self.answered_at is not None else inf


class Sent(_Call):
    client_id: str
    to: str
    id: str | None = None
    duplicate: bool = False
    digest: str | None = None
    """Of the content that the receipt vouches for."""


class Settled(_Call):
    """`requeue` is a dead letter's retry or an owner's decision, which take a message out of its order."""

    id: str
    how: Literal["ack", "nack", "requeue"]
    reply_client_id: str | None = None
    error: str | None = None


class Delivered(_Event):
    who: str
    reader: str
    asked_at: float
    id: str
    channel: str
    seq: int
    attempt: int
    digest: str | None
    """Unset for a notice."""
    ordered: bool
    follows: int = 0
    """The `seq` before this one, of its conversation, in the same batch."""


class Told(_Event):
    """A notice about a message."""

    who: str
    id: str
    type: str
    about: str
    ends_request: bool


class Configured(_Event):
    who: str
    capacity: int | None
    public: bool
    admits: str | list[str]
    blocked: list[str]
    team: list[str]
    answered_by: str | None
    one_way: bool


class RateSet(_Event):
    who: str


class Fault(_Event):
    kind: str
    what: str
    clock_step: tuple[float, float] | None = None
    """The mesh's wall clock before and after."""


class Stored(_Event):
    """A message as the audit found it."""

    id: str
    channel: str
    seq: int
    sender: str
    recipient: str | None
    """Unset in a group."""
    client_id: str
    digest: str | None
    """None if it was read as an agent whose owner has not approved it."""
    sent_at: float
    status: str | None
    last_outcome: str | None = None
    type: str | None = None
    is_request: bool = False
    answers: str | None = None
    deadline: float | None = None


class Audited(_Event):
    wall_time: float
    watched: list[str]
    drained: list[str]
    """Those whose mail should all have been dealt with."""
    backlogs: dict[str, int]
    """How much mail the mesh says that each has."""


Event: TypeAlias = Sent | Settled | Delivered | Told | Configured | RateSet | Fault | Stored | Audited
