"""Commands that move mail. A command is plain data, and `Command[R]` is answered with an R or a Refusal."""

from enum import IntEnum
from typing import Any, ClassVar, Generic, TypeVar

import attrs

from . import fields
from .draft import Draft
from .fields import Amount, When
from .messages import Batch, Ending, Receipt
from .refusals import CATALOGUE

R = TypeVar("R")

ASK_READER = "(ask)"
"""The reader that holds an answer on its way to a waiting `ask`."""
MAX_READ = 1_000


class Turn(IntEnum):
    """When in a commit cycle a command runs."""

    IN_ORDER = 0
    LAST = 1
    """After the cycle's sends, so that a delivery shares their commit."""
    SPARINGLY = 2
    """Only a few in each cycle, so that long listings cannot hold up delivery."""


class Command(Generic[R]):
    __slots__ = ()
    turn: ClassVar[Turn] = Turn.IN_ORDER


@attrs.define
class Send(Command[Receipt]):
    """Send a message. `rules.content.prepare` checks and normalises the fields."""

    to: str | None = None
    text: str | None = None
    channel: str | None = None
    data: Any = None
    client_id: str | None = None
    reply_to: str | None = None
    caused_by: str | None = None
    correlation_id: str | None = None
    images: list[str] | None = None
    type: str | None = None
    schema_version: int | None = None
    thread_id: str | None = None
    deadline: When | None = None
    final: bool = True
    cost: Amount | None = None
    new_chain: bool = False
    max_turns: int | None = None
    max_cost: Amount | None = None
    closes_at: When | None = None
    payload: Any = None
    """Another name for `data`."""
    traceparent: str | None = None
    first_wins: bool = False
    """A repeat of the `client_id` is a duplicate even if it is worded differently."""

    draft: Draft | None = attrs.field(default=None, init=False, repr=False, eq=False)
    """The checked form, once there is one. It never travels."""


@attrs.define
class Ask(Command[Ending]):
    """Send a request, and wait for its ending. Acknowledge the message in it as `ASK_READER`."""

    send: Send
    timeout: float | None = fields.seconds(30, nullable=True)


@attrs.define
class AwaitEnding(Command[Ending | None]):
    """How one's own request ended; None if it is still open after `wait`. It leases nothing."""

    id: str = fields.text()
    wait: float = fields.seconds()


@attrs.define
class Read(Command[Batch]):
    """Lease waiting messages to a named reader."""

    wait: float = fields.seconds()
    limit: int = fields.whole(50, least=1, most=MAX_READ)
    reader: str = fields.text("default", longest=128)
    notices: bool = fields.flag()
    max_bytes: int = fields.whole(4 * 2**20, least=1, most=4 * 2**20)
    """A budget for text and data. The first message is returned whatever its size."""


@attrs.define
class Take(Command[Batch]):
    """A serve loop's worker waits for a run of messages from one conversation."""

    turn = Turn.LAST
    reader: str = fields.text(longest=128)
    limit: int = fields.whole(1, least=1, most=128)
    ordered: bool = fields.flag(True)


@attrs.define
class Attend(Command[float | None]):
    """A serve loop is alive, and renews what it holds. The answer is the lease's length in seconds."""

    reader: str = fields.text(longest=128)
    holding: list[str] = fields.id_list(())
    complete: bool = fields.flag()
    """Set after a reconnection: whatever else the reader held on its old connection is released."""


@attrs.define
class Detach(Command[None]):
    """A serve loop stops cleanly. What it holds is released, and that is no failure."""

    reader: str = fields.text(longest=128)


@attrs.define
class Ack(Command[None]):
    ids: list[str] = fields.id_list()
    reader: str = fields.text("default", longest=128)


@attrs.define
class Nack(Command[None]):
    ids: list[str] = fields.id_list()
    reader: str = fields.text("default", longest=128)
    error: str | None = fields.text(None, longest=2_000)
    reject: bool = fields.flag()


@attrs.define
class Renew(Command[None]):
    ids: list[str] = fields.id_list()
    reader: str = fields.text("default", longest=128)


@attrs.define
class GiveBack(Command[None]):
    """Undo deliveries that no program saw, as if they had not been made."""

    reader: str = fields.text(longest=128)
    attempts: dict[str, int] = attrs.field(factory=dict)
    """For each message id, the attempt to undo."""
    leased_at: float | None = None
    """Names the very lease, for one that may never have been committed and whose number may be reused."""


@attrs.frozen
class Refused:
    code: str = fields.choice(*CATALOGUE)
    detail: str = fields.text(longest=2_000)


@attrs.define
class Finish(Command[None]):
    """A handler is done: acknowledge its message, and send its reply in the same commit."""

    id: str
    reader: str
    reply: Send | None = None
    bounce: bool = False
    """The reply says that no handler fits, and uses no allowance."""
    refused: Refused | None = None
    """In place of a reply: the refusal that the handler's reply or send met."""


def undo(command: Command[Any], result: object) -> GiveBack | None:
    """What returns the leases in a result that nobody received."""
    if isinstance(result, Batch) and isinstance(command, Read | Take) and result.messages:
        return GiveBack(command.reader, {message.id: message.attempt for message in result.messages})
    if isinstance(result, Ending) and result.message is not None and result.message.attempt:
        return GiveBack(ASK_READER, {result.message.id: result.message.attempt})
    return None
