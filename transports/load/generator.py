"""Sends on a fixed schedule, whatever the server does, so that a stall shows in the latencies."""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from math import ceil

import attrs
import trio

from meshcore.client.agent import Agent
from meshcore.client.errors import unwrapped
from meshcore.client.manager import Operator
from meshcore.client.outbox import patiently
from meshcore.client.owner import Owner
from meshcore.model import fields
from meshcore.model.commands import MAX_READ, Ack, Read
from meshcore.model.refusals import Refusal, invalid, too_large
from meshcore.rules.content import MAX_TEXT_BYTES
from meshcore.testing import History, check

from ..remote import connect
from .report import Report, Tally

ACCOUNT = "meshcore-load"
MAX_MESSAGES = 2_000_000
"""The history of every one is kept in memory."""
MAX_SECONDS = 86_400
MAX_IN_FLIGHT = 10_000


@attrs.frozen(kw_only=True)
class Plan:
    rate: float
    seconds: float
    pairs: int = fields.whole(8, least=1, most=500)
    size: int = fields.whole(200, least=1, most=MAX_TEXT_BYTES)
    drain: float = fields.seconds(60)
    """How long to wait, after the last send is due, for receipts and deliveries."""

    def __attrs_post_init__(self) -> None:
        if not self.rate > 0:
            raise invalid("rate", "must be above 0")
        if not 0 < self.seconds <= MAX_SECONDS:
            raise invalid("seconds", f"must be above 0, and at most {MAX_SECONDS:,}")
        if self.rate * self.seconds > MAX_MESSAGES:
            raise too_large("rate", f"{MAX_MESSAGES:,} messages in a run", "Lower it, or the seconds")

    @property
    def messages(self) -> int:
        return ceil(self.rate * self.seconds)


async def run_load(
    url: str,
    token: str,
    plan: Plan,
    on_progress: Callable[[Tally], None] = lambda tally: None,
    stop: trio.Event | None = None,
) -> tuple[Report, History]:
    """`token` is the operator's or an owner's. The run's agents are made for it, and removed afterwards.

    Setting `stop` ends the sending early. What was sent is still awaited and checked.
    """
    history = History()
    async with (
        connect(url, token) as manager,
        _agents(manager, 2 * plan.pairs) as tokens,
        AsyncExitStack() as stack,
    ):
        sides = []
        for first, *others in (tokens[: plan.pairs], tokens[plan.pairs :]):
            agent = await stack.enter_async_context(connect(url, first))
            side = [agent, *[await agent.also(other) for other in others]]
            sides.append([await history.watch(each) for each in side])
        traffic = _Traffic(plan, *sides)
        await traffic.run(on_progress, trio.Event() if stop is None else stop)
        # A backlog that is still shrinking when time runs out is overload, not a broken promise.
        await history.audit(drained=() if traffic.still_moving() else None)
    seconds = min(plan.seconds, traffic.tally.offered / plan.rate)
    return Report.of(traffic.tally, plan.rate, seconds, check(history)), history


@asynccontextmanager
async def _agents(manager: object, count: int) -> AsyncIterator[list[str]]:
    if not isinstance(manager, Operator | Owner):
        raise Refusal(
            "forbidden", "A load test creates agents, so it needs the operator's token or an owner's."
        )
    account, run = manager.handle if isinstance(manager, Owner) else ACCOUNT, secrets.token_hex(3)
    made: list[str] = []
    try:
        for number in range(count):
            made.append((await manager.configure(f"{account}/load-{run}-{number}", capacity=None)).handle)
        if isinstance(manager, Operator):
            for handle in (account, *made):
                await manager.set_rate(handle, 0)
        yield [await manager.token(handle, expires_in=2 * MAX_SECONDS) for handle in made]
    finally:
        with trio.move_on_after(10, shield=True), suppress(Refusal):
            for handle in made:
                await manager.remove(handle)


class _Traffic:
    def __init__(self, plan: Plan, senders: list[Agent], receivers: list[Agent]) -> None:
        self.tally = Tally()
        self._plan, self._senders, self._receivers = plan, senders, receivers
        self._text = ("load " * plan.size)[: plan.size]
        self._began = trio.current_time()

    async def run(self, on_progress: Callable[[Tally], None], stop: trio.Event) -> None:
        plan, tally = self._plan, self.tally
        with unwrapped():
            async with trio.open_nursery() as tasks:
                tasks.start_soon(self._keep_reporting, on_progress)
                for receiver in self._receivers:
                    tasks.start_soon(self._receive, receiver)
                for number in range(plan.messages):
                    if self._lateness(number) < 0 or number % 100 == 0:
                        await trio.sleep_until(self._began + number / plan.rate)
                    if number and stop.is_set():
                        break
                    tally.offered += 1
                    if tally.in_flight == MAX_IN_FLIGHT:
                        tally.shed += 1
                    else:
                        tally.in_flight += 1
                        tasks.start_soon(self._send, number)
                tasks.cancel_scope.relative_deadline = plan.drain
                while tally.in_flight or not tally.acknowledged.issuperset(tally.confirmed):
                    await trio.sleep(0.1)
                tasks.cancel_scope.cancel()

    def still_moving(self) -> bool:
        unfinished = self.tally.in_flight or not self.tally.acknowledged.issuperset(self.tally.confirmed)
        return bool(unfinished) and self._lateness(0) - self.tally.last_ack_second < 5

    def _lateness(self, number: int) -> float:
        return trio.current_time() - self._began - number / self._plan.rate

    async def _send(self, number: int) -> None:
        tally, pair = self.tally, number % self._plan.pairs
        while True:
            try:
                to = self._receivers[pair].handle
                await self._senders[pair].send(to, self._text, data=number, client_id=str(number))
            except Refusal as refusal:
                if refusal.code == "store_unavailable":
                    tally.retries += 1
                    await trio.sleep(refusal.retry_after or 1)
                    continue
                tally.refused[refusal.code] += 1
            else:
                tally.confirmed[number] = self._lateness(number)
            tally.in_flight -= 1
            return

    async def _receive(self, agent: Agent) -> None:
        tally, senders = self.tally, {sender.handle for sender in self._senders}
        while True:
            messages = (await patiently(agent.link, Read(wait=30, limit=MAX_READ))).messages
            numbers = [message.data for message in messages if message.sender in senders]
            for number in numbers:
                tally.redelivered += number in tally.delivered
                tally.delivered.setdefault(number, self._lateness(number))
            if messages:
                await patiently(agent.link, Ack([message.id for message in messages]))
                tally.acknowledged.update(numbers)
                tally.last_ack_second = self._lateness(0)

    async def _keep_reporting(self, on_progress: Callable[[Tally], None]) -> None:
        while True:
            on_progress(self.tally)
            await trio.sleep(0.25)
