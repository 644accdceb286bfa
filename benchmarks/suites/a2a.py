"""A2A through the mesh, beside a2a-sdk's own server."""

from ..harness import Figures, Suite, Target, Trial
from . import round_trip

MESH = "meshcore, A2A"
FEW, MANY = "ListTasks, 2,000 tasks stored", "ListTasks, 50,000 tasks stored"
PAGES = 50

suite = Suite(
    title="A2A",
    about="""
        The official client makes one blocking `SendMessage` at a time. Through `meshcore serve`, the task and its
        answer are each synced, and the agent is outside the server, on a stream. In a2a-sdk's server the agent is
        inside. The listings fetch a first page of 50 tasks.
    """,
    metrics=round_trip.suite.metrics,
    targets=[Target(MESH, "p50_ms", must=1, against=[round_trip.A2A_SQLITE])],
)


@suite.contender(MESH, loop="uvloop", note="synced")
async def through_the_mesh(trial: Trial) -> Figures:
    from ..workloads import tasks

    return await tasks.ask_and_answer(trial.folder, trial.size(round_trip.COUNT))


suite.borrow(round_trip.suite, round_trip.A2A_SQLITE)


@suite.contender(FEW, loop="uvloop")
async def listing(trial: Trial, stored: int = 2_000) -> Figures:
    from ..workloads import tasks

    return await tasks.listing(trial.folder, trial.size(stored), trial.size(PAGES))


@suite.contender(MANY, loop="uvloop")
async def long_listing(trial: Trial) -> Figures:
    return await listing(trial, 50_000)
