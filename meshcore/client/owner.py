"""The Owner: an Agent for the person, who also manages and watches the account."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import anyio

from ..model import actions, fields, queries, views
from ..model.fields import Amount, When
from ..model.messages import Message
from ..model.refusals import Refusal
from ..rules import access, notices
from . import outbox
from .agent import Agent
from .callbacks import awaitable
from .errors import loggable
from .link import Link, every_page
from .manager import Manager
from .member import oldest_first

log = logging.getLogger("meshcore")


class Owner(Agent, Manager):
    async def held(self) -> list[views.Letter]:
        """The messages that wait for a decision, oldest first."""
        return oldest_first(await every_page(self.link, queries.Held()))

    async def approve(self, message_id: str, reason: str | None = None, *, of: str | None = None) -> None:
        await self.link.call(actions.Decide(message_id, True, reason, of))

    async def deny(self, message_id: str, reason: str | None = None, *, of: str | None = None) -> None:
        """The sender is told, with the reason."""
        await self.link.call(actions.Decide(message_id, False, reason, of))

    async def decide(self, policy: Callable[[views.Letter], Any]) -> NoReturn:
        """Pass each held message to `policy`, until cancelled.

        True approves it and False denies it. Anything else, or an exception, leaves it for a person.
        """
        judge = awaitable(policy)
        passed: set[tuple[str, str | None]] = set()
        while True:
            held = await self.held()
            passed &= {(letter.id, letter.recipient) for letter in held}
            for letter in held:
                if (letter.id, letter.recipient) not in passed and not await self._apply(judge, letter):
                    passed.add((letter.id, letter.recipient))
            # With more left to a person than can be named, it looks again every second.
            known = [id for id, _ in passed]
            if len(known) <= fields.MAX_IDS:
                await outbox.patiently(self.link, queries.Held(wait=3600, known=known))
            else:
                await anyio.sleep(1)

    async def escalations(self) -> list[Message]:
        """Those not yet acknowledged, at the owner and at the delegate. Looking acknowledges nothing."""
        delegate = (await self.whoami()).settings.delegate
        found = []
        for of in dict.fromkeys((None, delegate)):
            found += await self.link.call(queries.Peek(of, notices=True, limit=1_000))
        return [notice for notice in found if notice.type == notices.ESCALATION]

    async def dismiss(self, notice_id: str) -> None:
        """Take an escalation, or any other notice of the account, off its list."""
        await self.link.call(actions.Dismiss(notice_id))

    async def reopen(
        self,
        thread_id: str,
        *,
        channel: str | None = None,
        max_turns: int | None = None,
        max_cost: Amount | None = None,
        closes_at: When | None = None,
    ) -> views.ThreadState:
        """Let a closed thread go on. The limits are totals for the thread; unset ones are granted afresh."""
        command = actions.ReopenThread(thread_id, channel, max_turns, max_cost, closes_at)  # type: ignore[arg-type]
        return await self.link.call(command)

    async def _apply(self, judge: Callable[[views.Letter], Any], letter: views.Letter) -> bool:
        try:
            verdict = await judge(letter)
        except Exception as error:
            log.error("The policy failed on %s, which stays held\n%s", letter.id, loggable(error))
            return False
        if isinstance(verdict, bool):
            with suppress(Refusal):  # It has expired, or a person has decided, meanwhile.
                await outbox.patiently(
                    self.link, actions.Decide(letter.id, verdict, "By policy.", letter.recipient)
                )
        return isinstance(verdict, bool)


def participant(link: Link, me: views.Participant) -> Agent:
    return Owner(link, me) if me.kind == "owner" else Agent(link, me)


async def participant_on(link: Link) -> Agent:
    """The Agent, or Owner, whose link this is."""
    me = await link.call(queries.WhoAmI())
    if me is None:
        raise access.operator_cannot_act()
    return participant(link, me)
