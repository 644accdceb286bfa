"""The reader behind a message's `ack`, `nack`, `renew` and `reply`."""

from typing import Any

import attrs

from ..model.commands import Ack, Nack, Renew, Send
from ..model.messages import Message, Receipt
from ..model.refusals import invalid
from . import outbox
from .link import Link

MAX_ERROR_LENGTH = 2_000


@attrs.define
class Reader:
    link: Link
    agent_id: str
    name: str
    holding: dict[str, Message] = attrs.field(factory=dict)
    """What a serve loop has yet to settle."""

    def adopt(self, messages: list[Message]) -> list[Message]:
        for message in messages:
            message.origin = self
        return messages

    async def ack(self, message: Message) -> None:
        await self.link.call(Ack([message.id], self.name))

    async def nack(self, message: Message, error: str | None, reject: bool) -> None:
        await self.link.call(Nack([message.id], self.name, recordable(error), reject))
        self.holding.pop(message.id, None)

    async def renew(self, message: Message) -> None:
        await self.link.call(Renew([message.id], self.name))

    async def reply(self, message: Message, text: str | None, fields: dict[str, Any]) -> Receipt:
        send = reply_to(message, text, fields)
        if send.client_id is None and message.attempt:
            send.client_id, send.first_wins = outbox.next_slot(message, "reply"), True
        return await outbox.send(send, self.link, self.agent_id)


def reply_to(message: Message, text: str | None, fields: dict[str, Any]) -> Send:
    for name in fields.keys() & {"to", "channel", "reply_to"}:
        raise invalid(name, "cannot be set on a reply; use `send`")
    return outbox.build({"channel": message.channel, "reply_to": message.id, "text": text, **fields})


def recordable(error: str | None) -> str | None:
    """An error's text must never be why its failure goes unrecorded."""
    return str(error).encode(errors="replace").decode()[:MAX_ERROR_LENGTH] if error else None
