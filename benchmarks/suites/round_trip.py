"""Latency, embedded. Imports wait until a trial runs, so its process holds one contender's libraries."""

from ..harness import Figures, Metric, Suite, Target, Trial

COUNT = 2000  # the slowest contenders make fewer, to finish in seconds
PARTIES = ["bench/asker", "bench/responder"]

TRIO = "meshcore, trio"
NATS_SYNCED = "NATS JetStream, sync always"
A2A_SQLITE = "a2a-sdk, SQLite"

suite = Suite(
    title="Round trip",
    about="""
        One agent asks, another echoes the text and the data, and the first waits for that reply before it
        asks again. Where there are mailboxes, both the request and the reply are stored and acknowledged.
    """,
    metrics=[Metric("p50_ms", "p50, ms"), Metric("p99_ms", "p99, ms")],
    targets=[Target(TRIO, "p50_ms", must=1, goal=2, against=[NATS_SYNCED])],
)


@suite.contender("meshcore, asyncio", loop="asyncio", note="synced")
@suite.contender(TRIO, note="synced")
async def embedded(trial: Trial) -> Figures:
    from ..workloads import agents

    async with agents.embedded(trial.folder / "mesh.db", PARTIES) as [asker, responder]:
        return await agents.ask_and_answer(asker, responder, trial.size(COUNT))


@suite.contender("meshcore, blocking", note="synced")
def blocking(trial: Trial) -> Figures:
    from ..workloads import blocking_agents

    with blocking_agents.embedded(trial.folder / "mesh.db", PARTIES) as [asker, responder]:
        return blocking_agents.ask_and_answer(asker, responder, trial.size(COUNT))


@suite.contender("Redis Streams", loop="uvloop", note="synced")
async def redis(trial: Trial) -> Figures:
    from ..peers import redis_streams

    return await redis_streams.ask_and_answer(trial.folder, trial.size(COUNT))


@suite.contender(NATS_SYNCED, loop="uvloop", note="synced")
async def nats_synced(trial: Trial) -> Figures:
    from ..peers import jetstream

    return await jetstream.ask_and_answer(trial.folder, trial.size(COUNT), synced=True)


@suite.contender("NATS JetStream, default", loop="uvloop", note="not synced")
async def nats_default(trial: Trial) -> Figures:
    from ..peers import jetstream

    return await jetstream.ask_and_answer(trial.folder, trial.size(COUNT), synced=False)


@suite.contender("autogen-core, RoutedAgent", loop="uvloop", note="stores nothing")
async def autogen_routed(trial: Trial) -> Figures:
    from ..peers import autogen

    return await autogen.ask_and_answer(trial.size(COUNT))


@suite.contender("persist-queue", note="synced")
def persistent_queues(trial: Trial) -> Figures:
    from ..peers import persist_queue

    return persist_queue.ask_and_answer(trial.folder, trial.size(500))


@suite.contender("a2a-sdk, in memory", loop="uvloop", note="stores nothing")
async def a2a_in_memory(trial: Trial) -> Figures:
    from ..peers import a2a_sdk

    return await a2a_sdk.ask_and_answer(None, trial.size(500))


@suite.contender(A2A_SQLITE, loop="uvloop", note="synced")
async def a2a_on_sqlite(trial: Trial) -> Figures:
    from ..peers import a2a_sdk

    return await a2a_sdk.ask_and_answer(trial.folder / "tasks.db", trial.size(300))
