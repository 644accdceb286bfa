"""The workloads on meshcore's `Agent`, embedded or remote, on trio or asyncio."""

from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from meshcore import Agent, Limits, Message, Reply, open_mesh

from ..harness import Figures
from .fan import WIDTH, Fan
from .letters import Letter
from .round_trip import Echo, round_trip
from .timing import WrongResult

NO_RATE_LIMITS = Limits(participant_per_minute=None, account_per_minute=None)
SENDERS = [f"bench/sender-{index}" for index in range(WIDTH)]
RECEIVERS = [f"bench/receiver-{index}" for index in range(WIDTH)]


@asynccontextmanager
async def embedded(store: Path | str, handles: Sequence[str]) -> AsyncIterator[list[Agent]]:
    """These agents, on a mesh with every default but the rate limits."""
    async with open_mesh(store, limits=NO_RATE_LIMITS) as mesh:
        yield [await mesh.agent(handle) for handle in handles]


async def fan(
    senders: Sequence[Agent], receivers: Sequence[Agent], each: int, *, spread: bool = False
) -> Figures:
    """Keep `each` under the receivers' capacity, so that one that lags does not refuse a send."""
    workload = Fan(each, width=len(senders), spread=spread)
    handles = [receiver.handle for receiver in receivers]
    latest: dict[int, Message] = {}  # for each receiver, until its ack is seen

    async def serve(index: int) -> None:
        async def handle(message: Message) -> None:
            latest[index] = message
            workload.arrived(message.text, message.data)

        await receivers[index].serve(handle)

    def send(sender: int, receiver: int, letter: Letter) -> Awaitable[object]:
        return senders[sender].send(handles[receiver], letter.text, data=letter.data, client_id=letter.key)

    async def forget_if_acknowledged(index: int, message: Message) -> None:
        data: Any = message.data
        if await senders[workload.sender_of(data["number"])].status(message.id) == "acknowledged":
            del latest[index]

    async def acknowledged() -> bool:
        # A serve loop acknowledges after its handler returns, so only the mesh can say when that is done.
        async with anyio.create_task_group() as checks:
            for index, message in list(latest.items()):
                checks.start_soon(forget_if_acknowledged, index, message)
        return not latest

    async with anyio.create_task_group() as serving:
        for index in range(len(receivers)):
            serving.start_soon(serve, index)
        await workload.run(send, acknowledged)
        serving.cancel_scope.cancel()
    for receiver in receivers:
        if await receiver.read():
            raise WrongResult(f"{receiver.handle} still has mail")
    return workload.figures()


async def ask_and_answer(asker: Agent, responder: Agent, count: int) -> Figures:
    async def echo(message: Message) -> Reply:
        return Reply(message.text, data=message.data)

    async def ask(letter: Letter) -> Echo:
        answer = await asker.ask(responder.handle, letter.text, data=letter.data, client_id=letter.key)
        return answer.text, answer.data

    async with anyio.create_task_group() as serving:
        serving.start_soon(responder.serve, echo)
        figures = await round_trip(ask, count)
        serving.cancel_scope.cancel()
    return figures
