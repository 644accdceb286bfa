"""Throughput and latency from one node to another."""

from ..harness import Figures, Metric, Suite, Target, Trial
from ..workloads.fan import WARM_UP, WIDTH
from . import fan, stream_fan

ACROSS = "meshcore, two nodes"
STEADY = "meshcore, two nodes, open loop at 1,000 a second"
STEADY_SECONDS = 20

suite = Suite(
    title="Fan across two nodes",
    about="""
        The fan over the stream, with the senders on one `meshcore serve` and the receivers on another. Both,
        their PostgreSQL and the client share the machine, and PostgreSQL's log segments exist already, as on a
        server that has run for a while. The baseline is one server on SQLite. The open loop's latency runs from
        when a send was due to its handler. CPU is for each message; the server's is that of both nodes.
    """,
    metrics=[*stream_fan.suite.metrics, Metric("database_cpu_us", "PostgreSQL CPU, µs")],
    targets=[
        Target(ACROSS, "per_second", must=0.5, against=[stream_fan.STREAM]),
        Target(STEADY, "p99_ms", must=25),
    ],
)


@suite.contender(ACROSS, note="synced")
async def across(trial: Trial) -> Figures:
    from ..workloads import agents, nodes

    each = trial.size(fan.EACH)
    async with (
        nodes.two_nodes(trial.folder, agents.SENDERS, agents.RECEIVERS) as pair,
        pair.one.agents() as senders,
        pair.other.agents() as receivers,
    ):
        before = pair.cpu_seconds()
        figures = await agents.fan(senders, receivers, each)
        for key, start, end in zip(
            ("server_cpu_us", "database_cpu_us"), before, pair.cpu_seconds(), strict=True
        ):
            figures[key] = (end - start) / (each + WARM_UP) / WIDTH * 1e6
        return figures


@suite.contender(STEADY, note="synced")
async def steady(trial: Trial) -> Figures:
    from ..workloads import agents, nodes, streamed

    async with (
        nodes.two_nodes(trial.folder, agents.SENDERS, agents.RECEIVERS) as pair,
        pair.one.agents() as senders,
        pair.other.agents() as receivers,
    ):
        await agents.fan(senders, receivers, 1)  # Opens the conversations.
        return await streamed.open_loop(senders, receivers, 1_000, trial.size(STEADY_SECONDS))


suite.borrow(stream_fan.suite, stream_fan.STREAM)
