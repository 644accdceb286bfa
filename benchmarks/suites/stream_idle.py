"""What idle connections cost the server."""

from ..harness import Figures, Metric, Suite, Target, Trial

CONNECTIONS = 2_000
IDLE = "meshcore, 2,000 connections"

suite = Suite(
    title="Idle connections",
    about="""
        The whole of `meshcore serve`, while 2,000 agents each hold a signed-in connection that carries only
        heartbeats.
    """,
    metrics=[
        Metric("resident_mib", "Resident, MiB"),
        Metric("each_kib", "For each, KiB"),
        Metric("cpu_percent", "CPU, % of a core"),
    ],
    targets=[Target(IDLE, "resident_mib", must=120)],
)


@suite.contender(IDLE)
async def idle(trial: Trial) -> Figures:
    import resource

    from ..workloads import streamed

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    handles = [f"bench/idle-{index}" for index in range(trial.size(CONNECTIONS))]
    async with streamed.served(trial.folder, handles) as mesh:
        return await streamed.idle(mesh)
