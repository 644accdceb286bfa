"""Chains of cause and effect, which catch the loops that threads cannot see.

A message counts one more than its cause. It carries two counts: `hops`, over the whole chain, and
`own_hops`, since the chain last entered the sender's account. A send that leaves the account is judged on
the first and one that stays on the second, so no outsider can hand an account a count that stops its work.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..model.limits import Limits
from ..model.records import Envelope, Member
from ..model.refusals import Refusal

ATTENTION_SECONDS = 300
"""How long the last message that a session read counts as the cause of what it sends."""


class Hops(NamedTuple):
    hops: int
    own_hops: int


START = Hops(0, 0)


def after(causes: Iterable[Envelope], *, within_account: bool) -> Hops:
    hops = own_hops = 0
    for cause in causes:
        hops, own_hops = max(hops, cause.hops + 1), max(own_hops, cause.own_hops + 1)
    return Hops(hops, own_hops if within_account else 0)


def before(request: Envelope) -> Hops:
    """An answer goes back to the count before its request, so a pipeline of them runs for ever."""
    return Hops(max(0, request.hops - 1), max(0, request.own_hops - 1))


def in_group(count: Hops, cause_seq: int | None, member: Member) -> tuple[Hops, int]:
    """A post's count, and its sender's new `backlog_hops`. `cause_seq` is set if another post caused it.

    Three bots that answer every post multiply in breadth and would hardly ever get deep. So a member that
    is behind with the posts goes on from its own count, if they are a few replies deep and getting deeper.
    An honest backlog stays as deep as it began, however long it is.
    """
    if cause_seq is None:
        return count, 0
    if member.last_post_seq < cause_seq or not member.backlog_hops:
        return count, count.hops
    if count.hops > max(2, member.backlog_hops):
        count = Hops(max(count.hops, member.last_post_hops + 1), count.own_hops)
    return count, member.backlog_hops


def is_loop(count: Hops, limits: Limits, *, within_account: bool) -> bool:
    return (
        limits.max_hops is not None and (count.own_hops if within_account else count.hops) > limits.max_hops
    )


def loop_detected(limits: Limits) -> Refusal:
    return Refusal(
        "loop_detected",
        f"More than {limits.max_hops} messages in a row have caused one another. Stop here; the owners have"
        " been told. Work that really starts anew can say `new_chain`.",
    )


def still_attends(read_at: float, typed_at: float | None, now: float) -> bool:
    return now - read_at <= ATTENTION_SECONDS and (typed_at is None or typed_at < read_at)
