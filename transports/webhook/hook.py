"""Serving one agent through its webhook.

    connected --no connection, 429, 502 to 504--> away --any other answer--> connected

While connected, several conversations are posted at once, each in order. While away, the agent has no reader,
its mail waits, and one message at a time is tried after a growing pause.
"""

import logging
from math import inf

import httpx2
import trio

from meshcore.client.outbox import patiently
from meshcore.model.actions import Escalate
from meshcore.model.commands import Attend, Detach, Finish, GiveBack, Nack, Renew, Take
from meshcore.model.management import Configure
from meshcore.model.messages import Message
from meshcore.model.queries import WhoAmI
from meshcore.model.refusals import Closed, Refusal
from meshcore.model.views import Caller, Participant

from ..inprocess.links import NodeLink
from .dialling import Dialler
from .endpoint import Endpoint, Outcome, Verdict

log = logging.getLogger("meshcore.webhook")

CONCURRENCY = 8
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 600


def _is_the_end(error: BaseException) -> bool:
    """The mesh is closing, or the agent has been removed."""
    return isinstance(error, Closed) or (isinstance(error, Refusal) and error.code == "unauthorized")


class Hook:
    _endpoint: Endpoint

    def __init__(self, operator: NodeLink, agent: Participant, dialler: Dialler) -> None:
        self._operator = operator
        self._link = operator.acting_as(Caller(agent.id))
        self._agent = agent
        self._dialler = dialler
        self._reader = f"webhook-{operator.new_id()}"
        # Presence has a name of its own, so that giving it up releases no message that is still being posted.
        self._presence = f"{self._reader}-presence"
        self._renew_seconds = (operator.node.world.limits.lease_seconds or inf) / 3
        self._taking = trio.CancelScope()
        self._complained = False

    async def run(self, scope: trio.CancelScope) -> None:
        """Until `scope` is cancelled. Nothing that goes wrong here reaches the rest of the mesh."""
        with scope:
            while True:
                try:
                    await self._serve()
                except* httpx2.InvalidURL:
                    self._complain("is not a usable URL. Its mail waits until you set another")
                    scope.cancel()
                except* Exception as errors:
                    if errors.subgroup(_is_the_end):
                        scope.cancel()
                    else:
                        log.exception("The webhook of %s broke down, and will restart", self._agent.handle)
                finally:
                    self._link.post(Detach(self._presence))
                    self._link.post(Detach(self._reader))
                await trio.sleep(LONGEST_PAUSE_SECONDS)

    async def _serve(self) -> None:
        agent = self._agent
        assert agent.settings.webhook is not None and agent.webhook_secret is not None
        self._endpoint = Endpoint(agent.settings.webhook, agent.webhook_secret, agent.handle, self._dialler)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._endpoint.close_when_idle)
            outcome = await self._endpoint.probe()
            while True:
                if not outcome.works:
                    log.warning("The webhook of %s is not connected: %s", agent.handle, outcome.reason)
                    await self._while_away(outcome)
                    log.info("The webhook of %s is connected", agent.handle)
                outcome = await self._while_connected()

    async def _while_connected(self) -> Outcome:
        """Returns what ended it, once every POST that was under way has its answer."""
        slots, endings = trio.Semaphore(CONCURRENCY), list[Outcome]()

        async def post(message: Message) -> None:
            outcome = await self._deliver(message)
            if not outcome.works:
                endings.append(outcome)
            slots.release()

        await patiently(self._link, Attend(self._presence))
        async with trio.open_nursery() as nursery:
            with trio.CancelScope() as self._taking:
                while True:
                    await slots.acquire()
                    nursery.start_soon(post, await self._take())
        return max(endings, key=lambda outcome: (outcome.verdict is Verdict.GONE, outcome.retry_after))

    async def _while_away(self, outcome: Outcome) -> None:
        """Mail is the best test. With none, accepting a connection will do, or `queue=False` would never end."""
        pause = FIRST_PAUSE_SECONDS
        while not outcome.works:
            if outcome.verdict is Verdict.GONE:
                await self._turn_off()
            elif outcome.verdict is Verdict.NOT_PERMITTED:
                self._complain(
                    "is at an address that is not public. Its mail waits until you set another, or the"
                    " operator allows that network"
                )
            await trio.sleep(max(pause, min(outcome.retry_after, LONGEST_RETRY_AFTER_SECONDS)))
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            message = None
            with trio.move_on_after(FIRST_PAUSE_SECONDS):
                message = await self._take()
            outcome = await (self._deliver(message) if message else self._endpoint.probe())

    async def _take(self) -> Message:
        return (await patiently(self._link, Take(self._reader))).messages[0]

    async def _deliver(self, message: Message) -> Outcome:
        async def keep_lease() -> None:
            while True:
                await trio.sleep(self._renew_seconds)
                self._link.post(Renew([message.id], self._reader))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_lease)
            outcome = await self._endpoint.post(message)
            # Before anything can cancel it. Nothing waits on these, so the next Take shares their commit.
            if outcome.verdict is Verdict.TAKEN:
                self._link.post(Finish(message.id, self._reader))
            elif outcome.verdict is Verdict.FAILED:
                self._link.post(Nack([message.id], self._reader, f"The webhook failed: {outcome.reason}."))
            else:
                self._taking.cancel()  # First, or it would take this very message again.
                self._link.post(Detach(self._presence))
                self._link.post(GiveBack(self._reader, {message.id: message.attempt}))
            nursery.cancel_scope.cancel()
        return outcome

    async def _turn_off(self) -> None:
        """The service then cancels this hook, unless the owner has set the same URL again meanwhile."""
        me = await patiently(self._link, WhoAmI())
        if me is not None and me.settings.webhook == self._agent.settings.webhook:
            self._complained = False
            self._complain("answered 410 Gone, so it is turned off. Its mail waits")
            self._operator.post(Configure(me.handle, {"webhook": None}, create=False))

    def _complain(self, problem: str) -> None:
        """Tell the owner, once, of a problem that will not pass by itself."""
        if not self._complained:
            self._complained = True
            log.warning("The webhook of %s %s", self._agent.handle, problem)
            self._link.post(Escalate(f"The webhook of {self._agent.handle} {problem}."))
