"""`meshcore history` and `meshcore tail`. Neither acknowledges anything."""

import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, NoReturn

import trio
import typer

from meshcore.client.agent import Agent
from meshcore.model.messages import Message
from meshcore.model.queries import MAX_PAGE, GetConversation
from meshcore.model.views import Conversation

from .. import output
from ..finding import conversation_with, conversations_seen_by, ignoring
from ..options import As, Json, option
from ..session import BORROWED_SECONDS, connected

_WHICH = "The other member's handle, the conversation's id, or '#acme/group'."
_POLL_SECONDS = 0.2


async def history(
    channel: Annotated[str, typer.Argument(metavar="WITH", help=_WHICH)],
    as_: As = None,
    last: Annotated[int, typer.Option(min=1, metavar="N", help="How many.")] = 50,
    before: Annotated[str | None, option("Those before this message's id, or its seq.", "ID")] = None,
    as_json: Json = False,
) -> None:
    """Print a conversation, oldest first. An owner can read those of their agents."""
    edge: int | str | None = before
    messages: list[Message] = []
    async with connected() as session:
        agent = await session.looking_as(as_)
        channel = await conversation_with(agent, channel)
        while len(messages) < last and (
            page := await agent.history(channel, last=min(MAX_PAGE, last - len(messages)), before=edge)
        ):
            messages[:0], edge = page, page[0].seq
    output.show_messages(messages, as_json=as_json, empty="No messages.")


async def tail(
    channel: Annotated[str | None, typer.Argument(metavar="WITH", help=f"Only one. {_WHICH}")] = None,
    as_: As = None,
    last: Annotated[int, typer.Option(min=0, max=MAX_PAGE, metavar="N", help="Start with this many.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Print messages as they are sent, until Ctrl-C. As an owner, those of the whole account."""
    follower = _Follower(last, _as_line if as_json else _as_text)
    while True:
        async with _unwinding_on_sigterm(), connected(patience=BORROWED_SECONDS) as session:
            agent = await session.looking_as(as_)
            only = None if channel is None else await conversation_with(agent, channel)
            with trio.move_on_after(BORROWED_SECONDS / 2):  # Then it borrows a fresh token.
                await follower.follow(agent, only)


@asynccontextmanager
async def _unwinding_on_sigterm() -> AsyncIterator[None]:
    """So that `timeout 60 meshcore tail` gives its token back too."""

    async def watch() -> None:
        with trio.open_signal_receiver(signal.SIGTERM) as signals:
            raise typer.Exit(128 + await anext(signals))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        yield
        nursery.cancel_scope.cancel()


class _Follower:
    def __init__(self, last: int, show: Callable[[Message, Conversation], None]) -> None:
        self._last = last
        self._show = show
        self._shown: dict[str, int] | None = None
        """The last `seq` that was printed, or passed over, in each conversation."""

    async def follow(self, agent: Agent, only: str | None) -> NoReturn:
        while True:
            began = trio.current_time()
            conversations = (
                [await agent.link.call(GetConversation(only))] if only else await conversations_seen_by(agent)
            )
            spent = trio.current_time() - began
            if self._shown is None:
                self._shown = await self._start(agent, conversations)
            if await self._show_news(agent, conversations, self._shown):
                continue
            if only is None:  # However many conversations there are, it leaves the server mostly alone.
                await trio.sleep(min(5, max(_POLL_SECONDS, 4 * spent)))
            else:
                [conversation] = conversations
                await agent.history(only, last=1, after=conversation.last_seq, wait=30)

    async def _start(self, agent: Agent, conversations: list[Conversation]) -> dict[str, int]:
        recent = sorted(conversations, key=lambda each: each.last_at, reverse=True)[: self._last]
        found = [
            (message, each)
            for each in recent
            for message in await _messages(agent, each, max(0, each.last_seq - self._last))
        ]
        for message, conversation in _in_order(found)[-self._last :]:
            self._show(message, conversation)
        output.note(f"Watching as {agent.handle}. Nothing is acknowledged. Ctrl-C stops.")
        return {each.channel: each.last_seq for each in conversations}

    async def _show_news(
        self, agent: Agent, conversations: list[Conversation], shown: dict[str, int]
    ) -> bool:
        """Says whether it is still behind."""
        found, behind = [], False
        for each in conversations:
            if each.last_seq > (seq := shown.get(each.channel, 0)):
                messages = await _messages(agent, each, seq)
                found += [(message, each) for message in messages]
                behind |= len(messages) == MAX_PAGE
        for message, conversation in _in_order(found):
            self._show(message, conversation)
            shown[message.channel] = message.seq
        return behind


async def _messages(agent: Agent, conversation: Conversation, after: int) -> list[Message]:
    messages = []
    with ignoring("not_a_member"):  # It was left just now.
        messages = await agent.history(conversation.channel, after=after, last=MAX_PAGE)
    return [message for message in messages if message.seq <= conversation.last_seq]


def _in_order(found: list[tuple[Message, Conversation]]) -> list[tuple[Message, Conversation]]:
    return sorted(found, key=lambda pair: (pair[0].sent_at, pair[0].seq))


def _as_text(message: Message, conversation: Conversation) -> None:
    others = (each for each in (*conversation.members, *conversation.left) if each != message.sender)
    output.show_message(message, conversation.name or next(others, None))


def _as_line(message: Message, conversation: Conversation) -> None:
    typer.echo(output.json_line(output.plain(message)))
