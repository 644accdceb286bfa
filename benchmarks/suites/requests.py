"""Requests: what they cost while they wait, and what a type, a schema and a budget add to one."""

import time

import anyio

from ..harness import Figures, Metric, Suite, Target, Trial
from .guards import OPEN_REQUESTS

IDLE_SECONDS = 35  # longer than the node's longest sleep, so that a waking is counted
ASKS = 2000

MANY_OPEN = "idle, 100,000 requests open"

suite = Suite(
    title="Requests",
    about="""
        An idle mesh on SQLite is watched for 35 seconds, from a second after its last send; each open request
        has a deadline of its own. The round trips are one `ask` at a time. A typed one is checked against the
        responder's JSON Schema, routed to an attrs class, and charged to its thread's budget.
    """,
    metrics=[
        Metric("idle_cpu_ms", "Idle CPU, ms a minute"),
        Metric("p50_ms", "p50, ms"),
        Metric("p99_ms", "p99, ms"),
    ],
    targets=[
        Target(MANY_OPEN, "idle_cpu_ms", must=60, goal=6)
    ],  # a thousandth of a core, and a tenth of that
)


@suite.contender("idle, no requests")
async def idle(trial: Trial, count: int = 0) -> Figures:
    from meshcore import open_mesh

    from ..workloads import agents, requests

    async with open_mesh(trial.folder / "mesh.db", limits=agents.NO_RATE_LIMITS) as mesh:
        await requests.open_requests(mesh, count)
        await anyio.sleep(1)
        seconds, started = trial.size(IDLE_SECONDS), time.process_time()
        await anyio.sleep(seconds)
        return {"idle_cpu_ms": (time.process_time() - started) * 1000 * 60 / seconds}


@suite.contender(MANY_OPEN)
async def idle_with_requests(trial: Trial) -> Figures:
    return await idle(trial, trial.size(OPEN_REQUESTS))


@suite.contender("round trip, untyped", note="synced")
async def untyped(trial: Trial) -> Figures:
    from ..workloads import agents

    async with agents.embedded(trial.folder / "mesh.db", ["bench/asker", "bench/responder"]) as pair:
        return await agents.ask_and_answer(pair[0], pair[1], trial.size(ASKS))


@suite.contender("round trip, typed with a schema", note="synced")
async def typed(trial: Trial) -> Figures:
    from meshcore import open_mesh

    from ..workloads import agents, requests

    async with open_mesh(trial.folder / "mesh.db", limits=agents.NO_RATE_LIMITS) as mesh:
        asker = await mesh.agent("bench/asker")
        responder = await mesh.agent("bench/responder", **requests.GUARDED)
        return await requests.typed_round_trip(asker, responder, trial.size(ASKS))
