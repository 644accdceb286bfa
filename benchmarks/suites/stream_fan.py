"""Throughput over the stream, and latency below it."""

from ..harness import Figures, Metric, Suite, Target, Trial
from ..workloads.fan import WARM_UP, WIDTH
from . import fan

STREAM = "meshcore, stream"
HALF_PEAK = "meshcore, stream, open loop at half of peak"
OPEN_LOOP_SECONDS = 5

suite = Suite(
    title="Fan over the stream",
    about="""
        The fan, with `meshcore serve` in a process of its own and the 128 agents on one connection unless the row
        says otherwise. The open loop first measures the peak, then sends at half of it on a fixed schedule; its
        latency runs from when a send was due to its handler. CPU is for each message.
    """,
    metrics=[
        *fan.suite.metrics[:3],
        Metric("cpu_us", "Client CPU, µs"),
        Metric("server_cpu_us", "Server CPU, µs"),
    ],
    targets=[
        Target(STREAM, "per_second", must=10, against=[fan.A2A_MEMORY]),
        Target(STREAM, "per_second", must=1.5, against=[fan.NATS_SYNCED]),
        Target(STREAM, "per_second", goal=2, against=[fan.REDIS_READER_EACH]),
        Target(HALF_PEAK, "p99_ms", must=25, goal=5),
    ],
    plot=True,
)


@suite.contender("meshcore, stream, uvloop", loop="uvloop", note="synced")
@suite.contender(STREAM, note="synced")
async def stream(trial: Trial, per_connection: int | None = None) -> Figures:
    from ..workloads import agents, streamed

    each = trial.size(fan.EACH)
    async with (
        streamed.served(trial.folder, agents.SENDERS + agents.RECEIVERS) as mesh,
        mesh.agents(per_connection) as everyone,
    ):
        before = mesh.cpu_seconds()
        figures = await agents.fan(everyone[:WIDTH], everyone[WIDTH:], each)
        return {**figures, "server_cpu_us": (mesh.cpu_seconds() - before) / (each + WARM_UP) / WIDTH * 1e6}


@suite.contender("meshcore, stream, a connection per agent", note="synced")
async def connection_each(trial: Trial) -> Figures:
    return await stream(trial, per_connection=1)


@suite.contender(HALF_PEAK, note="synced")
async def half_of_peak(trial: Trial) -> Figures:
    from ..workloads import agents, streamed

    async with (
        streamed.served(trial.folder, agents.SENDERS + agents.RECEIVERS) as mesh,
        mesh.agents() as everyone,
    ):
        senders, receivers = everyone[:WIDTH], everyone[WIDTH:]
        peak = await agents.fan(senders, receivers, trial.size(fan.EACH))
        return await streamed.open_loop(
            senders, receivers, peak["per_second"] / 2, trial.size(OPEN_LOOP_SECONDS)
        )


suite.borrow(fan.suite, fan.REDIS_READER_EACH, fan.NATS_SYNCED, fan.A2A_MEMORY)
