"""Sends over REST, beside a2a-sdk."""

from ..harness import Figures, Metric, Suite, Target, Trial
from . import fan

EACH = 100
REST = "meshcore, REST, httpx"

suite = Suite(
    title="Sends over REST",
    about="""
        64 senders, each on a connection of its own, post to `meshcore serve` and await every receipt. Latency runs
        to the receipt, and nothing reads the mailboxes until the clock has stopped. a2a-sdk has no mailbox, so its
        call includes an echoing agent. Its client uses httpx too. CPU is for each message.
    """,
    metrics=[
        *fan.suite.metrics[:3],
        Metric("cpu_us", "Client CPU, µs"),
        Metric("server_cpu_us", "Server CPU, µs"),
    ],
    targets=[Target(REST, "per_second", must=1.5, against=[fan.A2A_MEMORY])],
)


@suite.contender(REST, loop="uvloop", note="synced")
async def with_httpx(trial: Trial) -> Figures:
    from ..workloads import rest

    return await rest.sends(trial.folder, rest.httpx_client, trial.size(EACH))


@suite.contender("meshcore, REST, bare sockets", loop="uvloop", note="synced")
async def with_bare_sockets(trial: Trial) -> Figures:
    from ..workloads import rest

    return await rest.sends(trial.folder, rest.bare_client, trial.size(EACH))


suite.borrow(fan.suite, fan.A2A_MEMORY)
