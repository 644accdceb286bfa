"""Starts actors on first use, retires idle ones, and rests those that crash.

An actor's identity outlives its activation: it holds nothing that is not also staged or stored, so
retiring or restarting one is just forgetting it.
"""

import logging
from collections.abc import Callable
from traceback import walk_tb
from typing import Generic, NamedTuple, TypeVar

from ..model.ids import direct_channel
from ..model.profile import Profile
from ..model.records import Channel
from ..model.refusals import Refusal
from ..store.ledger import Ledger
from .agent import AgentActor
from .conversation import ConversationActor
from .mailbox import Lane, Mailbox

A = TypeVar("A")

FIRST_REST_SECONDS = 0.1
CRASHES_TO_QUARANTINE = 5
QUARANTINE_SECONDS = 600

log = logging.getLogger("meshcore")


class Resting(Refusal):
    """The actor crashed a moment ago, or is in quarantine."""

    def __init__(self, seconds: float) -> None:
        detail = "A part of the mesh that this needs has crashed, and will restart. The log says why."
        super().__init__("store_unavailable", detail, retry_after=seconds)


class Crashes(NamedTuple):
    in_a_row: int
    resting_until: float


class Roster(Generic[A]):
    """Values by id. One that goes unused from one sweep to the next is dropped."""

    def __init__(self) -> None:
        self.active: dict[str, A] = {}
        self._dozing: dict[str, A] = {}

    def __len__(self) -> int:
        return len(self.active) + len(self._dozing)

    def peek(self, id: str) -> A | None:
        return self.active.get(id) or self._dozing.get(id)

    def rouse(self, id: str, start: Callable[[str], A | None]) -> A | None:
        found = self._dozing.pop(id, None) or start(id)
        if found is not None:
            self.active[id] = found
        return found

    def sweep(self) -> None:
        self.active, self._dozing = {}, self.active


class Supervisor:
    def __init__(self, ledger: Ledger, clock: Callable[[], float]) -> None:
        self._ledger = ledger
        self._clock = clock
        self.agents = Roster[AgentActor]()
        self.conversations = Roster[ConversationActor]()
        self.profiles = Roster[Profile]()
        self.crashes: dict[str, Crashes] = {}

    def __len__(self) -> int:
        return len(self.agents) + len(self.conversations)

    def profile(self, id: str) -> Profile | None:
        return self.profiles.active.get(id) or self.profiles.rouse(id, self._load_profile)

    def agent(self, id: str) -> AgentActor:
        agent = self.agents.active.get(id) or self.agents.rouse(id, self._start_agent)
        if agent is None:
            raise Refusal("unauthorized", "This participant does not exist in this mesh.")
        return agent

    def conversation(self, id: str) -> ConversationActor | None:
        return self.conversations.active.get(id) or self.conversations.rouse(id, self._start_conversation)

    def direct(self, one: str, other: str) -> ConversationActor:
        """The pair's conversation. A new one is stored only when somebody is admitted to it."""
        id = direct_channel(one, other)
        return self.conversation(id) or self.found(Channel(id, "direct", 0, 0, (one, other), (one, other)))

    def found(self, channel: Channel) -> ConversationActor:
        """An actor for a conversation that is not stored yet. It is started properly on its next use."""
        return ConversationActor(self._ledger, channel)

    def reprofile(self, profile: Profile) -> None:
        self.profiles.active[profile.id] = profile
        if agent := self.agents.peek(profile.id):
            agent.profile = profile

    def sweep(self) -> None:
        for roster in (self.agents, self.conversations, self.profiles):
            roster.sweep()
        forgiven = self._clock() - QUARANTINE_SECONDS
        self.crashes = {id: record for id, record in self.crashes.items() if record.resting_until > forgiven}

    def retire_all(self) -> None:
        self.sweep()
        self.sweep()

    def crashed(self, error: Exception, caller: str) -> Refusal:
        """Rest the actor whose turn raised, for longer each time. The caller's, if no other was running."""
        id = _running_actor(error) or caller
        in_a_row = self.crashes[id].in_a_row + 1 if id in self.crashes else 1
        quarantined = in_a_row >= CRASHES_TO_QUARANTINE
        seconds = QUARANTINE_SECONDS if quarantined else FIRST_REST_SECONDS * 4 ** (in_a_row - 1)
        self.crashes[id] = Crashes(in_a_row, self._clock() + seconds)
        fate = "is quarantined" if quarantined else "restarts"
        log.error("Actor %s crashed, and %s for %g s", id, fate, seconds, exc_info=error)
        return Resting(seconds)

    def check_rested(self, id: str) -> None:
        if id in self.crashes and (seconds := self.crashes[id].resting_until - self._clock()) > 0:
            raise Resting(seconds)

    def _load_profile(self, id: str) -> Profile | None:
        stored = self._ledger.participants.get("", id)
        return None if stored is None else Profile.of(stored)

    def _start_agent(self, id: str) -> AgentActor | None:
        self.check_rested(id)
        profile = self.profile(id)
        return None if profile is None else AgentActor(self._ledger, profile)

    def _start_conversation(self, id: str) -> ConversationActor | None:
        self.check_rested(id)
        channel = self._ledger.channels.get("", id)
        return None if channel is None else ConversationActor(self._ledger, channel)


def _running_actor(error: Exception) -> str | None:
    """Read from the traceback, which spares every turn the cost of noting whose it is."""
    for frame, _ in reversed(list(walk_tb(error.__traceback__))):
        owner = frame.f_locals.get("self")
        if isinstance(owner, AgentActor | ConversationActor | Mailbox) and hasattr(owner, "id"):
            return owner.id
        if isinstance(owner, Lane):
            return owner.scope.partition(" ")[0]
    return None
