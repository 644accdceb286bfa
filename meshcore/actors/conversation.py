"""The actor of one conversation: direct, a group, or one participant's notices."""

from ..model.ids import locate_message
from ..model.profile import Profile
from ..model.records import Channel, Envelope, Member
from ..model.refusals import message_not_found
from ..store.ledger import Ledger


class ConversationActor:
    """It owns the conversation's members and its sequence of messages."""

    __slots__ = ("_ledger", "_members", "channel", "id")

    def __init__(self, ledger: Ledger, channel: Channel) -> None:
        self._ledger = ledger
        self._members: dict[str, Member] | None = None
        self.id = channel.id
        self.channel = channel

    @property
    def members(self) -> dict[str, Member]:
        """A group's members, past and present, by id."""
        if self._members is None:
            self._members = dict(self._ledger.members.walk(self.id))
        return self._members

    def everybody(self) -> list[str]:
        """The ids of all who are or were in it."""
        return list(self.members if self.channel.kind == "group" else self.channel.pair)

    def includes(self, participant: str) -> bool:
        if self.channel.kind == "group":
            return participant in self.members and self.members[participant].left_at_seq is None
        return participant in self.channel.pair and participant not in self.channel.absent

    def peer_of(self, participant: str) -> str:
        one, other = self.channel.pair
        return other if one == participant else one

    def message(self, seq: int) -> Envelope | None:
        return self._ledger.messages.get(self.id, seq)

    def replied(self, id: str) -> tuple[int, Envelope]:
        channel, seq = locate_message(id)
        envelope = self.message(seq) if channel == self.id else None
        if envelope is None:
            raise message_not_found()
        return seq, envelope

    def append(self, envelope: Envelope) -> int:
        channel = self.channel
        channel.last_seq += 1
        channel.last_at = envelope.sent_at
        self._ledger.channels.put("", self.id, channel)
        self._ledger.messages.put(self.id, channel.last_seq, envelope)
        return channel.last_seq

    def admit(self, profile: Profile) -> None:
        if self.channel.kind == "group":
            self.set_member(profile.id, Member(profile.handle))
        else:
            self.channel.absent = tuple(id for id in self.channel.absent if id != profile.id)
        self._ledger.channels.put("", self.id, self.channel)
        self._ledger.memberships.put(profile.id, self.id, True)
        self._ledger.memberships.put(f"@{profile.account}", self.id, True)

    def dismiss(self, profile: Profile) -> None:
        if self.channel.kind == "group":
            self.set_member(profile.id, Member(profile.handle, left_at_seq=self.channel.last_seq))
        elif profile.id not in self.channel.absent:
            self.channel.absent += (profile.id,)
            self._ledger.channels.put("", self.id, self.channel)

    def set_member(self, id: str, member: Member) -> None:
        self.members[id] = member
        self._ledger.members.put(self.id, id, member)

    def observe_member(self, id: str, member: Member) -> None:
        if self._members is not None:
            self._members[id] = member
