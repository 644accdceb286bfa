"""Sending, and what changes about it inside a handler."""

from contextvars import ContextVar
from typing import Any, TypeVar

import anyio
import attrs

from ..model.commands import Command, Send
from ..model.messages import Message, Receipt
from ..model.refusals import Refusal, invalid
from ..rules import content, retries
from . import tracing
from .link import Link

R = TypeVar("R")

_SEND_FIELDS = {field.name for field in attrs.fields(Send) if field.init}


@attrs.define
class Handling:
    """A handler's run. Tasks that it starts inherit this, and may outlive it."""

    agent_id: str
    message: Message
    running: bool = True


handling: ContextVar[Handling | None] = ContextVar("meshcore_handling", default=None)


def build(fields: dict[str, Any]) -> Send:
    for name in fields.keys() - _SEND_FIELDS:
        raise invalid(name, "is not a field of a message")
    return Send(**fields)


def next_slot(message: Message, slot: str) -> str:
    """The `client_id` for the next send of its kind that this delivery makes."""
    used = message.slots_used = message.slots_used or {}
    used[slot] = used.get(slot, 0) + 1
    return retries.slot_id(message.id, slot, used[slot])


def stamp(send: Send, link: Link, agent_id: str) -> bool:
    """Fill in the id, cause and trace that the caller left out. Returns whether a handler is sending."""
    current = handling.get()
    if current is not None and current.agent_id != agent_id:
        current = None
    if current is not None and send.caused_by is None:
        send.caused_by = current.message.id
    if send.traceparent is None:
        send.traceparent = tracing.current_traceparent()
    in_handler = current is not None and current.running
    if send.client_id is None:
        send.client_id = link.new_id()
        if current is not None and in_handler:
            slot = retries.content_slot(content.prepare(send))
            send.client_id, send.first_wins, send.draft = next_slot(current.message, slot), True, None
    return in_handler


async def patiently(link: Link, command: Command[R]) -> R:
    """Wait out every refusal that will pass, which is what a handler wants."""
    while True:
        try:
            return await link.call(command)
        except Refusal as refusal:
            if refusal.retry_after is None:
                raise
            pause = refusal.retry_after
        await anyio.sleep(pause)


async def send(command: Send, link: Link, agent_id: str) -> Receipt:
    if stamp(command, link, agent_id):
        return await patiently(link, command)
    try:
        return await link.call(command)
    except Refusal as refusal:
        refusal.client_id = command.client_id
        raise
