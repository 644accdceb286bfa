"""Whether the fan slows down as the store fills."""

from typing import TYPE_CHECKING, Any

from ..harness import Figures, Suite, Target, Trial
from ..workloads.fan import WIDTH
from . import fan

if TYPE_CHECKING:
    from meshcore import Agent

STORED = 5_000_000
EACH = 990  # enough that the run has to file its journal into the large tables

EMPTY = "meshcore, empty"
FULL = "meshcore, 5 million stored"
DEFAULT_IDS = ", default ids"

suite = Suite(
    title="A full store",
    about="""
        The fan on an empty store, and on one that holds 5 million acknowledged messages between the same
        agents, each under a random UUID as its `client_id`. The fan's own sends carry random UUIDs too, except
        in the rows that leave the id to the client. The file is about 4 GB, and in the system's cache.
    """,
    metrics=fan.suite.metrics,
    targets=[
        Target(FULL, "per_second", must=0.7, goal=0.9, against=[EMPTY]),
        Target(FULL + DEFAULT_IDS, "per_second", must=0.7, goal=0.9, against=[EMPTY + DEFAULT_IDS]),
    ],
    timeout_seconds=900,  # the first trial builds the store
)


@suite.contender(EMPTY)
async def empty(trial: Trial, default_ids: bool = False) -> Figures:
    from ..workloads import agents

    async with agents.embedded(trial.folder / "mesh.db", agents.SENDERS + agents.RECEIVERS) as everyone:
        senders = [_without_ids(agent) if default_ids else agent for agent in everyone[:WIDTH]]
        return await agents.fan(senders, everyone[WIDTH:], trial.size(EACH))


@suite.contender(FULL)
async def full(trial: Trial, default_ids: bool = False) -> Figures:
    from ..workloads import agents
    from ..workloads.stocked import stocked

    pairs = list(zip(agents.SENDERS, agents.RECEIVERS, strict=True))
    await stocked(trial.folder, pairs, trial.size(STORED) // WIDTH, acknowledged=True)
    return await empty(trial, default_ids)


@suite.contender(EMPTY + DEFAULT_IDS)
async def empty_with_default_ids(trial: Trial) -> Figures:
    return await empty(trial, default_ids=True)


@suite.contender(FULL + DEFAULT_IDS)
async def full_with_default_ids(trial: Trial) -> Figures:
    return await full(trial, default_ids=True)


def _without_ids(agent: "Agent") -> "Agent":
    send = agent.send

    def send_without_id(to: str, text: str, data: Any, client_id: str) -> Any:
        return send(to, text, data=data)

    agent.send = send_without_id  # type: ignore[assignment]
    return agent
