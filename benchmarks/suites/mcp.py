"""What a coding session waits for: its bridge, its hooks, and its mail."""

from ..harness import Figures, Metric, Suite, Target, Trial

STDIO = "meshcore, stdio"
HTTP = "meshcore, HTTP"

suite = Suite(
    title="MCP",
    about="""
        The official Python client drives a real server. *Reach* runs from the start of one session's `send`
        call until another's waiting `read` returns it; over stdio, each has a bridge process of its own.
        *Ready* runs from launching a bridge until it has listed its tools and answered `whoami`: with the
        server running, and *cold*, when the bridge must start it. *Hook* is one `PostToolUse` hook with no
        mail, from launch to exit, shell included. All are medians but the p99.
    """,
    metrics=[
        Metric("p50_ms", "reach p50, ms"),
        Metric("p99_ms", "reach p99, ms"),
        Metric("ready_ms", "ready, ms"),
        Metric("cold_ms", "ready cold, ms"),
        Metric("hook_ms", "hook, ms"),
    ],
    targets=[
        Target(STDIO, "p50_ms", must=10),
        Target(HTTP, "p50_ms", must=10),
        Target(STDIO, "ready_ms", must=1500),
        Target(STDIO, "cold_ms", must=1500),
        Target(STDIO, "hook_ms", must=200),
    ],
)


@suite.contender(STDIO, note="synced")
async def stdio(trial: Trial) -> Figures:
    from ..workloads import sessions

    with sessions.private_home(trial.folder):
        cold = await sessions.time_to_ready(max(1, trial.size(5)), cold=True)
        ready = await sessions.time_to_ready(max(1, trial.size(5)), cold=False)
        async with sessions.bridge("bench/writer") as writer, sessions.bridge("bench/reader") as reader:
            reach = await sessions.reach(writer, reader, trial.size(500))
            hook = await sessions.time_hook(max(3, trial.size(20)))
    return {**reach, "ready_ms": ready, "cold_ms": cold, "hook_ms": hook}


@suite.contender(HTTP, note="synced")
async def http(trial: Trial) -> Figures:
    from ..workloads import sessions

    with sessions.private_home(trial.folder):
        async with sessions.over_http("bench/writer") as writer, sessions.over_http("bench/reader") as reader:
            return await sessions.reach(writer, reader, trial.size(500))
