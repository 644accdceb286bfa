"""Which mail is worth waking an idle session for, and how often.

A wake starts a model's turn, which costs money, and any wake can be lost. So new mail wakes at once, mail
that stays unread wakes again after pauses that double, and both come out of an hourly allowance. Answers
to the session's own requests are outside the allowance: it asked for each of them.
"""

from collections import deque
from math import inf

from ..model.handles import MESH
from ..model.profile import Profile
from ..model.records import Envelope, Mail
from ..model.settings import Settings
from ..model.waking import Unread
from . import notices

WAKES_PER_HOUR = 120
FIRST_REPEAT_SECONDS = 15
MAX_REPEATS = 8
"""The last comes about an hour after the first wake."""
MAX_UNHEEDED_READS = 2
"""The result of a read can be lost too, so mail that was read but not acknowledged wakes again."""

READERS_FIRST_SECONDS = 0.05

_HOUR = 3_600


def earliest_wake(envelope: Envelope) -> float:
    """Mail that found a reader attached is about to be taken, and then needs no wake."""
    return envelope.sent_at + READERS_FIRST_SECONDS if envelope.connected else -inf


def may_wake(
    session: Profile, account: Settings, mail: Mail, envelope: Envelope, *, in_group: bool, is_answer: bool
) -> bool:
    """`account` is the session's own."""
    settings = session.settings
    if settings.wake == "nobody":
        return False
    if is_answer:
        return True
    if mail.account == MESH:
        return envelope.type == notices.ESCALATION
    if in_group and not (settings.wake_on_mention and {session.handle, settings.name} & {*envelope.mentions}):
        return False
    return settings.wake == "anyone" or mail.account == session.account or mail.account in account.team


class Pace:
    """When one session's next wake is due. Times are seconds on any one clock."""

    def __init__(self) -> None:
        self._announced: set[str] = set()
        self._repeats = 0
        self._last_at = -inf
        self._counted = deque[float](maxlen=WAKES_PER_HOUR)

    def due_at(self, unread: Unread) -> float:
        if not self._announced.issuperset(unread.answers):
            return -inf
        allowed_at = self._counted[0] + _HOUR if len(self._counted) == WAKES_PER_HOUR else -inf
        if not self._announced.issuperset(unread.causes):
            return allowed_at
        if not unread.causes or self._repeats == MAX_REPEATS:
            return inf
        repeat_at: float = self._last_at + FIRST_REPEAT_SECONDS * 2**self._repeats
        return repeat_at if unread.answers else max(repeat_at, allowed_at)

    def record(self, unread: Unread, now: float) -> None:
        is_repeat = self._announced.issuperset(unread.causes)
        for_an_answer = unread.answers if is_repeat else not self._announced.issuperset(unread.answers)
        if not for_an_answer:
            self._counted.append(now)
        self._repeats = self._repeats + 1 if is_repeat else 0
        self._announced, self._last_at = set(unread.causes), now
