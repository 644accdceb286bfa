"""`meshcore token` and `meshcore open`."""

from typing import Annotated

import typer

from meshcore.model.handles import account_of, parse_handle
from meshcore.model.management import IssueToken
from meshcore.model.refusals import invalid

from .. import output
from ..options import As, Json, option
from ..quantities import parse_seconds
from ..running import App
from ..session import connected

SIGN_IN_SECONDS = 600

app = App("Tokens. `meshcore token HANDLE` prints a new one and nothing else.")

Holder = Annotated[
    str | None, typer.Argument(metavar="HANDLE", help="An agent, or an account for its owner.")
]
ForOperator = Annotated[bool, typer.Option("--operator", help="The operator's, in place of a handle's.")]


@app.verb("new")
async def new(
    handle: Holder = None,
    expires_in: Annotated[str | None, option("Such as 12h or 30d. [default: never]", "DURATION")] = None,
    label: Annotated[str | None, option("What it is for, shown in the list.", "TEXT")] = None,
    operator: ForOperator = False,
) -> None:
    """Print a new token and nothing else. It cannot be shown again."""
    if (handle is None) != operator:
        raise invalid("handle", "or else --operator is needed, as in `meshcore token acme/writer`")
    seconds = None if expires_in is None else parse_seconds(expires_in, "expires_in")
    async with connected() as session:
        if handle is not None:
            output.say(await session.issue(handle, expires_in=seconds, label=label))
        elif session.me is None:
            output.say(await session.manager.token(None, expires_in=seconds, label=label))
        else:
            raise invalid("--operator", f"needs the operator's token, and this one is {session.me.handle}'s")


@app.verb("list")
async def list_tokens(handle: Holder = None, as_json: Json = False) -> None:
    """List live tokens, without their secrets."""
    async with connected() as session:
        found = await session.manager.tokens(handle)
        if handle is None and session.me is None:
            for account in await session.accounts():
                found += await session.manager.tokens(account)
    output.show_list(
        found,
        {
            "id": lambda token: token.id,
            "handle": lambda token: token.handle or "(operator)",
            "purpose": lambda token: token.purpose,
            "created_at": lambda token: token.created_at,
            "expires_at": lambda token: token.expires_at,
            "label": lambda token: output.brief(token.label),
        },
        as_json=as_json,
        empty="No live tokens.",
    )


@app.verb("revoke")
async def revoke(
    token: Annotated[str, typer.Argument(metavar="ID", help="From `token list`, or the token itself.")],
    expires_in: Annotated[str, option("Let it live this much longer.", "DURATION")] = "0",
) -> None:
    """End a token, and the connections that use it."""
    seconds = parse_seconds(expires_in, "expires_in")
    async with connected() as session:
        await session.manager.revoke(token, expires_in=seconds)
    output.say(f"It ends in {seconds:,.0f} s." if seconds else "Revoked.")


async def open_page(
    account: Annotated[str | None, typer.Argument(metavar="ACCOUNT", help="Such as acme.")] = None,
    as_: As = None,
) -> None:
    """Print a link that signs an owner in to their page. It works once, within ten minutes."""
    async with connected() as session:
        named = account or as_
        account = account_of(parse_handle(named, "account")) if named else (await session.owner(None)).handle
        async with session.explaining(account):
            issued = await session.link.call(IssueToken(account, SIGN_IN_SECONDS, purpose="sign_in"))
    output.say(f"{session.url.rstrip('/')}/me/sign-in?token={issued.token}")
