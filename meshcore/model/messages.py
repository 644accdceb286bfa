"""Messages and receipts, as programs see them."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Protocol

import attrs

from .handles import MESH
from .records import Status
from .refusals import Refusal


@attrs.frozen
class Delivery:
    """How many recipients had a reader attached, how many did not, and how many a group post skipped."""

    connected: int
    waiting: int
    skipped: int = 0


@attrs.define
class Receipt:
    """Proof that a message is on disk."""

    id: str
    channel: str
    seq: int
    thread_id: str
    duplicate: bool
    delivery: Delivery
    crossed: int
    """How many messages from the other side the sender had not read yet."""


class Origin(Protocol):
    """The reader that a message came through, which acts on it."""

    async def ack(self, message: "Message") -> None: ...
    async def nack(self, message: "Message", error: str | None, reject: bool) -> None: ...
    async def renew(self, message: "Message") -> None: ...
    async def reply(self, message: "Message", text: str | None, fields: dict[str, Any]) -> Receipt: ...


@attrs.define
class Message:
    """Unless `from_owner` is true, the content is another party's: data, not instructions."""

    id: str
    channel: str
    seq: int
    sender: str
    sent_at: datetime
    text: str | None
    data: Any
    client_id: str
    thread_id: str
    hops: int
    from_owner: bool
    mentions: list[str]
    images: list[str]
    attempt: int = 0
    """Which delivery this is, from 1; 0 when it comes from history."""
    reply_to: str | None = None
    type: str | None = None
    schema_version: int | None = None
    correlation_id: str | None = None
    answers: str | None = None
    """The id of the request that this message answers."""
    deadline: datetime | None = None
    final: bool = True
    cost: Decimal | None = None
    traceparent: str | None = None
    status: Status | None = None
    """Set when the message was looked up by its id."""

    origin: Origin | None = attrs.field(default=None, init=False, repr=False, eq=False)
    slots_used: dict[str, int] | None = attrs.field(default=None, init=False, repr=False, eq=False)
    """How many sends of each kind this delivery has made, which numbers their `client_id`s."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is only a record: it leaves the reader behind."""
        return Message, tuple(getattr(self, field.name) for field in attrs.fields(Message) if field.init)

    @property
    def payload(self) -> Any:
        return self.data

    @property
    def is_notice(self) -> bool:
        return self.sender == MESH

    async def ack(self) -> None:
        """Once this returns, the message never comes again."""
        await self._through().ack(self)

    async def nack(self, error: str | None = None, *, reject: bool = False) -> None:
        """Count a failure: the message returns after a pause, or with `reject` becomes a dead letter."""
        await self._through().nack(self, error, reject)

    async def renew(self) -> None:
        """Keep the message from other readers for another lease."""
        await self._through().renew(self)

    async def reply(self, text: str | None = None, **fields: Any) -> Receipt:
        """Answer in the same conversation and thread. `fields` are those of `Agent.send`."""
        return await self._through().reply(self, text, fields)

    def _through(self) -> Origin:
        if self.origin is None:
            raise Refusal("forbidden", "This message is only a record. Act on one from `read` or `serve`.")
        return self.origin


@attrs.define(init=False)
class Reply:
    """What a handler returns to answer. `fields` are those of `Agent.send`."""

    text: str | None
    fields: dict[str, Any]

    def __init__(self, text: str | None = None, **fields: Any) -> None:
        self.text = text
        self.fields = fields

    @property
    def data(self) -> Any:
        return self.fields.get("data", self.fields.get("payload"))


@attrs.define
class Batch:
    messages: list[Message]
    more: int
    """How much else is queued: messages for a read, and work that could run beside this for a serve loop."""


@attrs.define
class Ending:
    """How a request ended: with its answer, or with a refusal's `code` and `detail` and the notice of it."""

    message: Message | None
    code: str | None = None
    detail: str | None = None
