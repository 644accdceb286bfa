"""Throughput, embedded. Imports wait until a trial runs, so its process holds one contender's libraries."""

from ..harness import Figures, Metric, Suite, Target, Trial
from ..workloads.fan import WIDTH

EACH = 500  # messages from each sender; the slowest contenders send fewer, to finish in seconds

TRIO = "meshcore, trio"
ASYNCIO = "meshcore, asyncio"
REDIS_ONE_READER = "Redis Streams, one reader"
REDIS_READER_EACH = "Redis Streams, a reader per agent"
NATS_SYNCED = "NATS JetStream, sync always"
AUTOGEN_BARE = "autogen-core, BaseAgent"
PERSIST_QUEUE = "persist-queue"
A2A_MEMORY = "a2a-sdk, in memory"

suite = Suite(
    title="Fan",
    about="""
        64 senders each send to a receiver of their own, awaiting every confirmation, and the receivers
        acknowledge. The clock stops at the last ack. Latency runs from the start of a send to its handler.
        CPU is for each message, in the agents' process only: it leaves out a peer's server.
    """,
    metrics=[
        Metric("per_second", "Messages/s", better="higher"),
        Metric("p50_ms", "p50, ms"),
        Metric("p99_ms", "p99, ms"),
        Metric("cpu_us", "CPU, µs"),
    ],
    targets=[
        Target(TRIO, "per_second", must=1, goal=2, against=[REDIS_ONE_READER, REDIS_READER_EACH]),
        Target(TRIO, "per_second", must=1, against=[AUTOGEN_BARE]),
        Target(TRIO, "per_second", must=5, against=[PERSIST_QUEUE]),
        Target(TRIO, "p99_ms", must=20),
        Target(ASYNCIO, "per_second", must=0.7, goal=0.9, against=[TRIO]),
    ],
    plot=True,
)


@suite.contender(ASYNCIO, loop="asyncio", note="synced")
@suite.contender(TRIO, note="synced")
async def embedded(trial: Trial, spread: bool = False) -> Figures:
    from ..workloads import agents

    async with agents.embedded(trial.folder / "mesh.db", agents.SENDERS + agents.RECEIVERS) as everyone:
        return await agents.fan(everyone[:WIDTH], everyone[WIDTH:], trial.size(EACH), spread=spread)


@suite.contender("meshcore, trio, all to all", note="synced")
async def all_to_all(trial: Trial) -> Figures:
    return await embedded(trial, spread=True)


@suite.contender("meshcore, blocking", note="synced")
def blocking(trial: Trial) -> Figures:
    from ..workloads import agents, blocking_agents

    with blocking_agents.embedded(trial.folder / "mesh.db", agents.SENDERS + agents.RECEIVERS) as everyone:
        return blocking_agents.fan(everyone[:WIDTH], everyone[WIDTH:], trial.size(200))


@suite.contender(REDIS_ONE_READER, loop="uvloop", note="synced")
async def redis_one_reader(trial: Trial) -> Figures:
    from ..peers import redis_streams

    return await redis_streams.fan(trial.folder, trial.size(EACH), reader_per_agent=False)


@suite.contender(REDIS_READER_EACH, loop="uvloop", note="synced")
async def redis_reader_each(trial: Trial) -> Figures:
    from ..peers import redis_streams

    return await redis_streams.fan(trial.folder, trial.size(EACH), reader_per_agent=True)


@suite.contender(NATS_SYNCED, loop="uvloop", note="synced")
async def nats_synced(trial: Trial) -> Figures:
    from ..peers import jetstream

    return await jetstream.fan(trial.folder, trial.size(EACH), synced=True)


@suite.contender("NATS JetStream, default", loop="uvloop", note="not synced")
async def nats_default(trial: Trial) -> Figures:
    from ..peers import jetstream

    return await jetstream.fan(trial.folder, trial.size(EACH), synced=False)


@suite.contender(AUTOGEN_BARE, loop="uvloop", note="stores nothing")
async def autogen_bare(trial: Trial) -> Figures:
    from ..peers import autogen

    return await autogen.fan(autogen.Bare, trial.size(EACH))


@suite.contender("autogen-core, RoutedAgent", loop="uvloop", note="stores nothing")
async def autogen_routed(trial: Trial) -> Figures:
    from ..peers import autogen

    return await autogen.fan(autogen.Echoing, trial.size(200))


@suite.contender(PERSIST_QUEUE, note="synced")
def persistent_queues(trial: Trial) -> Figures:
    from ..peers import persist_queue

    return persist_queue.fan(trial.folder, trial.size(100))


@suite.contender(A2A_MEMORY, loop="uvloop", note="stores nothing")
async def a2a_in_memory(trial: Trial) -> Figures:
    from ..peers import a2a_sdk

    return await a2a_sdk.fan(None, trial.size(25))


@suite.contender("a2a-sdk, SQLite", loop="uvloop", note="synced")
async def a2a_on_sqlite(trial: Trial) -> Figures:
    from ..peers import a2a_sdk

    return await a2a_sdk.fan(trial.folder / "tasks.db", trial.size(8))
