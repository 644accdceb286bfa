"""What waits for a person: `meshcore held`, `dead` and `escalations`."""

import json
from typing import Annotated

from meshcore.client.agent import Agent
from meshcore.model.messages import Message
from meshcore.model.refusals import message_not_found
from meshcore.model.views import Letter

from .. import output
from ..options import As, Id, Json, option
from ..running import App
from ..session import Session, connected

held = App("Messages that wait for the owner's decision. Deciding takes the owner's own token.")
dead = App("Messages that their recipient failed to handle.")
escalations = App("Tripped guards, and decisions that agents put to their owner.")

Reason = Annotated[str | None, option("Recorded with the decision.", "TEXT")]
Of = Annotated[str | None, option("One recipient of a group post.", "HANDLE")]


@held.verb("list")
async def list_held(as_: As = None, as_json: Json = False) -> None:
    """Print them in full, oldest first."""
    async with connected() as session:
        letters = [letter for owner in await session.owners(as_) for letter in await owner.held()]
    if as_json:
        output.show_json(letters)
    elif not letters:
        output.note("Nothing is held.")
    else:  # Not a table: whoever approves a message must have seen all of it.
        for letter in letters:
            output.show_message(letter.message, letter.recipient)


@held.verb("approve")
async def approve(id: Id, reason: Reason = None, of: Of = None, as_: As = None) -> None:
    """Let a message through."""
    async with connected() as session:
        await (await session.deciding_owner(as_)).approve(id, reason, of=of)
    output.say("Approved.")


@held.verb("deny")
async def deny(id: Id, reason: Reason = None, of: Of = None, as_: As = None) -> None:
    """Turn a message down. Its sender is told, with the reason."""
    async with connected() as session:
        await (await session.deciding_owner(as_)).deny(id, reason, of=of)
    output.say("Denied.")


@dead.verb("list")
async def list_dead(as_: As = None, as_json: Json = False) -> None:
    """List them, oldest first: an agent's, an account's, or for the operator everybody's."""
    async with connected() as session:
        letters = await _dead_letters(session, as_)
    output.show_list(
        letters,
        {
            "id": lambda letter: letter.id,
            "sender": lambda letter: letter.message.sender,
            "recipient": lambda letter: letter.recipient,
            "attempts": lambda letter: len(letter.attempts),
            "error": lambda letter: output.brief(letter.error),
            "content": lambda letter: _gist(letter.message),
        },
        as_json=as_json,
        empty="No dead letters.",
    )


@dead.verb("retry")
async def retry(id: Id, as_: As = None) -> None:
    """Queue one again."""
    async with connected() as session:
        for agent in await _keepers(session, as_, id):
            await agent.retry(id)
    output.say("Queued again.")


@dead.verb("discard")
async def discard(id: Id, as_: As = None) -> None:
    """Take one off the list. It stays in history."""
    async with connected() as session:
        for agent in await _keepers(session, as_, id):
            await agent.discard(id)
    output.say("Discarded.")


@escalations.verb("list")
async def list_escalations(as_: As = None, as_json: Json = False) -> None:
    """Print those that are still open. `meshcore thread reopen` lets a closed thread go on."""
    async with connected() as session:
        found = [notice for owner in await session.owners(as_) for notice in await owner.escalations()]
    output.show_messages(found, as_json=as_json, empty="No escalations.")


@escalations.verb("dismiss")
async def dismiss(id: Id, as_: As = None) -> None:
    """Take one off the list."""
    async with connected() as session:
        await (await session.deciding_owner(as_)).dismiss(id)
    output.say("Dismissed.")


async def _dead_letters(session: Session, as_: str | None) -> list[Letter]:
    agents = [await session.acting_as(as_)] if as_ or session.me else await session.owners(None)
    return [letter for agent in agents for letter in await agent.dead_letters()]


async def _keepers(session: Session, as_: str | None, id: str) -> list[Agent]:
    """The operator may not act as an owner, so it acts as each agent that has the letter."""
    if session.me is not None:
        return [await session.acting_as(as_)]
    letters = [letter for letter in await _dead_letters(session, as_) if letter.id == id.strip().lower()]
    if not letters:
        raise message_not_found()
    return [await session.acting_as(letter.recipient) for letter in letters]


def _gist(message: Message) -> str | None:
    data = None if message.data is None else json.dumps(message.data, ensure_ascii=False)
    return output.brief(message.text or data, 40)
