"""What a scenario is given: a mesh to set up, processes to run its handlers in, and a way to end the faults."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from random import Random
from typing import Any

import trio

from ..client.agent import Agent
from ..client.manager import Operator
from ..client.owner import Owner
from ..client.router import Router
from ..client.serving import Handler
from ..model.management import Configure
from ..model.messages import Message
from ..model.queries import Peek
from ..model.settings import Kind
from ..model.views import OPERATOR, Caller, Participant
from .cluster import Cluster
from .faults import Faults
from .network import Connection, SimulatedLink

SETTLE_SECONDS = 3_600


class NotDrained(AssertionError):
    pass


class Simulation(Operator):
    """Used like a `Mesh`. Each agent that it gives is a client with a connection of its own."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(SimulatedLink(Connection(cluster), OPERATOR, "the operator"))
        self.history = cluster.history
        self.random = Random(cluster.dice.getrandbits(64))
        """For the scenario's own choices, so that its seed repeats them."""
        self.readers: dict[str, Agent] = {}
        """Those whose mail must drain."""
        self._cluster = cluster
        self._participants: dict[str, Participant] = {}

    def time(self) -> float:
        """The mesh's wall clock, as a Unix time. Deadlines are judged by it."""
        return self._cluster.wall_time()

    async def agent(self, handle: str, **settings: Any) -> Agent:
        return await self._join(Agent, handle, "agent", settings)

    async def session(self, handle: str, **settings: Any) -> Agent:
        return await self._join(Agent, handle, "session", settings)

    async def account(self, name: str, /, **settings: Any) -> Owner:
        owner = await self._join(Owner, name, "owner", settings)
        assert isinstance(owner, Owner)
        return owner

    def serve(self, agent: Agent, handler: Handler, **options: Any) -> None:
        """Start `agent.serve(handler, **options)` in a process that may be killed, and then starts again.

        What the handler keeps outside itself survives, as a database would. An `assert` in it fails the run.
        """
        self.readers[agent.handle] = agent
        if options.get("on_notice") is not None:
            options["on_notice"] = _inline(options["on_notice"])
        handler = handler.wrapping(_inline) if isinstance(handler, Router) else _inline(handler)
        self._cluster.nursery.start_soon(
            self._keep_serving, self._participants[agent.handle], handler, options
        )

    def start(self, task: Callable[..., Awaitable[object]], *arguments: Any) -> None:
        """Run something beside the scenario, such as a loop of reads, until the simulation ends."""
        self._cluster.nursery.start_soon(task, *arguments)

    async def settle(self, *readers: Agent) -> None:
        """Wait until the served agents, and these `readers` too, have no mail left. It ends the faults.

        They go on at first, since most of the handlers' work may still lie ahead.
        """
        self.readers |= {agent.handle: agent for agent in readers}
        drained = await self._drains_within(2 * (self._cluster.limits.lease_seconds or 60))
        self._cluster.dice.load(Faults.only())
        if not (drained or await self._drains_within(SETTLE_SECONDS)):
            raise NotDrained(
                f"There was still mail {SETTLE_SECONDS:,} virtual seconds after the faults ended."
            )

    async def _drains_within(self, seconds: float) -> bool:
        pause, give_up_at = 0.1, trio.current_time() + seconds
        while trio.current_time() < give_up_at:
            # The mailboxes are looked at in turn, so mail could slip past if anything happened meanwhile.
            seen = len(self.history.events)
            if await self._is_quiet() and len(self.history.events) == seen:
                return True
            await trio.sleep(pause)
            pause = min(pause * 1.5, 60)
        return False

    async def _is_quiet(self) -> bool:
        for agent in self.readers.values():
            for notices in (False, True):
                if await agent.link.call(Peek(notices=notices, limit=1)):
                    return False
        return True

    async def _join(self, kind: type[Agent], handle: str, role: Kind, settings: dict[str, Any]) -> Agent:
        me = await self.link.call(Configure(handle, settings, role))
        agent = kind(SimulatedLink(Connection(self._cluster), Caller(me.id), me.handle), me)
        self._participants[me.handle] = me
        self.history.include(agent, me)
        return agent

    async def _keep_serving(self, me: Participant, handler: Handler, options: dict[str, Any]) -> None:
        cluster = self._cluster
        while True:
            process = _Process(cluster, me)
            cluster.on_power_loss[process.stop] = None
            with process.life:
                await process.agent.serve(partial(process.handle, handler), **options)
            del cluster.on_power_loss[process.stop]
            await trio.sleep(cluster.dice.pause(3))


class _Process:
    def __init__(self, cluster: Cluster, me: Participant) -> None:
        self._cluster = cluster
        self._connection = Connection(cluster)
        self.agent = Agent(SimulatedLink(self._connection, Caller(me.id), me.handle), me)
        self.life = trio.CancelScope()
        self._handling: set[str] = set()

    def stop(self) -> None:
        self._connection.close()
        self.life.cancel()

    async def handle(self, handler: Handler, message: Message) -> Any:
        try:
            assert message.id not in self._handling, f"one serve loop is handling {message.id} twice at once"
            self._handling.add(message.id)
            return await self._handle_with_faults(handler, message)
        except AssertionError as error:
            self._cluster.nursery.start_soon(
                _fail_with, error
            )  # The serve loop would only retry the message.
            raise
        finally:
            self._handling.discard(message.id)

    async def _handle_with_faults(self, handler: Handler, message: Message) -> Any:
        cluster, dice = self._cluster, self._cluster.dice
        if dice.strikes("slow_handlers"):
            seconds = dice.pause(2 * (cluster.limits.lease_seconds or 60))
            cluster.history.fault(
                "slow_handlers", f"{self.agent.handle} takes {seconds:.1f} s longer over {message.id}"
            )
            await trio.sleep(seconds)
        await trio.lowlevel.checkpoint_if_cancelled()
        doomed = dice.strikes("handler_crashes")
        if doomed:
            cluster.later(dice.pause(2), partial(self._crash, "while it handles", message))
        result = await handler(message)
        if doomed:
            self._crash("before it acknowledges", message)
        return result

    def _crash(self, when: str, message: Message) -> None:
        if not self.life.cancel_called:
            self._cluster.history.fault(
                "handler_crashes", f"{self.agent.handle} is killed {when} {message.id}"
            )
            self.stop()


def _inline(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """A plain function would be given a thread, which no seed can repeat."""

    async def call(*arguments: Any) -> Any:
        result = function(*arguments)
        return await result if inspect.isawaitable(result) else result

    return call


async def _fail_with(error: Exception) -> None:
    raise error
