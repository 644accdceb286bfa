"""From what a person types to the conversation or thread that they mean."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from meshcore.client.agent import Agent
from meshcore.client.owner import Owner
from meshcore.model.handles import parse_handle
from meshcore.model.ids import locate_thread, names_a_channel
from meshcore.model.queries import LookUp
from meshcore.model.refusals import Refusal, invalid
from meshcore.model.views import Conversation, Letter

_MESSAGE = re.compile(r"m_[0-9a-f]{20}_[0-9]+")


@contextmanager
def ignoring(code: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if refusal.code != code:
            raise


def channel_in(address: str) -> str | None:
    """The conversation's id or the group's `#name`, if that is what `address` is, and not a handle."""
    return address.strip().lower() if names_a_channel(address) else None


async def conversation_with(agent: Agent, address: str) -> str:
    """The channel that `address` is, or the one that `agent` shares with that handle."""
    if channel := channel_in(address):
        return channel
    handle = parse_handle(address, "channel")
    by_peer = {each.peer: each.channel for each in await agent.conversations()}
    if handle not in by_peer:  # It may be a global name, or an account that an agent answers for.
        handle = (await agent.link.call(LookUp(handle))).handle
    if handle not in by_peer:
        advice = "`meshcore channel` lists those it has; --as names somebody else."
        raise Refusal("not_a_member", f"{agent.handle} has no conversation with {handle}. {advice}")
    return by_peer[handle]


async def conversations_seen_by(agent: Agent) -> list[Conversation]:
    """Its own and, for an owner, those of the account's agents."""
    found: dict[str, Conversation] = {}
    others = [each.handle for each in await agent.agents()] if isinstance(agent, Owner) else []
    for of in (None, *others):
        with ignoring("participant_not_found"):  # It was removed just now.
            found |= {each.channel: each for each in await agent.conversations(of)}
    return list(found.values())


async def thread_in(agent: Agent, thread: str, channel: str | None) -> tuple[str, str | None]:
    """A thread's id and channel, from its id, the name that a sender chose, or one of its messages."""
    if _MESSAGE.fullmatch(thread.strip().lower()):
        message = await agent.message(thread)
        return message.thread_id, message.channel
    if channel is not None or locate_thread(thread.strip().lower()):
        return thread, channel and await conversation_with(agent, channel)
    channels = []
    for conversation in await conversations_seen_by(agent):
        with ignoring("not_a_member"):
            channels.append((await agent.thread(thread, channel=conversation.channel)).channel)
    if len(channels) > 1:
        raise invalid("--channel", f"is needed, since that name is a thread in {', '.join(channels[:10])}")
    if not channels:
        raise Refusal("not_a_member", f"{agent.handle} is in no thread of that name.")
    return thread, channels[0]


async def transcript_of(agent: Agent, what: str, channel: str | None) -> list[Letter]:
    """A thread's, or else a whole conversation's."""
    if channel is None and channel_in(what):
        return await agent.transcript(channel=channel_in(what))
    try:
        thread_id, channel = await thread_in(agent, what, channel)
    except Refusal as no_thread:
        if channel is not None or no_thread.code != "not_a_member":
            raise
        try:
            thread_id, channel = None, await conversation_with(agent, what)
        except Refusal as no_peer:
            raise (no_peer if "/" in what else no_thread) from None
    return await agent.transcript(thread_id, channel=channel)
