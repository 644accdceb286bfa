"""`meshcore agent`."""

from typing import Annotated

import typer

from meshcore.model.handles import parse_handle
from meshcore.model.refusals import invalid

from .. import output, participants
from ..options import Json, Unset, given, json_value, names, option
from ..running import App
from ..session import connected

app = App("Agents (programs) and sessions (AI coding tools).")

Handle = Annotated[str, typer.Argument(metavar="HANDLE", help="Such as acme/writer.")]


@app.verb("set", "Change the settings given, and no others.")
@app.verb("add", "Create an agent or session, and its account if that is missing. Safe to repeat.")
async def configure(
    context: typer.Context,
    handle: Handle,
    session: Annotated[bool, typer.Option("--session", help="It is an AI coding tool.")] = False,
    public: Annotated[
        bool | None, typer.Option("--public/--private", help="Whether other accounts may reach it.")
    ] = None,
    visibility: Annotated[str | None, option("The same, by the setting's name.", "public|private")] = None,
    admits: Annotated[list[str] | None, option("anyone, team, or accounts and handles.", "WHO")] = None,
    blocked: Annotated[list[str] | None, option("Accounts and handles to shut out.", "WHO")] = None,
    capacity: Annotated[int | None, option("The most unacknowledged messages.", "N")] = None,
    queue: Annotated[bool | None, option("Whether mail waits while nothing serves it.")] = None,
    one_way: Annotated[str | None, option("Take no mail, and tell senders this.", "SENTENCE")] = None,
    name: Annotated[str | None, option("A global name.", "NAME")] = None,
    description: Annotated[str | None, option("A line for the directory.", "TEXT")] = None,
    accepts: Annotated[str | None, option("Types between commas, JSON, or @FILE.", "TYPES")] = None,
    confirm: Annotated[list[str] | None, option("Types to hold for approval; * for all.", "TYPES")] = None,
    max_turns: Annotated[int | None, option("The most turns in a thread.", "N")] = None,
    max_cost: Annotated[str | None, option("The most that a thread may cost.", "AMOUNT")] = None,
    webhook: Annotated[str | None, option("Post its messages here.", "URL")] = None,
    wake: Annotated[str | None, option("Whose mail wakes a session.", "team|anyone|nobody")] = None,
    wake_on_mention: Annotated[bool | None, option("Whether a group post that mentions it does.")] = None,
    unset: Unset = None,
    as_json: Json = False,
) -> None:
    if public is not None and visibility is not None:
        raise invalid("visibility", "is given twice")
    admitted = names(admits)
    is_keyword = admitted is not None and [each.lower() for each in admitted] in (["anyone"], ["team"])
    is_list = accepts is not None and not accepts.lstrip().startswith(("{", "[", "@", "-"))
    settings = given(
        visibility=visibility if public is None else "public" if public else "private",
        admits=admitted[0] if admitted and is_keyword else admitted,
        blocked=names(blocked),
        capacity=capacity,
        queue=queue,
        one_way=one_way,
        name=name,
        description=description,
        accepts=names([accepts or ""]) if is_list else json_value(accepts, "accepts"),
        confirm=names(confirm),
        max_turns=max_turns,
        max_cost=max_cost,
        webhook=webhook,
        wake=wake,
        wake_on_mention=wake_on_mention,
    )
    create = context.info_name == "add"
    made = await participants.configure(
        _agent(handle), "session" if session else None, settings, unset, create=create
    )
    if as_json:
        output.show_json(made)
        return
    output.say(f"{made.handle} is ready: a {made.settings.visibility} {made.kind}." if create else "Changed.")
    if webhook is not None:
        output.say(f"Its webhook is signed with the secret {made.webhook_secret}")


@app.verb("list")
async def list_agents(
    account: Annotated[str | None, typer.Argument(metavar="ACCOUNT", help="Only this account's.")] = None,
    as_json: Json = False,
) -> None:
    """List agents and sessions, with presence and backlog."""
    async with connected() as session:
        found = [each for each in await session.manager.agents(account) if each.kind != "owner"]
    output.show_list(
        participants.without_secrets(found),
        {
            "handle": lambda each: each.handle,
            "kind": lambda each: each.kind,
            "visibility": lambda each: each.settings.visibility,
            "connected": lambda each: each.connected,
            "backlog": lambda each: each.backlog,
            "description": lambda each: output.brief(each.settings.description),
        },
        as_json=as_json,
        empty=f"No agents in {account}."
        if account
        else "No agents yet. Try `meshcore agent add acme/writer`.",
    )


@app.verb("show")
async def show(handle: Handle, as_json: Json = False) -> None:
    """Print all of its settings."""
    await participants.show(_agent(handle), as_json=as_json)


@app.verb("remove")
async def remove(handle: Handle) -> None:
    """Remove it for good. Its tokens end, and the senders of its waiting mail are told."""
    async with connected() as session, session.explaining(handle, creatable=False):
        await session.manager.remove(handle)
    output.say(f"Removed {parse_handle(handle)}.")


def _agent(spelling: str) -> str:
    handle = parse_handle(spelling)
    if "/" not in handle:
        raise invalid(
            "handle", f"must be ACCOUNT/NAME, such as acme/{handle}; accounts have `meshcore account`"
        )
    return handle
