"""`meshcore channel` and `meshcore directory`."""

from typing import Annotated

import typer

from meshcore.model.handles import account_of, parse_handle
from meshcore.model.queries import GetConversation
from meshcore.model.refusals import invalid

from .. import output
from ..finding import channel_in, conversation_with, conversations_seen_by
from ..options import As, Json, option
from ..running import App
from ..session import connected

app = App("Conversations and group channels.")

Group = Annotated[str, typer.Argument(metavar="GROUP", help="Such as acme/news, with or without its #.")]
Which = Annotated[
    str, typer.Argument(metavar="WITH", help="A handle, a conversation's id, or '#acme/group'.")
]
Member = Annotated[str, typer.Argument(metavar="HANDLE")]
Words = Annotated[list[str] | None, typer.Argument(metavar="WORD", help="All must occur.")]


@app.verb("list")
async def list_conversations(as_: As = None, as_json: Json = False) -> None:
    """List conversations and groups, the most recently active first. For an owner, the whole account's."""
    async with connected() as session:
        agent = await session.looking_as(as_)
        found = await conversations_seen_by(agent)
    output.show_list(
        sorted(found, key=lambda each: each.last_at, reverse=True),
        {
            "channel": lambda each: each.channel,
            "with": lambda each: (
                each.name or [who for who in each.members + each.left if who != agent.handle]
            ),
            "kind": lambda each: each.kind,
            "messages": lambda each: each.last_seq,
            "unread": lambda each: each.unread,
            "last_at": lambda each: each.last_at,
        },
        as_json=as_json,
        empty=f"{agent.handle} has no conversations.",
    )


@app.verb("show")
async def show(channel: Which, as_: As = None, as_json: Json = False) -> None:
    """Print one conversation's members and figures."""
    async with connected() as session:
        agent = await session.looking_as(as_)
        found = await agent.link.call(GetConversation(await conversation_with(agent, channel)))
    output.show_record(found, as_json=as_json)


@app.verb("leave")
async def leave(channel: Which, as_: As = None) -> None:
    """Leave a conversation or a group. Mail that is waiting stays."""
    async with connected() as session:
        agent = await session.acting_as(as_)
        await agent.leave(await conversation_with(agent, channel))
    output.say("Left.")


@app.verb("create")
async def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="news gives #acme/news.")],
    as_: As = None,
    open: Annotated[bool, typer.Option("--open", help="Anybody may join; otherwise members invite.")] = False,
    description: Annotated[str | None, option("What it is for.", "TEXT")] = None,
    as_json: Json = False,
) -> None:
    """Create a group channel."""
    async with connected() as session:
        agent = await session.acting_as(as_)
        account, _, name = name.strip().removeprefix("#").rpartition("/")
        if account.lower() not in ("", account_of(agent.handle)):
            raise invalid("name", f"must be in the account {account_of(agent.handle)}")
        made = await agent.create_channel(name, open=open, description=description)
    if as_json:
        output.show_json(made)
    else:
        output.say(f"{made.name} is ready. Post with: meshcore send --as {agent.handle} '{made.name}' TEXT")


@app.verb("search")
async def search(words: Words = None, as_: As = None, as_json: Json = False) -> None:
    """List the groups that one may join."""
    async with connected() as session:
        found = await (await session.looking_as(as_)).channels(" ".join(words or ()))
    output.show_list(
        found,
        {
            "name": lambda group: group.name,
            "open": lambda group: group.open,
            "description": lambda group: output.brief(group.description),
        },
        as_json=as_json,
        empty="No such groups.",
    )


@app.verb("join")
async def join(group: Group, as_: As = None) -> None:
    """Join an open group."""
    async with connected() as session:
        agent = await session.acting_as(as_)
        output.say(f"Joined {(await agent.join(_group(group, agent.handle))).name}.")


@app.verb("invite")
async def invite(group: Group, handle: Member, as_: As = None) -> None:
    """Add somebody to a group."""
    async with connected() as session:
        agent = await session.acting_as(as_)
        await agent.invite(_group(group, agent.handle), handle)
    output.say(f"Added {parse_handle(handle)}.")


@app.verb("expel")
async def expel(group: Group, handle: Member, as_: As = None) -> None:
    """Take a member out of a group that one created."""
    async with connected() as session:
        agent = await session.acting_as(as_)
        await agent.expel(_group(group, agent.handle), handle)
    output.say(f"Took {parse_handle(handle)} out.")


async def directory(words: Words = None, as_: As = None, as_json: Json = False) -> None:
    """List those whom one may reach, with what they accept and whether they are connected."""
    async with connected() as session:
        found = await (await session.looking_as(as_)).directory(" ".join(words or ()))
    output.show_list(
        found,
        {
            "handle": lambda entry: entry.handle,
            "kind": lambda entry: entry.kind,
            "name": lambda entry: entry.name,
            "connected": lambda entry: entry.connected,
            "accepts": lambda entry: "anything" if entry.accepts is None else list(entry.accepts),
            "description": lambda entry: output.brief(entry.description),
        },
        as_json=as_json,
        empty="Nobody matches.",
    )


def _group(spelling: str, member: str) -> str:
    """A shell takes a bare # for a comment, so it may be left out, and so may one's own account."""
    name = spelling.strip().removeprefix("#")
    return channel_in(name) or (f"#{name}" if "/" in name else f"#{account_of(member)}/{name}")
