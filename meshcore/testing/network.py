"""A simulated client's connection. Like a real one it reconnects, to any node, and sends again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import attrs
import trio

from ..actors.calls import Call
from ..model.commands import Ack, Command, Finish, Send
from ..model.ids import id_source
from ..model.management import SignIn
from ..model.queries import WhoAmI
from ..model.refusals import Closed, Refusal
from ..model.views import NOBODY, Caller
from .cluster import Cluster, SimulatedNode

R = TypeVar("R")


@attrs.define(eq=False)
class _Exchange:
    """A command that has no answer yet, however many times it has been sent."""

    link: "SimulatedLink"
    command: Command[Any]
    done: trio.Event | None
    result: Any = None


class _RecordedCall(Call):
    """The history is taken at the node, so it has the answers that are then lost too."""

    __slots__ = ("answered", "must_land", "record")

    def __init__(self, exchange: _Exchange, link: str | None, answered: Callable[[Any], None]) -> None:
        super().__init__(exchange.command, exchange.link.caller, link)
        self.must_land = exchange.done is None
        self.answered = answered
        self.record = exchange.link.connection.cluster.history.begin(exchange.link.who, exchange.command)

    def deliver(self) -> None:
        self.record(self.result)
        self.answered(self.result)


class Connection:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.new_id = id_source(cluster.dice)
        self.greetings: dict[Callable[[], Command[Any]], SimulatedLink] = {}
        self._pending: dict[_Exchange, Call | None] = {}
        self._node: SimulatedNode | None = None
        self._name: str | None = None
        self._open = True
        self._connect()

    def send(self, exchange: _Exchange) -> None:
        if self._open:
            self._pending[exchange] = None
            self._transmit(exchange)

    def cancel(self, exchange: _Exchange) -> None:
        if (call := self._pending.pop(exchange, None)) and self._node is not None:
            self._node.cancel(call)

    def close(self) -> None:
        """Its process has died, so nothing more is heard from it."""
        self._open = False
        self._drop()
        self._pending.clear()

    def _connect(self) -> None:
        cluster = self.cluster
        if not self._open:
            return
        if not cluster.running:
            cluster.later(cluster.dice.uniform(0.1, 1), self._connect)
            return
        self._node = cluster.dice.choice(cluster.running)
        self._node.on_loss[self._drop] = None
        self._name = self._node.open_link()
        greetings = [_Exchange(link, greeting(), None) for greeting, link in self.greetings.items()]
        self._pending = dict.fromkeys([*greetings, *self._pending])
        for exchange in list(self._pending):
            self._transmit(exchange)

    def _drop(self) -> None:
        node, self._node = self._node, None
        if node is None or self._name is None:
            return
        del node.on_loss[self._drop]
        for exchange, call in self._pending.items():
            if call is not None and exchange.done is not None:
                node.cancel(call)
        self._pending = dict.fromkeys(self._pending)
        node.close_link(self._name)
        self._name = None
        self.cluster.later(self.cluster.dice.pause(1), self._connect)

    def _transmit(self, exchange: _Exchange) -> None:
        if self._node is None:
            return
        call = _RecordedCall(exchange, self._name, partial(self._answered, exchange, self._name))
        self._pending[exchange] = call
        try:
            self._node.submit(call)
        except Refusal as refusal:
            call.result = refusal
            call.deliver()

    def _answered(self, exchange: _Exchange, over: str | None, result: object) -> None:
        cluster, dice = self.cluster, self.cluster.dice
        if over != self._name or exchange not in self._pending or isinstance(result, Closed):
            return
        if dice.strikes("lost_responses"):
            cluster.history.fault(
                "lost_responses", f"{exchange.link.who} loses a response, and its connection"
            )
            self._pending[exchange] = None
            self._drop()
            return
        repeatable = isinstance(exchange.command, Send | Ack | Finish) and not isinstance(result, Refusal)
        if repeatable and dice.strikes("duplicates"):
            cluster.later(dice.pause(3), partial(self._repeat, exchange))
        del self._pending[exchange]
        exchange.result = result
        if exchange.done is not None:
            exchange.done.set()

    def _repeat(self, exchange: _Exchange) -> None:
        if self.cluster.running:
            self.cluster.history.fault("duplicates", f"a call by {exchange.link.who} arrives again")
            with suppress(Refusal):
                self.cluster.dice.choice(self.cluster.running).submit(_RecordedCall(exchange, None, id))  # type: ignore[arg-type]


@attrs.frozen(eq=False)
class SimulatedLink:
    """It also waits out `store_unavailable`, as a careful program would, so that scenarios need not."""

    connection: Connection
    caller: Caller
    who: str

    async def call(self, command: Command[R]) -> R:
        while True:
            await trio.lowlevel.checkpoint_if_cancelled()
            exchange = _Exchange(self, command, done := trio.Event())
            self.connection.send(exchange)
            try:
                await done.wait()
            except trio.Cancelled:
                self.connection.cancel(exchange)
                raise
            result: R = exchange.result
            if not isinstance(result, Refusal):
                return result
            if result.code != "store_unavailable":
                raise result
            await trio.sleep(self.connection.cluster.dice.uniform(0.05, 1))

    def post(self, command: Command[Any]) -> None:
        self.connection.send(_Exchange(self, command, None))

    async def also(self, token: str) -> "SimulatedLink":
        link = attrs.evolve(self, caller=await attrs.evolve(self, caller=NOBODY).call(SignIn(token)))
        me = await link.call(WhoAmI())
        return attrs.evolve(link, who="the operator" if me is None else me.handle)

    def new_id(self) -> str:
        return self.connection.new_id()

    @contextmanager
    def on_reconnect(self, greeting: Callable[[], Command[Any]]) -> Iterator[None]:
        self.connection.greetings[greeting] = self
        try:
            yield
        finally:
            del self.connection.greetings[greeting]
