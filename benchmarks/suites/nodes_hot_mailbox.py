"""One mailbox that two nodes share, with a small backlog and with a large one."""

from functools import partial

from ..harness import Figures, Metric, Suite, Target, Trial

TIMED = 20_000
SMALL, LARGE = "meshcore, two nodes, 20,000 waiting", "meshcore, two nodes, 200,000 waiting"
CONTROL = "meshcore, two nodes, 20,000 waiting of 200,000 stored"

suite = Suite(
    title="A hot mailbox on two nodes",
    about="""
        64 senders, half on each node, write to one agent. Then it reads and acknowledges on both nodes at once, 50
        at a time. Each is timed over 20,000 messages, on top of the backlog that the row names. The last row
        has the large one's history and the small one's backlog, which tells the two costs apart.
    """,
    metrics=[
        Metric("sent_per_second", "Sent a second", better="higher"),
        Metric("read_per_second", "Read and acknowledged a second", better="higher"),
    ],
    targets=[
        Target(LARGE, "sent_per_second", must=0.8, goal=1, against=[SMALL]),
        Target(LARGE, "read_per_second", must=0.8, goal=1, against=[SMALL]),
        Target(LARGE, "sent_per_second", must=0.9, goal=1, against=[CONTROL]),
        Target(LARGE, "read_per_second", must=0.9, goal=1, against=[CONTROL]),
    ],
)


async def hot_mailbox(backlog: int, trial: Trial, acknowledged: int = 0) -> Figures:
    from ..workloads import agents, nodes

    sides = (["bench/hot", *agents.SENDERS[side::2]] for side in range(2))
    async with (
        nodes.two_nodes(trial.folder, *sides) as pair,
        pair.one.agents() as [reader, *senders],
        pair.other.agents() as [other_reader, *other_senders],
    ):
        mailbox = nodes.HotMailbox(senders + other_senders, [reader, other_reader])
        await mailbox.fill(trial.size(backlog + acknowledged))
        if acknowledged:
            await mailbox.drain(trial.size(acknowledged))
        sent = await mailbox.fill(trial.size(TIMED))
        return {"sent_per_second": sent, "read_per_second": await mailbox.drain(trial.size(TIMED))}


suite.contender(SMALL, note="synced")(partial(hot_mailbox, 20_000))
suite.contender(LARGE, note="synced")(partial(hot_mailbox, 200_000))
suite.contender(CONTROL, note="synced")(partial(hot_mailbox, 20_000, acknowledged=180_000))
