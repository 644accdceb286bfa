"""The Agent: the same class embedded and over the network, on trio and on asyncio."""

import secrets
from hashlib import blake2b
from typing import Any, NoReturn

import anyio.to_thread

from ..model import views
from ..model.commands import ASK_READER, Ack, Ask, Finish, Read, Send
from ..model.fields import Amount, When
from ..model.handles import parse_handle
from ..model.messages import Message, Receipt, Reply
from ..model.queries import LookUp
from ..model.refusals import Refusal, Reject
from ..rules import accepts
from . import outbox
from .home import home
from .keyring import Keyring
from .link import Link
from .member import Member
from .reader import Reader
from .serving import Handler, ServeLoop

DEFAULT_TIMEOUT = 30.0


class Agent(Member):
    """A participant's hand on the mesh. Every refusal raises `Refusal`."""

    def __init__(self, link: Link, me: views.Participant) -> None:
        super().__init__(link, me)
        self.keyring: Keyring | None = None
        """Where `verify` keeps its key and pins; unset, a folder of its own under `$MESHCORE_HOME/keys`."""

    async def send(
        self,
        to: str | None = None,
        text: str | None = None,
        *,
        channel: str | None = None,
        data: Any = None,
        images: list[str] | None = None,
        reply_to: str | None = None,
        client_id: str | None = None,
        type: str | None = None,
        schema_version: int | None = None,
        thread_id: str | None = None,
        correlation_id: str | None = None,
        deadline: When | None = None,
        final: bool = True,
        cost: Amount | None = None,
        caused_by: str | None = None,
        new_chain: bool = False,
        max_turns: int | None = None,
        max_cost: Amount | None = None,
        closes_at: When | None = None,
        payload: Any = None,
    ) -> Receipt:
        """Returns once the message is on disk. A cancelled send may still go through: to be able to
        find out, give it a `client_id` and send it again."""
        command = Send(
            to, text, channel, data, client_id, reply_to, caused_by, correlation_id, images, type,
            schema_version, thread_id, deadline, final, cost, new_chain, max_turns, max_cost, closes_at, payload,
        )  # fmt: skip
        return await outbox.send(command, self.link, self.id)

    async def read(
        self, *, wait: float = 0, limit: int = 50, reader: str = "default", notices: bool = False
    ) -> list[Message]:
        """Waiting messages. Those that are not acknowledged come again at this reader's next `read`."""
        batch = await self.link.call(Read(wait, limit, reader, notices))
        return Reader(self.link, self.id, reader).adopt(batch.messages)

    async def ack(self, *ids: str | list[str], reader: str = "default") -> None:
        """Acknowledge several messages in one commit."""
        listed = [id for given in ids for id in (given if isinstance(given, list) else [given])]
        await self.link.call(Ack(listed, reader))

    async def serve(
        self,
        handler: Handler,
        *,
        concurrency: int = 16,
        ordered: bool = True,
        on_notice: Handler | None = None,
    ) -> NoReturn:
        """Pass each message to `handler`, until cancelled.

        Returning acknowledges the message, and sends the `Reply` or text returned. Raising has it retried,
        and `Reject` makes it a dead letter. A handler that is not async runs in a thread.
        """
        reader = Reader(self.link, self.id, f"serve-{self.link.new_id()}")
        await ServeLoop(reader, handler, on_notice, self.prove, concurrency, ordered).run()

    async def ask(
        self,
        to: str | None = None,
        text: str | None = None,
        *,
        timeout: float | None = DEFAULT_TIMEOUT,
        **fields: Any,
    ) -> Message:
        """Send a request, and return its answer. `fields` are those of `send`.

        A `deadline` replaces the default timeout. Given both, the earlier holds.
        """
        if timeout is DEFAULT_TIMEOUT and fields.get("deadline") is not None:
            timeout = None
        send = outbox.build({"to": to, "text": text, **fields})
        in_handler = outbox.stamp(send, self.link, self.id)
        if send.correlation_id is None:
            # Both sides share a conversation's correlation ids, so theirs must not be able to clash.
            send.correlation_id = blake2b(
                ascii((self.id, send.client_id)).encode(), digest_size=12
            ).hexdigest()
        try:
            command = Ask(send, timeout)
            ending = await (outbox.patiently(self.link, command) if in_handler else self.link.call(command))
        except Refusal as refusal:
            refusal.client_id = send.client_id
            raise
        answer = ending.message
        if answer is not None and answer.attempt:
            self.link.post(Finish(answer.id, ASK_READER))
        if answer is None or ending.code is not None:
            raise Refusal(ending.code or "request_expired", ending.detail or "")
        # A repeated ask gets the stored answer, and replies to that must land in the same slots.
        answer.attempt, answer.origin = answer.attempt or 1, Reader(self.link, self.id, ASK_READER)
        return answer

    async def verify(self, peer: str, *, timeout: float = 30) -> str:
        """Have the peer sign a nonce, and return its public key. A key that has changed is refused."""
        prover, nonce = (
            (await self.link.call(LookUp(parse_handle(peer, "peer")))).handle,
            secrets.token_hex(16),
        )
        answer = await self.ask(peer, type=accepts.VERIFY_TYPE, data={"nonce": nonce}, timeout=timeout)
        return await anyio.to_thread.run_sync(
            lambda: self._keys().check(answer.data, nonce, self.handle, prover, answer.channel)
        )

    async def prove(self, challenge: Message) -> Reply:
        """The answer to a peer's `verify`. `serve` gives it unasked; with `read`, send it as the reply."""
        nonce = challenge.data.get("nonce") if isinstance(challenge.data, dict) else None
        if not isinstance(nonce, str):
            raise Reject("The challenge has no nonce.")
        proof = await anyio.to_thread.run_sync(
            lambda: self._keys().prove(nonce, challenge.sender, self.handle, challenge.channel)
        )
        return Reply(type="mesh.proof", data=proof)

    async def also(self, token: str) -> "Agent":
        """The holder of another token, on the same connection."""
        from .owner import participant_on

        return await participant_on(await self.link.also(token))

    def _keys(self) -> Keyring:
        return self.keyring or Keyring(home() / "keys" / self.id)
