"""Delivery by webhook."""

from ..harness import Figures, Metric, Suite, Trial
from . import fan

EACH = 100

suite = Suite(
    title="Webhooks",
    about="""
        The fan, with each of the 64 receivers served by a webhook on loopback that verifies every signature. The
        senders use the stream and outrun the webhooks, so latency is mostly time in the mailbox. The clock stops at
        the last ack. CPU is for each message.
    """,
    metrics=[*fan.suite.metrics[:3], Metric("server_cpu_us", "Server CPU, µs")],
)


@suite.contender("meshcore, webhooks", loop="uvloop", note="synced")
async def webhooks(trial: Trial) -> Figures:
    from ..workloads import rest

    return await rest.webhooks(trial.folder, trial.size(EACH))
