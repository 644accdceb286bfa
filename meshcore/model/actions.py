"""Commands on conversations, threads, groups and single messages."""

from datetime import datetime
from decimal import Decimal
from typing import Any

import attrs

from . import fields, views
from .commands import Command, Turn
from .handles import parse_name


def _group_name(value: object, field: str) -> str:
    return parse_name(value.strip().removeprefix("#") if isinstance(value, str) else value, field)


@attrs.define
class Leave(Command[None]):
    channel: str = fields.text()


@attrs.define
class CloseThread(Command[views.ThreadState]):
    thread_id: str = fields.text()
    channel: str | None = fields.text(None)
    reason: str = fields.text("closed", longest=500)


@attrs.define
class ReopenThread(Command[views.ThreadState]):
    """An owner lets a closed thread go on. The limits are totals; unset ones are granted afresh."""

    thread_id: str = fields.text()
    channel: str | None = fields.text(None)
    max_turns: int | None = fields.whole(None, least=1)
    max_cost: Decimal | None = fields.checked(fields.parse_amount, None)
    closes_at: datetime | None = fields.checked(fields.parse_when, None)


@attrs.define
class Escalate(Command[None]):
    """Put a decision to the caller's owner, or the account's delegate."""

    reason: str = fields.text(longest=2_000)
    channel: str | None = fields.text(None)
    thread_id: str | None = fields.text(None, longest=128)
    data: Any = None


@attrs.define
class Decide(Command[None]):
    """An owner approves or denies a held message. `of` picks one recipient of a group post."""

    id: str = fields.text()
    approve: bool = fields.flag(attrs.NOTHING)
    reason: str | None = fields.text(None, longest=500)
    of: str | None = fields.handle(None)


@attrs.define
class Retry(Command[None]):
    """Queue a dead letter again, or with `discard` take it off the list."""

    id: str = fields.text()
    of: str | None = fields.handle(None)
    discard: bool = fields.flag()


@attrs.define
class Dismiss(Command[None]):
    """Acknowledge a notice without reading it first: one's own, or as an owner any of the account's."""

    id: str = fields.text()


@attrs.define
class UserTyped(Command[None]):
    """A session's user has typed, so what the session read before causes nothing that it sends next."""


@attrs.define
class CreateGroup(Command[views.Conversation]):
    """Create `#account/name`, with the caller in it. For a member, repeating this is harmless."""

    name: str = fields.checked(_group_name, attrs.NOTHING)
    open: bool = fields.flag()
    description: str | None = fields.text(None, longest=1_000)


@attrs.define
class Join(Command[views.Conversation]):
    channel: str = fields.text()


@attrs.define
class Invite(Command[None]):
    """A member adds somebody whom it may reach."""

    channel: str = fields.text()
    handle: str = fields.handle()


@attrs.define
class Expel(Command[None]):
    """The group's creator, or the creator's owner, takes a member out."""

    channel: str = fields.text()
    handle: str = fields.handle()


@attrs.define
class Upload(Command[views.Image]):
    turn = Turn.SPARINGLY
    content: bytes = attrs.field(repr=False)
