"""What envelopes, requests and guards cost the sends that do not use them."""

from ..harness import Figures, Metric, Suite, Target, Trial
from ..workloads.fan import WIDTH
from . import fan

OPEN_REQUESTS = 100_000

STUBBED = "features stubbed out"
PLAIN = "as shipped"
IN_USE = "guarded receivers, 100,000 requests open"

suite = Suite(
    title="The price of guards",
    about="""
        The fan of plain messages, on SQLite. The first row replaces the send path's calls for envelopes and
        guards with stubs; its inline tests of unset fields remain. In the last, every receiver has `accepts`,
        `confirm`, `max_turns` and `max_cost`, and the mesh holds 100,000 unanswered requests with deadlines.
    """,
    metrics=[
        Metric("per_second", "Messages/s", better="higher"),
        Metric("p99_ms", "p99, ms"),
        Metric("cpu_us", "CPU, µs"),
    ],
    targets=[
        Target(PLAIN, "per_second", must=0.9, against=[STUBBED]),
        Target(IN_USE, "per_second", must=0.9, against=[PLAIN]),
    ],
)


@suite.contender(STUBBED)
async def stubbed(trial: Trial) -> Figures:
    from ..workloads import requests

    with requests.features_stubbed_out():
        return await plain(trial)


@suite.contender(PLAIN)
async def plain(trial: Trial, in_use: bool = False) -> Figures:
    from meshcore import open_mesh

    from ..workloads import agents, requests

    async with open_mesh(trial.folder / "mesh.db", limits=agents.NO_RATE_LIMITS) as mesh:
        if in_use:
            await requests.open_requests(mesh, trial.size(OPEN_REQUESTS))
        settings = requests.GUARDED if in_use else {}
        everyone = [await mesh.agent(handle, **settings) for handle in agents.SENDERS + agents.RECEIVERS]
        return await agents.fan(everyone[:WIDTH], everyone[WIDTH:], trial.size(2 * fan.EACH))


@suite.contender(IN_USE)
async def in_use(trial: Trial) -> Figures:
    return await plain(trial, in_use=True)
