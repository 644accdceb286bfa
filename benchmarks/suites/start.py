"""How long a mesh with a large backlog takes to start."""

import os
import shutil
import sys
from pathlib import Path
from time import perf_counter

import anyio

from meshcore import Agent, open_mesh

from ..harness import Figures, Metric, Suite, Target, Trial
from ..workloads.letters import letters
from ..workloads.stocked import NO_LIMITS, stocked

WAITING = 1_000_000
UNFILED = 20_000

SPREAD = "a million waiting for 1,000 agents"
DEEP = "a million waiting for one agent"
CRASHED = "the same, after a crash"

suite = Suite(
    title="Start",
    about="""
        From launching a new Python process, imports included, until a handler in it has its first message. Memory
        is that process's peak. The crash follows 20,000 more sends, which leave a long journal to replay.
    """,
    metrics=[
        Metric("seconds", "First delivery, s"),
        Metric("cpu_seconds", "CPU, s"),
        Metric("peak_mib", "Memory, MiB"),
    ],
    targets=[
        target
        for name in (SPREAD, DEEP, CRASHED)
        for target in (Target(name, "seconds", must=2, goal=1), Target(name, "peak_mib", must=150, goal=100))
    ],
)


@suite.contender("one waiting")
async def nearly_empty(trial: Trial) -> Figures:
    return await _start(await _with_backlog(trial, 1, 1))


@suite.contender(SPREAD)
async def spread(trial: Trial) -> Figures:
    return await _start(await _with_backlog(trial, trial.size(1_000), WAITING // 1_000))


@suite.contender(DEEP)
async def deep(trial: Trial) -> Figures:
    return await _start(await _with_backlog(trial, 1, trial.size(WAITING)))


@suite.contender(CRASHED)
async def crashed(trial: Trial) -> Figures:
    store, remains = await _with_backlog(trial, 1, trial.size(WAITING)), trial.folder / "crashed.db"
    pending = letters(trial.size(UNFILED))

    async def send_all(sender: Agent) -> None:
        while pending:
            letter = pending.pop()
            await sender.send("bench/receiver-0", letter.text, data=letter.data, client_id=letter.key)

    async with open_mesh(store, limits=NO_LIMITS) as mesh:
        sender = await mesh.agent("bench/sender-0")
        async with anyio.create_task_group() as sends:
            for _ in range(64):
                sends.start_soon(send_all, sender)
        # A clean stop would file the journal, so the files are taken as a kill would leave them.
        for suffix in ("", "-wal"):
            shutil.copyfile(f"{store}{suffix}", f"{remains}{suffix}")
    os.sync()
    return await _start(remains)


async def _with_backlog(trial: Trial, agents: int, each: int) -> Path:
    pairs = [(f"bench/sender-{index}", f"bench/receiver-{index}") for index in range(agents)]
    return await stocked(trial.folder, pairs, each, acknowledged=False)


async def _start(store: Path) -> Figures:
    command = [sys.executable, "-m", "benchmarks.workloads.first_delivery", str(store), "bench/receiver-0"]
    started, before = perf_counter(), os.times()
    peak_kib = int((await anyio.run_process(command, stderr=None)).stdout)
    seconds, after = perf_counter() - started, os.times()
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_mib": peak_kib / 1024}
