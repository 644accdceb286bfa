"""Run a handler on a recorded thread, and show where its replies differ from the recorded ones."""

import json
from collections import defaultdict
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

import anyio
import attrs

from ..client.agent import Agent
from ..client.callbacks import awaitable
from ..client.errors import unwrapped
from ..client.quoting import printable, quote
from ..client.serving import Handler
from ..model.commands import ASK_READER
from ..model.handles import parse_handle
from ..model.limits import Limits
from ..model.messages import Message, Receipt, Reply
from ..model.refusals import invalid
from ..model.views import Letter
from ..rules import accepts, requests

_ONE_TRY = Limits(participant_per_minute=None, account_per_minute=None, capacity=None, max_failures=1)
_OF_THE_RECORDED_MESH = ("channel", "thread_id", "reply_to", "caused_by", "images", "deadline", "closes_at")
_SHOWN_OF_A_MESSAGE = 200


@attrs.frozen
class Outcome:
    """What a handler made of one message. The words of its error are shown, but not compared."""

    replies: list[Message] = attrs.field(eq=lambda replies: [_content(reply) for reply in replies])
    failed: bool
    error: str | None = attrs.field(eq=False)

    def lines(self) -> list[str]:
        failure = [f"failed: {printable(self.error)}" if self.error else "failed"] if self.failed else []
        return [*map(_content, self.replies), *failure] or ["no reply"]


@attrs.frozen
class Step:
    message: Message
    recorded: Outcome | None
    """Unset if the mesh turned the reply away, as after a thread's last turn: there is nothing to compare."""
    replayed: Outcome

    @property
    def matches(self) -> bool:
        return self.recorded in (None, self.replayed)

    def __str__(self) -> str:
        message, content = self.message, _content(self.message)
        if len(content) > _SHOWN_OF_A_MESSAGE:
            content = content[:_SHOWN_OF_A_MESSAGE] + "..."
        lines = [f"#{message.seq} from {printable(message.sender)}: {content}"]
        new = self.replayed.lines()
        old = new if self.recorded is None else self.recorded.lines()
        for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if change == "equal":
                lines += [f"    {line}" for line in old[start:end]]
            else:
                lines += [f"  - {line}" for line in old[start:end]]
                lines += [f"  + {line}" for line in new[new_start:new_end]]
        return "\n".join(lines)


@attrs.frozen
class Replay:
    """`str()` gives the differences, in a form that is safe to print on a terminal."""

    steps: list[Step]

    @property
    def differences(self) -> list[Step]:
        return [step for step in self.steps if not step.matches]

    @property
    def matches(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        replayed = f"Replayed {len(self.steps)} message{'s' * (len(self.steps) != 1)}"
        if not (differences := self.differences):
            return f"{replayed}: the replies match."
        heading = f"{replayed}: the replies to {len(differences)} differ (- recorded, + replayed)."
        return "\n\n".join([heading, *map(str, differences)])


async def replay(transcript: list[Letter], handler: Handler, *, handle: str) -> Replay:
    """Give `handler` each message that `handle` was given in `transcript`: in order, once, as recorded.

    What it returns or passes to `message.reply` goes to a throwaway mesh. Whatever else it does is real.
    """
    from meshcore import open_mesh

    handle = parse_handle(handle, "handle")
    incoming = [letter for letter in transcript if _reached_the_handler(letter, handle)]
    if not incoming:
        raise invalid("handle", f"must name a recipient, and this transcript delivers nothing to {handle}")
    replies: defaultdict[str | None, list[Message]] = defaultdict(list)
    for message in (letter.message for letter in transcript if letter.message.sender == handle):
        replies[message.reply_to or message.answers].append(message)

    steps = []
    async with open_mesh(":memory:", limits=_ONE_TRY) as mesh:
        await mesh.account("replay", allow_api_keys=True)
        bench = _Bench(await mesh.agent("replay/peer"), await mesh.agent("replay/handler"), handler)
        with unwrapped():
            async with anyio.create_task_group() as serving:
                serving.start_soon(bench.agent.serve, bench.handle)
                for letter in incoming:
                    replayed = await bench.feed(letter.message)
                    steps.append(Step(letter.message, _outcome(letter, replies[letter.id]), replayed))
                serving.cancel_scope.cancel()
    return Replay(steps)


class _Bench:
    """A stand-in goes through the mesh for each message, so that replies meet the real rules.

    The handler is shown the recorded message, ids and times included, with this as its `Origin`.
    """

    _recorded: Message
    _stand_in: Message
    _handled: anyio.Event

    def __init__(self, peer: Agent, agent: Agent, handler: Handler) -> None:
        self.agent = agent
        self._peer = peer
        self._handler = awaitable(handler)

    async def feed(self, message: Message) -> Outcome:
        self._recorded, self._handled = message, anyio.Event()
        correlation_id = message.correlation_id if message.final and message.answers is None else None
        sent = await self._peer.send(self.agent.handle, "(stand-in)", correlation_id=correlation_id)
        await self._handled.wait()
        while await self._peer.status(sent.id) not in ("acknowledged", "dead"):
            pass  # The serve loop's commit is already on its way.
        letter, *replies = await self.agent.transcript(sent.thread_id)
        failed = letter.attempts[-1].outcome != "acknowledged"
        return Outcome([reply.message for reply in replies], failed, letter.error)

    async def handle(self, stand_in: Message) -> Any:
        self._stand_in = stand_in
        message = attrs.evolve(self._recorded, attempt=1, status=None, data=deepcopy(self._recorded.data))
        message.origin = self
        try:
            result = await self._handler(message)
        finally:
            self._handled.set()
        return type(result)(result.text, **_local(result.fields)) if isinstance(result, Reply) else result

    async def reply(self, message: Message, text: str | None, fields: dict[str, Any]) -> Receipt:
        return await self._stand_in.reply(text, **_local(fields))

    async def nack(self, message: Message, error: str | None, reject: bool) -> None:
        await self._stand_in.nack(error, reject=reject)

    async def ack(self, message: Message) -> None:
        """The serve loop acknowledges, and renews, by itself."""

    renew = ack


def _reached_the_handler(letter: Letter, handle: str) -> bool:
    message = letter.message
    if message.sender == handle or message.type == accepts.VERIFY_TYPE:
        return False
    if letter.recipient is None:  # A group's transcript records no deliveries.
        return True
    return letter.recipient == handle and any(attempt.reader != ASK_READER for attempt in letter.attempts)


def _outcome(letter: Letter, replies: list[Message]) -> Outcome | None:
    last = (letter.attempts[-1].outcome if letter.attempts else None) or "acknowledged"
    if last in ("acknowledged", "lapsed", "released"):
        return Outcome(replies, False, None)
    if last in ("failed", "rejected", "died") or requests.reply_is_at_fault(last):
        return Outcome(replies, True, letter.error)
    return None


def _local(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in _OF_THE_RECORDED_MESH}


def _content(message: Message) -> str:
    """What is compared of a message, in one line."""
    parts = []
    if message.type is not None:
        parts.append(f"{printable(message.type)} v{message.schema_version}")
    if message.text is not None:
        parts.append(quote(message.text))
    if message.data is not None:
        parts.append(f"data={quote(json.loads(json.dumps(message.data, sort_keys=True)))}")
    if message.cost is not None:
        parts.append(f"cost={message.cost.normalize():f}")
    if not message.final:
        parts.append("(progress)")
    return " ".join(parts)
