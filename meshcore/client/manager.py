"""Managing participants and tokens: an owner for one account, the operator for all."""

from typing import Any

from ..model import management, views
from ..model.settings import Kind
from .link import Link, every_page


class Manager:
    link: Link

    async def configure(self, handle: str, *, kind: Kind | None = None, **settings: Any) -> views.Participant:
        """Create an agent, session or account if it is missing, and change only the settings given."""
        return await self.link.call(management.Configure(handle, settings, kind))

    async def remove(self, handle: str) -> None:
        """Remove an agent or session. One created under its handle later inherits nothing."""
        await self.link.call(management.Remove(handle))

    async def agents(self, account: str | None = None) -> list[views.Participant]:
        """An account's agents and sessions. With no `account` the operator gets everybody, owners too."""
        return await every_page(self.link, management.Participants(account))

    async def token(
        self, handle: str | None, *, expires_in: float | None = None, label: str | None = None
    ) -> str:
        """A new token. An account's handle gives the owner's, and None the caller's own."""
        issued = await self.link.call(management.IssueToken(handle, expires_in, label))
        assert issued.token is not None
        return issued.token

    async def tokens(self, handle: str | None = None) -> list[views.Token]:
        """The live tokens of an account or an agent, without their secrets."""
        found = await every_page(self.link, management.Tokens(handle))
        return sorted(found, key=lambda token: token.created_at)

    async def revoke(self, token: str, *, expires_in: float = 0) -> None:
        """End a token and its live connections, now or later. `token` is its id, or the token itself."""
        await self.link.call(management.Revoke(token, expires_in))


class Operator(Manager):
    """Creates accounts and issues tokens. It can neither send nor approve."""

    def __init__(self, link: Link) -> None:
        self.link = link

    async def set_rate(self, handle: str, per_minute: int | None) -> None:
        """One agent's or one account's sends per minute: 0 lifts the limit, and None restores the default."""
        await self.link.call(management.SetRate(handle, per_minute))
