"""autogen-core's in-process runtime, which stores nothing and passes objects by reference."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from autogen_core import (
    AgentId,
    BaseAgent,
    MessageContext,
    RoutedAgent,
    SingleThreadedAgentRuntime,
    message_handler,
)

from ..harness import Figures
from ..workloads.fan import Fan
from ..workloads.letters import Letter
from ..workloads.round_trip import Echo, round_trip

Work = Callable[[str, Any], None]


@dataclass
class Note:
    text: str
    data: dict[str, Any]


class Bare(BaseAgent):
    """The least that an agent can be."""

    def __init__(self, work: Work) -> None:
        super().__init__("bare")
        self._work = work

    async def on_message_impl(self, message: Any, ctx: MessageContext) -> None:
        self._work(message.text, message.data)


class Echoing(RoutedAgent):
    """An agent as autogen's manual writes them."""

    def __init__(self, work: Work) -> None:
        super().__init__("echoing")
        self._work = work

    @message_handler
    async def echo(self, message: Note, ctx: MessageContext) -> Note:
        self._work(message.text, message.data)
        return Note(message.text, message.data)


@asynccontextmanager
async def running(kind: type[Bare | Echoing], work: Work) -> AsyncIterator[SingleThreadedAgentRuntime]:
    runtime = SingleThreadedAgentRuntime()
    await kind.register(runtime, "receiver", lambda: kind(work))  # type: ignore[arg-type, return-value]
    runtime.start()
    yield runtime
    await runtime.stop_when_idle()


async def fan(kind: type[Bare | Echoing], each: int) -> Figures:
    workload = Fan(each)
    receivers = [AgentId("receiver", str(index)) for index in range(workload.width)]

    def send(sender: int, receiver: int, letter: Letter) -> Awaitable[object]:
        return runtime.send_message(
            Note(letter.text, letter.data), receivers[receiver], message_id=letter.key
        )

    async with running(kind, workload.arrived) as runtime:
        await workload.run(send)  # a send returns after its handler, so there is no ack to wait for
    return workload.figures()


async def ask_and_answer(count: int) -> Figures:
    responder = AgentId("receiver", "responder")

    async def ask(letter: Letter) -> Echo:
        reply = await runtime.send_message(Note(letter.text, letter.data), responder, message_id=letter.key)
        return reply.text, reply.data

    async with running(Echoing, lambda text, data: None) as runtime:
        return await round_trip(ask, count)
