"""A record of what clients asked of a mesh and what they were told, for the checker to judge."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from hashlib import blake2b
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import attrs
import msgspec

from ..client.agent import Agent
from ..client.link import Link
from ..client.outbox import patiently
from ..client.owner import participant
from ..model.actions import Decide, Retry
from ..model.commands import Ack, Ask, Command, Finish, Nack, Read, Send, Take
from ..model.convert import converter
from ..model.ids import locate_message, message_id
from ..model.management import SetRate
from ..model.messages import Batch, Ending, Message, Receipt
from ..model.queries import GetMessage, Peek, Transcript, WhoAmI
from ..model.refusals import Refusal
from ..model.views import Letter, Participant
from . import events
from .events import CONFIRMED, UNKNOWN, Event

R = TypeVar("R")
E = TypeVar("E", bound=Event)


class History:
    """`lag` is the longest that a delivery may take from the mesh to its reader, in seconds."""

    def __init__(
        self,
        *,
        lag: float = 30,
        clock: Callable[[], float] = time.monotonic,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        self.events: list[Event] = []
        self.lag = lag
        self._clock = clock
        self._wall_clock = wall_clock
        self._began = clock()
        self._watched: dict[str, Agent] = {}

    def now(self) -> float:
        return self._clock() - self._began

    @property
    def audited(self) -> bool:
        return bool(self.of(events.Audited))

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    async def watch(self, agent: Agent) -> Agent:
        """The same agent, with all that it sends, reads and acknowledges recorded here."""
        me = await agent.whoami()
        self.include(agent, me)
        return participant(_RecordingLink(agent.link, self, me.handle), me)

    def include(self, agent: Agent, me: Participant) -> None:
        """Have the audit cover an agent whose calls reach `begin` in some other way."""
        self._watched[me.handle] = agent
        self._configured(me)

    def fault(self, kind: str, what: str, clock_step: tuple[float, float] | None = None) -> None:
        """Mark the timeline."""
        self.events.append(events.Fault(self.now(), kind, what, clock_step))

    def begin(self, who: str, command: Command[Any]) -> Callable[[object], None]:
        """Record a call. Give its result or Refusal, if one comes, to the function that this returns."""
        began = self.now()
        calls = _calls_in(command, who, began)
        self.events += calls

        def answered(result: object) -> None:
            if isinstance(result, Refusal) and result.code == "store_unavailable":
                return
            now = self.now()
            for call in calls:
                call.outcome = result.code if isinstance(result, Refusal) else CONFIRMED
                call.answered_at = now
                if isinstance(call, events.Sent) and isinstance(result, Receipt):
                    _fill_in(call, command, result)
            if isinstance(result, Batch) and isinstance(command, Read | Take):
                ordered = isinstance(command, Read) or command.ordered
                self._delivered(who, command.reader, began, result.messages, ordered)
            elif isinstance(result, Ending) and result.message is not None:
                self._delivered(who, "ask", began, [result.message], ordered=False)
            elif isinstance(result, Participant):
                self._configured(result)
            elif isinstance(command, SetRate):
                self.events.append(events.RateSet(now, command.handle))

        return answered

    async def audit(self, drained: Iterable[str] | None = None) -> None:
        """Read back all that the watched agents' conversations hold, once the traffic has ended.

        `drained` names those that should have no mail left; by default, all of them.
        """
        self.events = [
            event for event in self.events if not isinstance(event, events.Stored | events.Audited)
        ]
        watched = list(self._watched)
        expected = watched if drained is None else list(drained)
        audit = events.Audited(self.now(), self._wall_clock(), watched, expected, {})
        channels: dict[str, Agent] = {}
        for agent in self._watched.values():
            channels |= {conversation.channel: agent for conversation in await agent.conversations()}
        for channel, agent in channels.items():
            await self._read_transcript(agent.link, channel)
        written_to = {locate_message(sent.id)[0]: sent.who for sent in self.of(events.Sent) if sent.id}
        for channel, who in written_to.items():
            if channel not in channels and who in self._watched:
                await self._read_left(self._watched[who].link, channel)
        for who, agent in self._watched.items():
            for notice in await patiently(agent.link, Peek(notices=True, limit=1_000)):
                self._told(who, notice)
            if me := await patiently(agent.link, WhoAmI()):
                audit.backlogs[who] = me.backlog
        self.events.append(audit)

    def save(self, path: str | PathLike[str]) -> None:
        """As JSON Lines. It holds digests of messages, never their content."""
        Path(path).write_bytes(msgspec.json.Encoder().encode_lines(self.events))

    @classmethod
    def load(cls, path: str | PathLike[str], *, lag: float = 30) -> Self:
        history = cls(lag=lag)
        history.events = msgspec.json.Decoder(Event).decode_lines(Path(path).read_bytes())
        return history

    async def _read_transcript(self, link: Link, channel: str) -> None:
        query = Transcript(None, channel)
        while True:
            page = await patiently(link, query)
            self.events += [_stored(letter, self.now()) for letter in page.items]
            if page.cursor is None:
                return
            query = Transcript(None, channel, page.cursor)

    async def _read_left(self, link: Link, channel: str) -> None:
        """A conversation that everybody has left has no transcript, but its messages can be looked up."""
        with suppress(Refusal):  # Past its end. The checker reports whatever else it should have held.
            for seq in count(1):
                message = await patiently(link, GetMessage(message_id(channel, seq)))
                self.events.append(_stored(Letter(message, None, []), self.now()))

    def _delivered(self, who: str, reader: str, began: float, messages: list[Message], ordered: bool) -> None:
        now, last_seq = self.now(), dict[str, int]()
        for message in messages:
            if message.attempt:
                content = None if message.is_notice else digest(message.text, message.data)
                place = message.id, message.channel, message.seq
                follows, last_seq[message.channel] = last_seq.get(message.channel, 0), message.seq
                self.events.append(
                    events.Delivered(
                        now, who, reader, began, *place, message.attempt, content, ordered, follows
                    )
                )
            if message.is_notice:
                self._told(who, message)

    def _told(self, who: str, notice: Message) -> None:
        if about := notice.data.get("message_id"):
            ends_request = notice.data.get("correlation_id") is not None
            self.events.append(
                events.Told(self.now(), who, notice.id, notice.type or "", about, ends_request)
            )

    def _configured(self, who: Participant) -> None:
        its = who.settings
        admission = its.visibility == "public", its.admits, its.blocked, its.team, its.answered_by
        self.events.append(
            events.Configured(self.now(), who.handle, its.capacity, *admission, its.one_way is not None)
        )


def digest(text: str | None, data: object) -> str:
    plain = converter.unstructure(data) if attrs.has(type(data)) else data
    return blake2b(msgspec.json.encode((text or None, plain), order="sorted"), digest_size=8).hexdigest()


def _calls_in(command: Command[Any], who: str, at: float) -> list[events.Sent | events.Settled]:
    def settled(id: str, how: Literal["ack", "nack", "requeue"], **more: str | None) -> events.Settled:
        return events.Settled(at, who, UNKNOWN, None, id, how, **more)

    match command:
        case (Send() as send) | Ask(send=send):
            return [events.Sent(at, who, UNKNOWN, None, str(send.client_id), str(send.to or send.channel))]
        case Ack(ids=ids):
            return [settled(id, "ack") for id in ids]
        case Finish(id=id, reply=reply):
            return [settled(id, "ack", reply_client_id=reply.client_id if reply else None)]
        case Nack(ids=ids, error=error):
            return [settled(id, "nack", error=error) for id in ids]
        case Retry(id=id) | Decide(id=id):
            return [settled(id, "requeue")]
    return []


def _fill_in(sent: events.Sent, send: Command[Any], receipt: Receipt) -> None:
    sent.id, sent.duplicate = receipt.id, receipt.duplicate
    if isinstance(send, Send) and not (receipt.duplicate and send.first_wins):
        sent.digest = digest(send.text, send.data if send.payload is None else send.payload)


def _stored(letter: Letter, at: float) -> events.Stored:
    message = letter.message
    withheld = message.status in ("held", "denied", "expired") and message.text is message.data is None
    return events.Stored(
        at,
        message.id,
        message.channel,
        message.seq,
        message.sender,
        letter.recipient,
        message.client_id,
        None if withheld else digest(message.text, message.data),
        message.sent_at.timestamp(),
        message.status,
        last_outcome=letter.attempts[-1].outcome if letter.attempts else None,
        type=message.type,
        is_request=message.correlation_id is not None and message.answers is None and message.final,
        answers=message.answers,
        deadline=message.deadline.timestamp() if message.deadline else None,
    )


@attrs.frozen
class _RecordingLink:
    _link: Link
    _history: History
    _who: str

    async def call(self, command: Command[R]) -> R:
        answered = self._history.begin(self._who, command)
        try:
            result = await self._link.call(command)
        except Refusal as refusal:
            answered(refusal)
            raise
        answered(result)
        return result

    def post(self, command: Command[Any]) -> None:
        self._history.begin(self._who, command)
        self._link.post(command)

    async def also(self, token: str) -> Link:
        return await self._link.also(token)

    def new_id(self) -> str:
        return self._link.new_id()

    def on_reconnect(self, greeting: Callable[[], Command[Any]]) -> AbstractContextManager[None]:
        return self._link.on_reconnect(greeting)
