"""Sends that are safe to repeat, though the model gave no `client_id`.

A send is a repeat when it equals the last thing that the sender said in the conversation, that was under
two minutes ago, and no reply has come. All of this is read from the conversation, so it holds across
restarts and nodes. The `client_id` is a digest of the content, to which a new saying adds its position.
"""

import time
from hashlib import blake2b

import attrs

from ...model.commands import Send
from ...model.messages import Message, Receipt
from ...model.queries import GetConversation
from ...model.refusals import Refusal
from ...rules import content, retries
from .. import outbox
from ..agent import Agent

REPEAT_SECONDS = 120


async def send_once(agent: Agent, send: Send, *, as_request: bool) -> Receipt:
    """`as_request` gives it a `correlation_id`, so that even a late answer wakes the sender."""
    if send.client_id is not None:
        return await _send_as(agent, send, send.client_id, as_request)
    draft = content.prepare(attrs.evolve(send, client_id="unset"))
    client_id = digest = f"said-{retries.content_slot(draft)}"
    while (receipt := await _send_as(agent, send, client_id, as_request)).duplicate:
        recent = await _recent(agent, receipt.channel)
        mine = next((message for message in reversed(recent) if message.sender == agent.handle), None)
        if (
            mine is not None
            and mine.client_id.startswith(digest)
            and time.time() - mine.sent_at.timestamp() < REPEAT_SECONDS
            and not await _has_moved_on(
                agent, mine, [message for message in recent if message.seq > mine.seq]
            )
        ):
            return await _send_as(agent, send, mine.client_id, as_request)
        # This can be a duplicate in its turn, if the address has come to lead to another conversation.
        client_id = f"{digest}-{recent[-1].id if recent else receipt.id}"
    return receipt


async def _recent(agent: Agent, channel: str) -> list[Message]:
    try:
        return await agent.history(channel)
    except Refusal as refusal:
        if refusal.code != "not_a_member":
            raise
        return []


async def _has_moved_on(agent: Agent, mine: Message, later: list[Message]) -> bool:
    """Whether a reply has come, or the peer has gone."""
    conversation = await agent.link.call(GetConversation(mine.channel))
    if conversation.kind == "group":
        return any(message.reply_to == mine.id for message in later)
    if conversation.left:
        return True
    if len(later) == 1 and later[0].answers == mine.id:
        # A call that timed out while waiting has missed this answer. Its repeat must get it, not ask again.
        return await agent.status(later[0].id) != "waiting"
    return bool(later)


async def _send_as(agent: Agent, send: Send, client_id: str, as_request: bool) -> Receipt:
    plain = attrs.evolve(send, client_id=client_id)
    if send.correlation_id is not None or send.reply_to is not None:
        return await outbox.send(plain, agent.link, agent.id)
    # Both sides share a conversation's correlation ids, so the peer's must not be able to clash.
    own = blake2b(ascii((agent.id, client_id)).encode(), digest_size=12).hexdigest()
    request = attrs.evolve(plain, correlation_id=own)
    wanted, other = (request, plain) if as_request else (plain, request)
    try:
        return await outbox.send(wanted, agent.link, agent.id)
    except Refusal as refusal:
        if refusal.code != "client_id_reused":
            raise
    # Waiting is no part of a message, so a repeat may differ from the first send in that.
    return await outbox.send(other, agent.link, agent.id)
