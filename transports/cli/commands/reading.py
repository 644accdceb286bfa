"""`meshcore read`, `ack` and `status`."""

from typing import Annotated

import trio
import typer

from meshcore.client.agent import Agent
from meshcore.model.messages import Message
from meshcore.model.queries import Peek

from .. import output
from ..options import As, Id, Json, option
from ..quantities import parse_seconds
from ..session import LookingLink, connected

Reader = Annotated[str, option("The consumer's name. [default: default]", "NAME")]


async def read(
    as_: As = None,
    wait: Annotated[str, option("How long to wait for a first message, such as 30s.", "DURATION")] = "0",
    limit: Annotated[int, option("The most to print. [default: 50]", "N")] = 50,
    reader: Reader = "default",
    notices: Annotated[bool, typer.Option("--notices", help="The mesh's notices too.")] = False,
    ack: Annotated[bool, option("With --no-ack they come again, until `meshcore ack`.")] = True,
    as_json: Json = False,
) -> None:
    """Print waiting messages, and acknowledge them once they are printed."""
    seconds = parse_seconds(wait, "wait")
    async with connected() as session:
        agent = await session.acting_as(as_, seconds=seconds)
        if looking := isinstance(agent.link, LookingLink):
            messages = await _peek(agent, seconds, limit, notices)
        else:
            messages = await agent.read(wait=seconds, limit=limit, reader=reader, notices=notices)
        output.show_messages(messages, as_json=as_json, empty=f"No messages for {agent.handle}.")
        if messages and looking:
            output.note("Not acknowledged: that takes the owner's own token, or the page.")
        elif messages and ack:
            await agent.ack(*(message.id for message in messages), reader=reader)
        if len(messages) == limit and not as_json:
            output.note("There may be more.")


async def ack(
    ids: Annotated[list[str], typer.Argument(metavar="ID")], as_: As = None, reader: Reader = "default"
) -> None:
    """Acknowledge messages, so that they never come again."""
    async with connected() as session:
        await (await session.acting_as(as_)).ack(*ids, reader=reader)
    output.say("Acknowledged.")


async def status(id: Id, as_: As = None, as_json: Json = False) -> None:
    """Print one word: held, waiting, delivered, acknowledged, dead, denied or expired."""
    async with connected() as session:
        message = await (await session.looking_as(as_)).message(id)
    if as_json:
        output.show_json(message)
    else:
        output.say(str(message.status))


async def _peek(owner: Agent, wait: float, limit: int, notices: bool) -> list[Message]:
    deadline = trio.current_time() + wait
    while True:
        found = await owner.link.call(Peek(limit=limit))
        found += await owner.link.call(Peek(notices=True, limit=limit)) if notices else []
        if found or trio.current_time() >= deadline:
            return found[:limit]
        await trio.sleep(0.2)
