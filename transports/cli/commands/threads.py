"""`meshcore thread`."""

from typing import Annotated

import typer

from .. import output
from ..finding import thread_in
from ..options import As, Json, ThreadChannel, moment, option
from ..running import App
from ..session import connected

app = App("Threads and their guards.")

Thread = Annotated[str, typer.Argument(metavar="THREAD", help="Its id or name, or a message's id.")]


@app.verb("show")
async def show(
    thread_id: Thread, channel: ThreadChannel = None, as_: As = None, as_json: Json = False
) -> None:
    """Print its turns, cost and limits, and why it closed."""
    async with connected() as session:
        agent = await session.looking_as(as_)
        thread_id, channel = await thread_in(agent, thread_id, channel)
        state = await agent.thread(thread_id, channel=channel)
    output.show_record(state, as_json=as_json)


@app.verb("close")
async def close(
    thread_id: Thread,
    reason: Annotated[str, option("Both members are told.", "TEXT")] = "closed",
    channel: ThreadChannel = None,
    as_: As = None,
    as_json: Json = False,
) -> None:
    """Close a thread that one is in."""
    async with connected() as session:
        agent = await session.acting_as(as_)
        thread_id, channel = await thread_in(agent, thread_id, channel)
        state = await agent.close_thread(thread_id, channel=channel, reason=reason)
    output.show_record(state, as_json=as_json)


@app.verb("reopen")
async def reopen(
    thread_id: Thread,
    max_turns: Annotated[int | None, option("Its new total. [default: as many again]", "N")] = None,
    max_cost: Annotated[str | None, option("Its new total.", "AMOUNT")] = None,
    closes_at: Annotated[str | None, option("An RFC 3339 time, or a duration such as 2h.", "WHEN")] = None,
    channel: ThreadChannel = None,
    as_: As = None,
    as_json: Json = False,
) -> None:
    """Let a closed thread go on. It takes the owner's own token."""
    async with connected() as session:
        owner = await session.deciding_owner(as_)
        thread_id, channel = await thread_in(owner, thread_id, channel)
        state = await owner.reopen(
            thread_id,
            channel=channel,
            max_turns=max_turns,
            max_cost=max_cost,
            closes_at=moment(closes_at, "closes_at"),
        )
    output.show_record(state, as_json=as_json)
