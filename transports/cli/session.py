"""A command's connection to the server, and whom it may be there."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar, cast

import trio

from meshcore.client.agent import Agent
from meshcore.client.home import home
from meshcore.client.link import Link
from meshcore.client.manager import Operator
from meshcore.client.owner import Owner, participant_on
from meshcore.model import queries
from meshcore.model.commands import Command
from meshcore.model.handles import account_of, parse_handle
from meshcore.model.refusals import Refusal, invalid

from ..remote import connect
from . import local

R = TypeVar("R")

BORROWED_SECONDS = 3_600
DOCTOR = "meshcore-doctor"
_TEST_ACCOUNTS = (DOCTOR, "meshcore-load")
"""Where `doctor` and `load` send their messages. They are nobody's, so they are never a default."""

_LOOKS = (queries.Query, queries.WhoAmI, queries.GetMessage, queries.GetThread, queries.LookUp)


def _not_the_owner(account: str) -> Refusal:
    return Refusal(
        "forbidden",
        "The operator's token never writes or approves as an owner. Use the page (`meshcore open"
        f" {account}`), or put the owner's own token in MESHCORE_TOKEN.",
    )


class LookingLink:
    """An owner's link in the operator's hands: it looks, but neither writes nor approves."""

    def __init__(self, link: Link, account: str) -> None:
        self._link = link
        self._account = account

    async def call(self, command: Command[R]) -> R:
        if not issubclass(type(command), _LOOKS):
            raise _not_the_owner(self._account)
        return await self._link.call(command)

    def new_id(self) -> str:
        return self._link.new_id()


class Session:
    """`me` is the holder of the command's token, or None for the operator."""

    def __init__(self, url: str, link: Link, me: Agent | None, cleanup: AsyncExitStack) -> None:
        self.url = url
        self.link = link
        self.me = me
        self.manager = Operator(link)  # The mesh holds an owner to their account, and refuses an agent.
        self._cleanup = cleanup
        self._borrowed: dict[str, Agent] = {}

    async def acting_as(self, handle: str | None, *, seconds: float = 0) -> Agent:
        """Anybody but the token's holder is reached by a token that ends with the command."""
        if handle is None or not handle.strip():
            if self.me is None:
                raise invalid("--as", "is needed: give it a handle such as acme/writer, or set MESHCORE_AS")
            return self.me
        handle = parse_handle(handle, "--as")
        if self.me is not None and handle == self.me.handle:
            return self.me
        if self.me is not None and self.me.kind != "owner":
            raise Refusal("forbidden", f"MESHCORE_TOKEN is {self.me.handle}'s, and cannot act as {handle}.")
        if handle not in self._borrowed:
            self._borrowed[handle] = await self._borrow(handle, seconds)
        return self._borrowed[handle]

    async def looking_as(self, handle: str | None) -> Agent:
        """With no handle, the operator looks as the owner of the only account."""
        if not handle and self.me is None:
            accounts = await self.accounts()
            if len(accounts) > 1:
                raise invalid("--as", f"is needed, since there are several accounts, such as {accounts[0]}")
            handle = next(iter(accounts), None)
        return await self.acting_as(handle)

    async def owner(self, handle: str | None) -> Owner:
        """The owner of the account that `handle` is in."""
        found = await self.looking_as(handle and account_of(parse_handle(handle, "--as")))
        if not isinstance(found, Owner):
            raise Refusal("forbidden", f"{found.handle} is not an owner. Use the owner's token, or the page.")
        return found

    async def deciding_owner(self, handle: str | None) -> Owner:
        """Like `owner`, but the operator is not asked to name an account only to be refused."""
        if self.me is None and not handle:
            raise _not_the_owner("ACCOUNT")
        return await self.owner(handle)

    async def owners(self, handle: str | None) -> list[Owner]:
        """With no handle, the operator gets every account's."""
        if handle or self.me is not None:
            return [await self.owner(handle)]
        return [await self.owner(account) for account in await self.accounts()]

    async def accounts(self) -> list[str]:
        everybody = await self.manager.agents()
        return [
            each.handle for each in everybody if each.kind == "owner" and each.handle not in _TEST_ACCOUNTS
        ]

    async def issue(self, handle: str, **terms: Any) -> str:
        async with self.explaining(handle):
            return await self.manager.token(handle, **terms)

    @asynccontextmanager
    async def explaining(self, handle: str, *, creatable: bool = True) -> AsyncIterator[None]:
        """A manager may be told that a handle does not exist, and which ones do."""
        try:
            yield
        except Refusal as refusal:
            if refusal.code != "participant_not_found":
                raise
            from difflib import get_close_matches

            handle = parse_handle(handle)
            close = get_close_matches(handle, [each.handle for each in await self.manager.agents()], 1, 0.8)
            sentences = [f"There is no {handle}.", *(f"Did you mean {other}?" for other in close)]
            if creatable:
                sentences.append(
                    f"`meshcore {'agent' if '/' in handle else 'account'} add {handle}` creates it."
                )
            raise Refusal(refusal.code, " ".join(sentences)) from None

    async def _borrow(self, handle: str, seconds: float) -> Agent:
        token = await self.issue(handle, expires_in=BORROWED_SECONDS + seconds, label="command line")
        self._cleanup.push_async_callback(self._give_back, token)
        agent = await participant_on(await self.link.also(token))
        if isinstance(agent, Owner):
            return await participant_on(cast(Link, LookingLink(agent.link, agent.handle)))
        return agent

    async def _give_back(self, token: str) -> None:
        with trio.move_on_after(2) as scope, suppress(Refusal):  # Failing that, it expires.
            scope.shield = True
            await self.manager.revoke(token)


@asynccontextmanager
async def connected(patience: float = 10) -> AsyncIterator[Session]:
    found = local.wait_for_server()
    if found is None:
        raise Refusal(
            "store_unavailable",
            f"No server is running for {home()}. Start one with `meshcore serve`, or set MESHCORE_URL and"
            " MESHCORE_TOKEN.",
        )
    async with connect(*found, patience=patience) as holder, AsyncExitStack() as cleanup:
        yield Session(found[0], holder.link, holder if isinstance(holder, Agent) else None, cleanup)
