"""Three nodes under load, while nodes are killed and frozen and PostgreSQL is restarted.

It checks that nothing confirmed is lost, doubled or out of order, and times how soon delivery resumes: from a
kill, from a freeze, from the cutting off of a node that froze with the lock, and from PostgreSQL's return.
"""

import argparse
import signal
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
import trio

from meshcore import Agent, Message, connect
from meshcore.client.outbox import patiently
from meshcore.model.commands import Ack, Read, Send
from meshcore.model.queries import WhoAmI
from meshcore.store.postgres_schema import CYCLE_LOCK
from meshcore.testing import History, check
from tests.postgres.server import Postgres, throwaway

from .rig import PATIENCE_SECONDS, Server, conclude, scratch, until

PAIRS = 12
_HOLDER = f"""
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objid = {CYCLE_LOCK}
"""


@contextmanager
def killed(database: Postgres, victim: Server) -> Iterator[None]:
    victim.kill()
    yield
    victim.start()


@contextmanager
def frozen(database: Postgres, victim: Server, *, with_the_lock: bool) -> Iterator[None]:
    with psycopg.connect(database.url(), autocommit=True) as db:

        def has_the_lock() -> bool:
            return db.execute(_HOLDER).fetchone() == (victim.home.parent.name,)

        def freeze() -> bool:
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(0.2)  # If it was queueing for the lock, it gets it.
            if not (as_wanted := has_the_lock() == with_the_lock):
                victim.process.send_signal(signal.SIGCONT)
            return as_wanted

        until(freeze, "the moment to freeze")
        until(lambda: not has_the_lock(), "the frozen node to be cut off")
    yield
    victim.process.send_signal(signal.SIGCONT)


@contextmanager
def restarted(database: Postgres, victim: Server, *, mode: str, away_seconds: float) -> Iterator[None]:
    database.stop(mode)
    time.sleep(away_seconds)
    database.start()
    yield


FAULTS: dict[str, Callable[[Postgres, Server], AbstractContextManager[None]]] = {
    "kill": killed,
    "freeze": partial(frozen, with_the_lock=False),
    "freeze-with-lock": partial(frozen, with_the_lock=True),
    "database-crash": partial(restarted, mode="immediate", away_seconds=0.5),
    "database-restart": partial(restarted, mode="fast", away_seconds=5),
}
"""Each block starts when the clock does, and puts its victim right as it ends."""


class Pair:
    """A sender that numbers its messages, and a receiver with a serve loop or a read loop."""

    def __init__(self, tokens: list[str], *, serves: bool) -> None:
        self.tokens, self.serves = tokens, serves
        self.sent = 0
        self.arrivals: dict[int, None] = {}
        self.sending = True

    async def send(self, sender: Agent, to: str, pause: float) -> None:
        while self.sending:
            await patiently(sender.link, Send(to, data=self.sent, client_id=str(self.sent)))
            self.sent += 1
            await trio.sleep(pause)

    async def receive(self, receiver: Agent) -> None:
        if self.serves:
            await receiver.serve(self._note)
        while True:
            messages = (await patiently(receiver.link, Read(wait=30))).messages
            for message in messages:
                await self._note(message)
            await patiently(receiver.link, Ack([message.id for message in messages]))

    async def _note(self, message: Message) -> None:
        self.arrivals[message.data] = None


class Chaos:
    def __init__(self, database: Postgres, nodes: list[Server], rate: float) -> None:
        self._database, self._nodes, self._rate = database, nodes, rate
        self.history = History()
        self.pairs: list[Pair] = []
        self.seconds_to_resume: dict[str, list[float]] = defaultdict(list)

    async def run(self, faults: list[str]) -> None:
        async with connect(self._nodes[0].url, self._nodes[0].token) as operator:
            for number in range(PAIRS):
                handles = f"chaos/sender-{number}", f"chaos/receiver-{number}"
                for handle in handles:
                    await operator.configure(handle, capacity=None)
                    await operator.set_rate(handle, 0)
                self.pairs.append(
                    Pair([await operator.token(each) for each in handles], serves=number % 2 == 0)
                )
            await operator.set_rate("chaos", 0)
        for number, fault in enumerate(faults):
            # Clients leave a node that fails, so each fault gets new connections, spread over all three.
            async with self._clients() as clients:
                await self._endure(fault, self._nodes[number % 3], clients)
        async with self._clients():
            await self.history.audit()

    async def _endure(self, fault: str, victim: Server, clients: list[list[Agent]]) -> None:
        async with trio.open_nursery() as receiving:
            async with trio.open_nursery() as sending:
                for pair, (sender, receiver) in zip(self.pairs, clients, strict=True):
                    pair.sending = True
                    receiving.start_soon(pair.receive, receiver)
                    sending.start_soon(pair.send, sender, receiver.handle, PAIRS / self._rate)
                await self._await_delivery(further=20)
                self.history.fault(fault, victim.url)
                with ExitStack() as harm:
                    await trio.to_thread.run_sync(harm.enter_context, FAULTS[fault](self._database, victim))
                    self.seconds_to_resume[fault].append(await self._await_delivery())
                    await trio.to_thread.run_sync(harm.close)
                # A node that thaws acts on what it was sent long ago, and what it says of its readers is stale.
                await self._await_delivery(further=20)
                await self._check_presence()
                for pair in self.pairs:
                    pair.sending = False
            for _, receiver in clients:
                await _eventually(receiver, lambda me: not me.backlog)
            receiving.cancel_scope.cancel()

    async def _await_delivery(self, further: int = 1) -> float:
        """Seconds until every pair has delivered a message whose send had not begun."""
        began, marks = trio.current_time(), {pair: pair.sent + further for pair in self.pairs}
        with trio.fail_after(PATIENCE_SECONDS):
            while not all(mark in pair.arrivals for pair, mark in marks.items()):
                await trio.sleep(0.02)
        return round(trio.current_time() - began, 2)

    async def _check_presence(self) -> None:
        """Every node, the victim too, must show every serve loop as connected."""
        for node in self._nodes:
            for pair in self.pairs[::2]:
                async with connect(node.url, pair.tokens[1]) as receiver:
                    await _eventually(receiver, lambda me: me.connected)

    @asynccontextmanager
    async def _clients(self) -> AsyncIterator[list[list[Agent]]]:
        """Each pair's sender and receiver start on different nodes."""
        async with AsyncExitStack() as stack:

            async def client(token: str, first: int) -> Agent:
                urls = [self._nodes[(first + step) % 3].url for step in range(3)]
                return await self.history.watch(await stack.enter_async_context(connect(urls, token)))

            yield [
                [await client(token, number + side) for side, token in enumerate(pair.tokens)]
                for number, pair in enumerate(self.pairs)
            ]


async def _eventually(agent: Agent, holds: Callable[[Any], bool]) -> None:
    with trio.fail_after(PATIENCE_SECONDS):
        while not holds(await patiently(agent.link, WhoAmI())):
            await trio.sleep(0.02)


def run(folder: Path, *, faults: list[str], rounds: int, rate: float, within: float) -> dict[str, Any]:
    with throwaway(parent=folder) as database, ExitStack() as running:
        nodes = [Server(folder / str(number)) for number in range(3)]
        for node in nodes:
            node.home.mkdir(parents=True)
            node.db = f"{database.url()}?application_name={node.home.parent.name}"  # type: ignore[assignment]
            running.enter_context(node)
        chaos = Chaos(database, nodes, rate)
        trio.run(chaos.run, faults * rounds)
    found = [str(violation) for violation in check(chaos.history)]
    for number, pair in enumerate(chaos.pairs):
        if list(pair.arrivals) != list(range(pair.sent)):
            found.append(f"Pair {number} did not get its {pair.sent} messages in order")
    for fault, times in chaos.seconds_to_resume.items():
        if max(times) > within:
            found.append(f"Delivery took {max(times)} s to resume after a {fault}")
    confirmed = sum(pair.sent for pair in chaos.pairs)
    return {"confirmed": confirmed, "seconds_to_resume": chaos.seconds_to_resume, "faults": found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--rounds", type=int, default=6, help="of every fault")
    parser.add_argument("--rate", type=float, default=1_000, help="messages a second, at most")
    parser.add_argument("--within", type=float, default=5, help="seconds for delivery to resume")
    with scratch() as folder:
        conclude(run(folder, **vars(parser.parse_args())))
