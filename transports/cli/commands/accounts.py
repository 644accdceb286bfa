"""`meshcore account` and `meshcore rate`."""

from collections import Counter
from typing import Annotated

import typer

from meshcore.model.handles import account_of, parse_handle, parse_name
from meshcore.model.refusals import invalid

from .. import output, participants
from ..options import Json, Unset, given, names, option
from ..running import App
from ..session import connected

app = App("Accounts. Each belongs to a person, its owner.")

Account = Annotated[str, typer.Argument(metavar="ACCOUNT", help="Such as acme.")]


@app.verb("set", "Change the settings given, and no others.")
@app.verb("add", "Create an account. Safe to repeat.")
async def configure(
    context: typer.Context,
    account: Account,
    team: Annotated[list[str] | None, option("Those that may reach its private agents.", "ACCOUNTS")] = None,
    answered_by: Annotated[str | None, option("Who takes mail sent to the account.", "AGENT")] = None,
    delegate: Annotated[str | None, option("Who takes its escalations.", "AGENT")] = None,
    blocked: Annotated[list[str] | None, option("Accounts and handles to shut out.", "WHO")] = None,
    description: Annotated[str | None, option("A line for the directory.", "TEXT")] = None,
    capacity: Annotated[int | None, option("The size of the owner's own mailbox.", "N")] = None,
    max_turns: Annotated[int | None, option("The most turns in a thread.", "N")] = None,
    max_cost: Annotated[str | None, option("The most that a thread may cost.", "AMOUNT")] = None,
    allow_api_keys: Annotated[bool | None, option("Whether its messages may hold API keys.")] = None,
    unset: Unset = None,
    as_json: Json = False,
) -> None:
    settings = given(
        team=names(team),
        answered_by=answered_by,
        delegate=delegate,
        blocked=names(blocked),
        description=description,
        capacity=capacity,
        max_turns=max_turns,
        max_cost=max_cost,
        allow_api_keys=allow_api_keys,
    )
    create = context.info_name == "add"
    made = await participants.configure(
        parse_name(account, "account"), "owner", settings, unset, create=create
    )
    if as_json:
        output.show_json(made)
    else:
        output.say(f"The account {made.handle} is ready." if create else "Changed.")


@app.verb("list")
async def list_accounts(as_json: Json = False) -> None:
    """List the accounts: all for the operator, and for an owner their own."""
    async with connected() as session:
        everybody = await session.manager.agents()
        owners = [await session.me.whoami()] if session.me else [p for p in everybody if p.kind == "owner"]
    agents = Counter(account_of(each.handle) for each in everybody if each.kind != "owner")
    output.show_list(
        owners,
        {
            "handle": lambda owner: owner.handle,
            "agents": lambda owner: agents[owner.handle],
            "team": lambda owner: owner.settings.team,
            "answered_by": lambda owner: owner.settings.answered_by,
            "delegate": lambda owner: owner.settings.delegate,
            "backlog": lambda owner: owner.backlog,
        },
        as_json=as_json,
        empty="No accounts yet. Create one with `meshcore account add acme`.",
    )


@app.verb("show")
async def show(account: Account, as_json: Json = False) -> None:
    """Print all of its settings."""
    await participants.show(parse_name(account, "account"), as_json=as_json)


async def rate(
    handle: Annotated[str, typer.Argument(metavar="HANDLE", help="An agent, or a whole account.")],
    per_minute: Annotated[str, typer.Argument(metavar="N", help="A number, 0 for no limit, or `default`.")],
) -> None:
    """Set the sends per minute of one agent or account. Only the operator may."""
    try:
        number = None if per_minute.strip().lower() == "default" else int(per_minute)
    except ValueError:
        raise invalid("per_minute", "must be a whole number, 0 for no limit, or `default`") from None
    async with connected() as session, session.explaining(handle):
        await session.manager.set_rate(handle, number)
    allowance = (
        "the default rate" if number is None else f"{number:,} sends a minute" if number else "no limit"
    )
    output.say(f"{parse_handle(handle)} now has {allowance}.")
