"""The checks that a send is spared, because its recipient brought it on itself."""

from typing import NamedTuple

from ..model.commands import Finish
from ..model.draft import Draft
from ..model.records import Request


class Exemptions(NamedTuple):
    accepts: bool = False
    hops: bool = False
    listening: bool = False
    room: bool = False
    rate_limit: bool = False
    """It is counted against the rates, but not refused by them."""
    rate_count: bool = False
    """It is not even counted."""


_NONE = Exemptions()
_PROGRESS_NOTE = Exemptions(accepts=True)
_ANSWER = Exemptions(accepts=True, hops=True, listening=True, room=True)
_URGENT_ANSWER = _ANSWER._replace(rate_limit=True)
_RETURNED_REPLY = Exemptions(room=True)


def of(draft: Draft, request: Request | None, finish: Finish | None, now: float) -> Exemptions:
    """`request` is the one that it answers or reports on, and `finish` the ack that it commits with."""
    if request is not None and draft.final:
        spared = _URGENT_ANSWER if _cannot_wait(request, now) else _ANSWER
    elif finish is not None and draft.reply_to == finish.id:
        # If it had to wait for room, two full agents would wait for each other for ever.
        spared = _RETURNED_REPLY if request is None else _PROGRESS_NOTE._replace(room=True)
    else:
        spared = _NONE if request is None else _PROGRESS_NOTE
    return spared._replace(accepts=True, rate_count=True) if finish is not None and finish.bounce else spared


def _cannot_wait(request: Request, now: float) -> bool:
    """Whether it would be over before the rates start again. Letting its answer through is safe: there is
    one answer at most for each request, and the requests have been through the rates already."""
    return request.deadline is not None and request.deadline <= (now // 60 + 1) * 60 + 1
