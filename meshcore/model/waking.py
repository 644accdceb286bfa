"""Commands about waking an idle session."""

import attrs

from . import fields
from .commands import Command


@attrs.frozen
class Unread:
    """The mail that a session should be woken for. It holds no content, so nothing can leak into a wake."""

    causes: list[str] = attrs.field(factory=list)
    """One key for each message. A message that was read and then left unacknowledged gets a new one."""
    answers: list[str] = attrs.field(factory=list)
    """Those of the keys that end one of the session's own requests."""


@attrs.define
class AwaitWake(Command[Unread]):
    """The mail worth a wake, as soon as its keys differ from `known`, or after `wait`. It leases nothing."""

    known: list[str] = fields.id_list(())
    wait: float = fields.seconds()
    everything: bool = fields.flag()
    """Count all mail and notices that were never read, whoever may wake the caller."""


@attrs.define
class WakeOnMention(Command[None]):
    """Set the caller's own `wake_on_mention`. Whose posts count stays the owner's choice."""

    on: bool = fields.flag(True)
