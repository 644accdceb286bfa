"""Commands behind a person's view of an account: counts, recent conversations, and messages in context."""

from datetime import datetime

import attrs

from . import fields
from .commands import Command
from .messages import Message
from .queries import MAX_PAGE, Query
from .settings import Kind, Settings
from .views import Page, ThreadState

COUNTED = 100
"""Where counting stops, for what can only be counted by walking it."""


@attrs.frozen
class Totals:
    agents: int
    unread: int
    """Messages to the owner, in conversations that the owner is still in."""
    to_review: int
    """Held messages, dead letters, escalations and the owner's other notices, up to `COUNTED`."""


@attrs.frozen
class AgentSummary:
    handle: str
    kind: Kind
    settings: Settings
    connected: bool
    backlog: int


@attrs.frozen
class Preview:
    """A conversation, as one line of a list."""

    channel: str
    name: str | None
    """Set for a group."""
    pair: list[str]
    last_at: datetime
    last: Message | None
    unread: int


@attrs.frozen
class Excerpt:
    messages: list[Message]
    """Oldest first. In a direct conversation each has its `status`."""
    quoted: list[Message]
    """Earlier messages that these reply to."""
    threads: list[ThreadState]
    has_earlier: bool
    unread: int
    """The caller's own unacknowledged messages in the conversation."""


@attrs.define
class GetTotals(Query[Totals]):
    """For an owner."""


@attrs.define
class FindAgents(Query[Page[AgentSummary]]):
    """The owner's agents and sessions whose name holds `query`, in order of name."""

    query: str | None = fields.text(None)
    cursor: str | None = fields.text(None)


@attrs.define
class LastActive(Query[Page[tuple[float, str]]]):
    """The time of each conversation's last message, and its id: enough to sort a great many.

    With `whole_account`, those of all an owner's agents. `query` keeps those with it in a name or handle.
    """

    of: str | None = fields.handle(None)
    whole_account: bool = fields.flag()
    query: str | None = fields.text(None)
    cursor: str | None = fields.text(None)


@attrs.define
class Previews(Query[list[Preview]]):
    """Conversations that the caller cannot see are left out. `of` is whose unread messages are counted."""

    channels: list[str] = fields.id_list()
    of: str | None = fields.handle(None)


@attrs.define
class GetExcerpt(Query[Excerpt]):
    """What `History` gives, with what a reader needs to follow it."""

    channel: str = fields.text()
    last: int = fields.whole(50, least=1, most=MAX_PAGE)
    before: int | None = fields.whole(None)


@attrs.define
class MarkRead(Command[None]):
    """Deliver and acknowledge the caller's own mail in one conversation, as far as `up_to` or else all of it.

    What another reader holds stays with that reader.
    """

    channel: str = fields.text()
    up_to: int | None = fields.whole(None)
