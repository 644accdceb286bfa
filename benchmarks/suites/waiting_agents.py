"""What an agent costs while it waits for mail."""

import gc
import os
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any

import anyio

from meshcore import Agent, Message, open_mesh

from ..harness import Figures, Metric, Suite, Target, Trial
from ..workloads.agents import NO_RATE_LIMITS
from ..workloads.wide import at_once

AGENTS = 10_000
ROWS = ["serve, trio", "serve, asyncio", "read, trio"]

suite = Suite(
    title="Waiting agents",
    about="""
        10,000 embedded agents, each with a task that waits in `serve` or in `read`. The growth of the process's
        resident memory, mesh and client together, from before the agents are created until all are waiting; and
        again once each has handled a message, which adds a conversation and the changes not yet filed.
    """,
    metrics=[Metric("each_kib", "For each, KiB"), Metric("used_kib", "After a message each, KiB")],
    targets=[Target(row, "each_kib", must=20, goal=10) for row in ROWS],
)

Handler = Callable[[Message], Awaitable[None]]


@suite.contender(ROWS[1], loop="asyncio")
@suite.contender(ROWS[0])
async def serving(trial: Trial) -> Figures:
    return await _measure(trial, Agent.serve)


@suite.contender(ROWS[2])
async def reading(trial: Trial) -> Figures:
    async def read(agent: Agent, handle: Handler) -> None:
        while True:
            for message in await agent.read(wait=3600):
                await message.ack()
                await handle(message)

    return await _measure(trial, read)


async def _measure(trial: Trial, wait: Callable[[Agent, Handler], Coroutine[Any, Any, None]]) -> Figures:
    count, handled = trial.size(AGENTS), 0

    async def handle(message: Message) -> None:
        nonlocal handled
        handled += 1

    async def start(index: int) -> None:
        readers.start_soon(wait, await mesh.agent(f"bench/agent-{index}"), handle)

    async def growth_when_waiting(messages: int) -> float:
        with anyio.fail_after(120):
            while handled < messages or len(mesh.node.world.waiting.parked) < count:
                await anyio.sleep(0.05)
        return (_resident_kib() - before) / count

    async with open_mesh(trial.folder / "mesh.db", limits=NO_RATE_LIMITS) as mesh:
        sender = await mesh.agent("bench/sender")
        before = _resident_kib()
        async with anyio.create_task_group() as readers:
            await at_once(start, range(count))
            figures = {"each_kib": await growth_when_waiting(0)}
            await at_once(lambda index: sender.send(f"bench/agent-{index}", "Hello"), range(count))
            figures["used_kib"] = await growth_when_waiting(count)
            readers.cancel_scope.cancel()
    return figures


def _resident_kib() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1024
