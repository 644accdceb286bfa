"""The values that the model is made of."""

from dataclasses import dataclass, field
from itertools import pairwise


@dataclass(frozen=True)
class Draft:
    sender: str
    to: str
    text: str
    client_id: str
    type: str | None = None
    reply_to: "Letter | None" = None
    caused_by: "Letter | None" = None
    correlation_id: str | None = None
    final: bool = True
    deadline: int | None = None
    thread_name: str | None = None
    max_turns: int | None = None
    closes_at: float | None = None
    cost: int = 0
    max_cost: int | None = None


@dataclass(eq=False)
class Thread:
    pair: frozenset
    name: str | None
    max_turns: int
    max_cost: float = float("inf")
    closes_at: float = float("inf")
    closed: str | None = None
    letters: list = field(default_factory=list, repr=False)

    def turns(self):
        speakers = [None, *(letter.sender for letter in self.letters)]
        return sum(one != other for one, other in pairwise(speakers))

    def cost(self):
        return sum(letter.draft.cost for letter in self.letters)

    def echoes(self):
        """Among the last four messages."""
        last_said, echoed = {}, []
        for letter in self.letters:
            words = letter.draft.type, letter.draft.text.lower().replace(" ", "").replace(">", "")
            echoed.append(last_said.get(letter.recipient) == words)
            last_said[letter.sender] = words
        return sum(echoed[-4:])


@dataclass(eq=False)
class Letter:
    draft: Draft = field(repr=False)
    sender: str
    recipient: str
    seq: int
    sent_at: float
    thread: Thread = field(repr=False)
    hops: int
    hops_at_home: int
    state: str
    connected: bool
    crossed: int
    is_request: bool = False
    ending: "Letter | str | None" = None
    """A request's answer, or the type of the notice that ended it."""
    attempts: int = 0
    failures: int = 0
    holder: str | None = None
    """The last reader to get it, until that reader reports a failure."""
    held_until: float = 0
    paused_until: float = 0
    rejoined: bool = False
    overdue: bool = False

    @property
    def pair(self):
        return self.thread.pair
