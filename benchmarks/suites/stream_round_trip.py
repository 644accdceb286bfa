"""Latency over the stream."""

from ..harness import Figures, Suite, Target, Trial
from . import round_trip

STREAM = "meshcore, stream"

suite = Suite(
    title="Round trip over the stream",
    about="The round trip, with `meshcore serve` in a process of its own and a connection for each of the two agents.",
    metrics=round_trip.suite.metrics,
    targets=[Target(STREAM, "p50_ms", must=3, goal=5, against=[round_trip.A2A_SQLITE])],
)


@suite.contender("meshcore, stream, uvloop", loop="uvloop", note="synced")
@suite.contender(STREAM, note="synced")
async def stream(trial: Trial) -> Figures:
    from ..workloads import agents, streamed

    async with (
        streamed.served(trial.folder, round_trip.PARTIES) as mesh,
        mesh.agents(1) as [asker, responder],
    ):
        return await agents.ask_and_answer(asker, responder, trial.size(round_trip.COUNT))


suite.borrow(round_trip.suite, round_trip.NATS_SYNCED, round_trip.A2A_SQLITE)
