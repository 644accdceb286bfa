"""The owner's page, on a large account."""

from ..harness import Figures, Metric, Suite, Target, Trial

PAGE = "meshcore, SQLite"
MESSAGES = 1_000_000

suite = Suite(
    title="The owner's page",
    about="""
        One account with 1,000 agents and a million messages. One agent has 1,000 conversations, one group has
        1,000 members, and 200 each of held messages, escalations and dead letters wait. Each kind of page is
        fetched from `meshcore serve` in its own process, which is restarted for each so that the first load after
        signing in finds no agent in memory. Times run to the last byte, and are medians of ten but for the first load.
    """,
    metrics=[
        Metric("slowest_ms", "Slowest page, ms"),
        Metric("slowest_first_ms", "Slowest first load, ms"),
        Metric("agents_ms", "Agents, ms"),
        Metric("busy_agent_ms", "1,000 conversations, ms"),
        Metric("watched_ms", "200 messages, ms"),
    ],
    targets=[Target(PAGE, "slowest_ms", must=100), Target(PAGE, "slowest_first_ms", must=100)],
    timeout_seconds=1_200,
)


@suite.contender(PAGE)
async def pages(trial: Trial) -> Figures:
    from ..workloads import page

    account = await page.fill(trial.folder / "mesh.db", trial.size(MESSAGES))
    return page.load_each(trial.folder, account)
