"""One post to a full group channel."""

from ..harness import Figures, Metric, Suite, Target, Trial

EMBEDDED = "meshcore, embedded"
STREAM = "meshcore, stream"
MEMBERS = [f"bench/member-{index}" for index in range(1_000)]
POSTS = 100

suite = Suite(
    title="A post to 1,000 members",
    about="""
        A group at its limit of 1,000 members, on SQLite: one posts, and the other 999 run serve loops. Time runs
        from the send to the last member's handler. Over the stream, `meshcore serve` has its own process, and there
        are 100 members on each connection. Copies counts one post's text in the whole database.
    """,
    metrics=[Metric("p50_ms", "p50, ms"), Metric("worst_ms", "Worst, ms"), Metric("copies", "Copies stored")],
    targets=[
        Target(name, metric, must=must)
        for name in (EMBEDDED, STREAM)
        for metric, must in (("p50_ms", 250), ("copies", 1))
    ],
)


@suite.contender(EMBEDDED, note="synced")
async def embedded(trial: Trial) -> Figures:
    from ..workloads import agents, group_post

    async with agents.embedded(trial.folder / "mesh.db", MEMBERS) as members:
        figures = await group_post.post(members, trial.size(POSTS))
    return {**figures, "copies": await group_post.copies(trial.folder / "mesh.db")}


@suite.contender(STREAM, note="synced")
async def stream(trial: Trial) -> Figures:
    from ..workloads import group_post, streamed

    async with streamed.served(trial.folder, MEMBERS) as mesh, mesh.agents(100) as members:
        figures = await group_post.post(members, trial.size(POSTS))
    return {**figures, "copies": await group_post.copies(trial.folder / "mesh.db")}
