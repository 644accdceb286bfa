"""Judges a history against the mesh's promises.

It shares no code with the rules, and knows only what clients saw and what the audit read back. A call
that got no answer may have happened or not, so each check reports only what no such reading can excuse.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import accumulate
from math import ceil, inf
from typing import TypeAlias, TypeVar

import attrs

from ..model.limits import Limits
from . import events
from .events import CONFIRMED, UNKNOWN, Configured, Stored
from .history import History

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Findings: TypeAlias = Iterator[tuple[str, list[str]]]
"""What went wrong, and the ids of the messages concerned."""

_UNFINISHED = ("waiting", "delivered")
_FREE_TYPES = ("unsupported_type", "invalid_payload")
_TIMER_SLACK_SECONDS = 0.01


@attrs.frozen
class Violation:
    promise: str
    detail: str
    message_ids: list[str] = attrs.field(factory=list)

    def __str__(self) -> str:
        return f"{self.promise}: {self.detail}"


def check(history: History, limits: Limits | None = None) -> list[Violation]:
    """Every broken promise in an audited history. Rates are judged only if the mesh's `limits` are given."""
    facts = _Facts(history, limits)
    found = [Violation(name, *finding) for name, promise in PROMISES.items() for finding in promise(facts)]
    return list({str(violation): violation for violation in found}.values())


class _Facts:
    def __init__(self, history: History, limits: Limits | None) -> None:
        audits = history.of(events.Audited)
        if not audits:
            raise ValueError(
                "This history has no audit. Call `await history.audit()` once the traffic has ended."
            )
        self.history, self.limits, self.audit = history, limits, audits[-1]
        self.stored = {message.id: message for message in history.of(Stored)}
        self.sends = [sent for sent in history.of(events.Sent) if sent.at <= self.audit.at]
        self.deliveries = [seen for seen in history.of(events.Delivered) if seen.at <= self.audit.at]
        self.settings = _grouped(history.of(Configured), lambda version: version.who)
        self.by_client_id = _grouped(
            self.stored.values(), lambda message: (message.sender, message.client_id)
        )
        settled = history.of(events.Settled)
        self.acks = _grouped((call for call in settled if call.how == "ack"), lambda ack: (ack.who, ack.id))
        self.returned = {(call.who, call.reply_client_id) for call in settled if call.reply_client_id}
        self.requeued = {call.id for call in settled if call.how == "requeue"}
        self.first_seen = {(seen.who, seen.id): seen.at for seen in reversed(self.deliveries)}
        self.direct = [message for message in self.stored.values() if message.recipient in self.audit.watched]

    def ack_began(self, message: Stored) -> float:
        acks = self.acks.get((message.recipient or "", message.id))
        return acks[0].at if acks else inf

    def acked_later(self, one: Stored, other: Stored) -> Stored:
        return max(one, other, key=self.ack_began)

    def is_owed(self, message: Stored) -> bool:
        """Answers, and replies that come with an ack, get into a full mailbox."""
        return message.answers is not None or (message.sender, message.client_id) in self.returned

    def could_not_wait(self, message: Stored) -> bool:
        """An answer passes a spent rate if its request would time out by the time the next minute starts."""
        request = self.stored.get(message.answers or "")
        return request is not None and (request.deadline or inf) <= message.sent_at // 60 * 60 + 61

    def ack_confirmed(self, who: str, id: str) -> float:
        return min((ack.confirmed_at for ack in self.acks.get((who, id), ())), default=inf)


def nothing_lost(facts: _Facts) -> Findings:
    for sent in facts.sends:
        if sent.id is None or sent.confirmed_at > facts.audit.at:
            continue
        kept = facts.stored.get(sent.id)
        if kept is None:
            yield f"{sent.id} was confirmed to {sent.who}, and is gone", [sent.id]
        elif kept.sender != sent.who or (kept.digest and sent.digest not in (None, kept.digest)):
            yield f"{sent.id} is not the message that was confirmed to {sent.who}", [sent.id]
    for seen in facts.deliveries:
        kept = facts.stored.get(seen.id)
        if seen.digest is not None and (kept is None or kept.digest != seen.digest):
            yield f"{seen.id} was delivered to {seen.who}, and is not stored as delivered", [seen.id]
    for message in facts.direct:
        acks = facts.acks.get((message.recipient or "", message.id), [])
        if message.status == "acknowledged" and not acks:
            yield f"{message.id} counts as acknowledged, but {message.recipient} never did that", [message.id]
        replies = [(ack.who, ack.reply_client_id) for ack in acks]
        if (
            message.last_outcome == "acknowledged"
            and replies
            and all(client_id is not None for _, client_id in replies)
            and not any(reply in facts.by_client_id for reply in replies)
        ):
            yield f"{message.id} was acknowledged, but the reply returned with it is gone", [message.id]


def one_per_client_id(facts: _Facts) -> Findings:
    for (sender, client_id), sends in _grouped(facts.sends, lambda sent: (sent.who, sent.client_id)).items():
        kept = [message.id for message in facts.by_client_id.get((sender, client_id), ())]
        receipts = [sent for sent in sends if sent.id is not None]
        ids = sorted({sent.id for sent in receipts if sent.id})
        if len(ids) > 1 or sum(not sent.duplicate for sent in receipts) > 1:
            yield f"{sender} was told more than once that {client_id!r} is a new message", ids
        if kept and not any(sent.outcome in (CONFIRMED, UNKNOWN) for sent in sends):
            yield f"{sender}'s {client_id!r} was refused, and stored all the same", kept
    for (sender, client_id), copies in facts.by_client_id.items():
        if len(copies) > 1:
            yield f"{sender}'s {client_id!r} is stored {len(copies)} times", [copy.id for copy in copies]


def nothing_after_ack(facts: _Facts) -> Findings:
    for seen in facts.deliveries:
        handed_out_after = max(seen.asked_at, seen.at - facts.history.lag)
        if facts.ack_confirmed(seen.who, seen.id) < handed_out_after and seen.id not in facts.requeued:
            yield f"{seen.id} came to {seen.who} again after its ack was confirmed", [seen.id]
    for message in facts.direct:
        acknowledged = facts.ack_confirmed(message.recipient or "", message.id) < facts.audit.at
        if acknowledged and message.status in _UNFINISHED and message.id not in facts.requeued:
            yield f"{message.id} is {message.status} after its ack was confirmed", [message.id]


def in_order(facts: _Facts) -> Findings:
    for channel, messages in _grouped(facts.stored.values(), lambda message: message.channel).items():
        if [message.seq for message in messages] != list(range(1, len(messages) + 1)):
            yield f"the numbering of {channel} has a gap or a repeat", []
    # Answers go straight to a waiting `ask`, and mail that died, expired or was held holds nothing up.
    queued = [
        message
        for message in facts.direct
        if message.status in (*_UNFINISHED, "acknowledged")
        and message.answers is None
        and message.id not in facts.requeued
    ]
    queues = _grouped(queued, lambda message: (message.recipient, message.channel))
    ordered = (seen for seen in facts.deliveries if seen.ordered and seen.id not in facts.requeued)
    for lane, deliveries in _grouped(ordered, lambda seen: (seen.who, seen.channel)).items():
        queue = queues.get(lane, [])
        seqs = [message.seq for message in queue]
        # For each prefix of the queue, the message whose ack began last.
        slowest = list(accumulate(queue, facts.acked_later))
        for seen in deliveries:
            start, end = bisect_right(seqs, seen.follows), bisect_left(seqs, seen.seq)
            passed = queue[start:end] if seen.follows else slowest[max(end - 1, 0) : end]
            if seen.follows >= seen.seq:
                yield f"{seen.id} came to {seen.who} behind a later message", [seen.id]
            for earlier in passed:
                if facts.ack_began(earlier) > seen.at:
                    yield f"{seen.id} came to {seen.who} ahead of {earlier.id}", [earlier.id, seen.id]


def within_capacity(facts: _Facts) -> Findings:
    confirmed = {sent.id: sent.confirmed_at for sent in reversed(facts.sends) if sent.id}
    for recipient, mail in _grouped(facts.direct, lambda message: message.recipient or "").items():
        capacity = max(version.capacity or inf for version in facts.settings[recipient])
        if capacity >= 2 * len(mail):
            continue
        # Each message is surely in the mailbox from when somebody has seen it until it may have ended.
        changes: list[tuple[float, int, str, str]] = []
        for message in mail:
            first_seen = facts.first_seen.get((recipient, message.id), inf)
            arrived, left = min(confirmed.get(message.id, inf), first_seen), facts.ack_began(message)
            ended_otherwise = message.status in ("dead", "expired", "denied") or message.id in facts.requeued
            if arrived < left and not facts.is_owed(message) and not ended_otherwise:
                account = _account(message.sender)
                changes += [(arrived, 1, account, message.id), (left, -1, account, message.id)]
        own, held = _account(recipient), Counter[str]()
        for _, change, account, id in sorted(changes):
            held[account] += change
            if held.total() > capacity:
                yield f"{recipient} held more than its capacity of {capacity}", [id]
            elif account != own and held[account] > ceil(capacity / 2):
                yield f"{account} filled more than half of {recipient}'s mailbox", [id]
            elif held.total() - held[own] > ceil(capacity * 3 / 4):
                yield f"other accounts filled more than three quarters of {recipient}'s mailbox", [id]


def within_rates(facts: _Facts) -> Findings:
    if facts.limits is None:
        return
    exempt = {change.who for change in facts.history.of(events.RateSet)}
    steps = [fault.clock_step for fault in facts.history.of(events.Fault) if fault.clock_step]
    counted = [
        message
        for message in facts.stored.values()
        if message.type not in _FREE_TYPES and not facts.could_not_wait(message)
    ]
    scopes: list[tuple[Callable[[str], str], int | None]] = [
        (str, facts.limits.participant_per_minute),
        (_account, facts.limits.account_per_minute),
    ]
    for scope, limit in scopes:
        for (who, minute), sent in Counter((scope(m.sender), m.sent_at // 60) for m in counted).items():
            # A clock that is set back into an earlier minute starts those minutes afresh.
            repeats = sum(to // 60 <= minute <= was // 60 != to // 60 for was, to in steps)
            if sent > (limit or inf) * (1 + repeats) and who not in exempt:
                yield f"{who} sent {sent} messages in one minute, with a limit of {limit}", []


def one_ending(facts: _Facts) -> Findings:
    endings: defaultdict[str, set[str]] = defaultdict(set)
    for message in facts.stored.values():
        if message.answers is not None and message.status not in ("denied", "expired"):
            endings[message.answers].add(message.id)
    for told in facts.history.of(events.Told):
        # A request's recipient is told of a timeout too, which is no second ending.
        if told.ends_request and told.about in facts.stored and told.who == facts.stored[told.about].sender:
            endings[told.about].add(told.id)
    for request in facts.stored.values():
        if not request.is_request or request.sender not in facts.audit.watched:
            continue
        ids = sorted(endings[request.id])
        overdue = (request.deadline or inf) + _TIMER_SLACK_SECONDS < facts.audit.wall_time
        if len(ids) > 1:
            yield f"the request {request.id} ended {len(ids)} times", [request.id, *ids]
        elif not ids and (overdue or request.status in ("dead", "denied", "expired")):
            yield f"the request {request.id} is over, and {request.sender} was never told", [request.id]


def nobody_unadmitted(facts: _Facts) -> Findings:
    for seen in facts.deliveries:
        kept = facts.stored.get(seen.id)
        if kept is not None and kept.recipient not in (None, seen.who):
            yield f"{seen.id} was for {kept.recipient}, and came to {seen.who}", [seen.id]
    for message in facts.direct:
        recipient = message.recipient or ""
        accounts: Iterable[Configured | None] = facts.settings.get(_account(recipient)) or [None]
        if not any(
            _admits(its, account, message) for its in facts.settings[recipient] for account in accounts
        ):
            yield f"{recipient} never admitted {message.sender}, yet has its {message.id}", [message.id]


def work_drains(facts: _Facts) -> Findings:
    stuck = [m for m in facts.direct if m.status in _UNFINISHED and m.recipient in facts.audit.drained]
    for recipient, mail in _grouped(stuck, lambda message: message.recipient).items():
        yield f"{recipient} still has {len(mail)} to handle, such as {mail[0].id}", [mail[0].id]
    unfinished = (*_UNFINISHED, "held")
    left = Counter(message.recipient for message in facts.stored.values() if message.status in unfinished)
    groups = any(message.recipient is None for message in facts.stored.values())
    for who in facts.audit.drained:
        if (backlog := facts.audit.backlogs.get(who, 0)) > left[who] and not groups:
            yield f"{who} has {left[who]} messages left, and {backlog} count against its capacity", []


PROMISES = {
    promise.__name__: promise
    for promise in (
        nothing_lost, one_per_client_id, nothing_after_ack, in_order, within_capacity, within_rates,
        one_ending, nobody_unadmitted, work_drains,
    )
}  # fmt: skip


def _admits(recipient: Configured, account: Configured | None, message: Stored) -> bool:
    """An account that was not watched may have any team."""
    names = {message.sender, _account(message.sender)}
    if recipient.one_way:
        return False
    if _account(recipient.who) in names:
        return True
    if names & {*recipient.blocked, *(account.blocked if account else ())}:
        return False
    if message.seq > 1 or "/" not in recipient.who:
        return True
    in_team = account is None or bool(names & set(account.team))
    if not recipient.public:
        return in_team or (account is not None and account.answered_by == recipient.who)
    if isinstance(recipient.admits, list):
        return bool(names & set(recipient.admits))
    return in_team or recipient.admits == "anyone"


def _account(handle: str) -> str:
    return handle.partition("/")[0]


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
