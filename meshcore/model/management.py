"""Commands for owners and the operator: participants, tokens and rates."""

from typing import Any

import attrs

from . import fields, views
from .commands import Command
from .queries import Query
from .records import Purpose
from .settings import Kind
from .views import Page


@attrs.define
class SignIn(Command[views.Caller]):
    """Who holds this token. Transports run it as `NOBODY`; it never travels as a command."""

    token: str = attrs.field(repr=False)
    purpose: Purpose = "api"
    """A token works only for the purpose that it was issued for, and a `sign_in` one only once."""


@attrs.define
class Configure(Command[views.Participant]):
    """Create what is missing, and change only the settings given. A handle of one part is an account."""

    handle: str = fields.handle()
    settings: dict[str, Any] = attrs.field(factory=dict)
    kind: Kind | None = fields.choice("owner", "agent", "session", default=None)
    """Unset, a new one is an agent and an existing one stays what it is."""
    create: bool = fields.flag(True)


@attrs.define
class Remove(Command[None]):
    """Remove an agent or session. Its tokens end, and the senders of its waiting mail are told."""

    handle: str = fields.handle()


@attrs.define
class Participants(Query[Page[views.Participant]]):
    """An account's agents and sessions. With no `account`, the operator gets everybody, owners too."""

    account: str | None = fields.handle(None)
    cursor: str | None = fields.text(None)


@attrs.define
class IssueToken(Command[views.Token]):
    """A new token. With no `handle`, the operator gets one for itself."""

    handle: str | None = fields.handle(None)
    expires_in: float | None = fields.seconds(None)
    label: str | None = fields.text(None)
    purpose: Purpose = fields.choice("api", "sign_in", "page", default="api")


@attrs.define
class Tokens(Query[Page[views.Token]]):
    """An account's tokens, or one agent's. With no `handle`, the operator gets its own."""

    handle: str | None = fields.handle(None)
    cursor: str | None = fields.text(None)
    holder_only: bool = fields.flag()
    """For an account's handle: only the owner's own, without its agents'."""


@attrs.define
class Revoke(Command[None]):
    """End a token, now or after `expires_in` seconds. `id` is its id, or the token itself."""

    id: str = fields.text()
    expires_in: float = fields.seconds()


@attrs.define
class SetRate(Command[None]):
    """The operator sets one agent's or one account's sends per minute: 0 lifts it, None is the default."""

    handle: str = fields.handle()
    per_minute: int | None = fields.whole(None)


@attrs.define
class Webhooks(Query[list[views.Participant]]):
    """For the operator: every agent with a webhook. With `wait`, it first waits for them to differ
    from `known`, which maps ids to URLs."""

    known: dict[str, str] = attrs.field(factory=dict)
    wait: float | None = fields.seconds(nullable=True)
    """None waits for as long as it takes."""
