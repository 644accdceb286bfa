"""What the mesh should do, in the plainest code that can say it. It imports nothing from meshcore.

Every message ever sent stands in one list, and every count is worked out from that list when it is needed.
"""

from collections import Counter
from math import ceil

from .letters import Letter, Thread

PER_PARTICIPANT, PER_ACCOUNT = 6, 10
LEASE_SECONDS, RETRY_SECONDS, MAX_FAILURES = 20, 2, 2
MAX_HOPS, MAX_TURNS, CAPACITY = 2, 5, 7

DEFAULTS = {
    "visibility": "private",
    "admits": "anyone",
    "blocked": [],
    "team": [],
    "answered_by": None,
    "capacity": CAPACITY,
    "queue": True,
    "one_way": None,
    "confirm": [],
    "max_turns": None,
}


class Refused(Exception):
    pass


def account(handle):
    return handle.partition("/")[0]


def listed(handle, entries):
    return handle in entries or account(handle) in entries


class Model:
    def __init__(self, handles, now):
        self.now = now
        self.settings = {handle: dict(DEFAULTS) for handle in handles}
        self.letters = []
        self.members = {}
        """Who is in each conversation now."""
        self.listening = set()
        self.notices = Counter()
        """How many of each type each participant has been given."""

    def where(self, **wanted):
        return [m for m in self.letters if all(getattr(m, key) == value for key, value in wanted.items())]

    def unacknowledged(self, recipient):
        return [m for m in self.where(recipient=recipient) if m.state in ("waiting", "held")]

    def is_leased(self, letter):
        return letter.state == "waiting" and letter.holder is not None and letter.held_until > self.now

    def status(self, letter):
        return "delivered" if self.is_leased(letter) else letter.state

    # Sending

    def send(self, draft):
        """Gives the letter, and whether it had been sent before."""
        sender, recipient = draft.sender, self._resolve(draft)
        for first in self.where(sender=sender):
            if first.draft.client_id == draft.client_id:
                if first.draft.text != draft.text or (
                    first.draft.to != draft.to and first.recipient != recipient
                ):
                    raise Refused("client_id_reused")
                return first, True
        self._check_admitted(sender, recipient, by_account=recipient != draft.to)
        pair = frozenset((sender, recipient))
        if draft.reply_to and draft.reply_to.pair != pair:
            raise Refused("message_not_found")

        request = self._request_meant(draft, pair)
        if (
            request
            and draft.correlation_id
            and (request.sender == sender or isinstance(request.ending, Letter))
        ):
            first = request if request.sender == sender else request.ending
            if any(
                getattr(first.draft, key) != getattr(draft, key) for key in ("text", "type", "cost", "final")
            ):
                raise Refused("client_id_reused" if first is request else "already_answered")
            return first, True
        if request and isinstance(request.ending, Letter):
            request = None
        is_request = request is None and draft.correlation_id is not None
        is_answer = request is not None and draft.final
        if is_request and self.settings[sender]["one_way"]:
            raise Refused("forbidden")

        thread = self._open_thread(draft, pair, request)
        if request and request.ending:
            raise Refused("request_expired")
        hops = self._hops_of_answer(sender, request) if is_answer else self._hops(draft, recipient)
        if not is_answer:
            self._check_room(sender, recipient)
        # An answer is let past the rates if waiting for the next minute would make it late.
        next_minute = (self.now // 60 + 1) * 60
        if not (is_answer and request.draft.deadline and request.draft.deadline <= next_minute + 1):
            self._check_rates(sender)

        confirm = self.settings[recipient]["confirm"]
        letter = Letter(
            draft,
            sender,
            recipient,
            len(self.where(pair=pair)) + 1,
            self.now,
            thread,
            *hops,
            state="held" if "*" in confirm or draft.type in confirm else "waiting",
            connected=recipient in self.listening,
            crossed=len(self.where(pair=pair, recipient=sender, state="waiting", attempts=0)),
            is_request=is_request,
        )
        self.letters.append(letter)
        self.members[pair] = set(pair)
        if is_answer:
            request.ending = letter
        self._add_to_thread(letter)
        return letter, False

    def _resolve(self, draft):
        answerer = self.settings[draft.to]["answered_by"]
        return answerer if answerer and answerer != draft.sender else draft.to

    def _check_admitted(self, sender, recipient, by_account):
        own, accounts = self.settings[recipient], self.settings[account(recipient)]
        in_team = account(sender) in accounts["team"]
        if sender == recipient:
            raise Refused("invalid_request")
        if account(sender) == account(recipient):
            admitted = True
        elif listed(sender, own["blocked"] + accounts["blocked"]):
            admitted = False
        elif "/" not in recipient or len(self.members.get(frozenset((sender, recipient)), ())) == 2:
            admitted = True
        elif own["visibility"] == "private":
            admitted = in_team or by_account
        elif own["admits"] in ("anyone", "team"):
            admitted = in_team or own["admits"] == "anyone"
        else:
            admitted = listed(sender, own["admits"])
        if not admitted:
            raise Refused("participant_not_found")
        if own["one_way"]:
            raise Refused("one_way")

    def _check_room(self, sender, recipient):
        own = self.settings[recipient]
        if not own["queue"] and recipient not in self.listening:
            raise Refused("nobody_listening")
        sources = [account(letter.sender) for letter in self.unacknowledged(recipient)]
        strangers = [source for source in sources if source != account(recipient)]
        shares = [(len(sources), 1)]
        if account(sender) != account(recipient):
            shares += [(sources.count(account(sender)), 1 / 2), (len(strangers), 3 / 4)]
        if any(used >= ceil(share * own["capacity"]) for used, share in shares):
            raise Refused("agent_busy")

    def _check_rates(self, sender):
        senders = [letter.sender for letter in self.letters if letter.sent_at // 60 == self.now // 60]
        accounts = [account(handle) for handle in senders]
        if senders.count(sender) >= PER_PARTICIPANT or accounts.count(account(sender)) >= PER_ACCOUNT:
            raise Refused("rate_limited")

    def _request_meant(self, draft, pair):
        for request in self.where(pair=pair, is_request=True):
            named = request is draft.reply_to and request.sender != draft.sender and not draft.correlation_id
            if named or request.draft.correlation_id == draft.correlation_id:
                return request
        return None

    # Guards

    def _open_thread(self, draft, pair, request):
        if draft.thread_name:
            thread = next(
                (m.thread for m in self.where(pair=pair) if m.thread.name == draft.thread_name), None
            )
        else:
            thread = (request or draft.reply_to).thread if request or draft.reply_to else None
        if thread is None:
            cap = min(self.settings[member]["max_turns"] or MAX_TURNS for member in pair)
            thread = Thread(pair, draft.thread_name, cap)
        if thread.closed:
            raise Refused("thread_closed")
        if draft.cost and thread.cost() + draft.cost > min(
            thread.max_cost, draft.max_cost or thread.max_cost
        ):
            if thread.letters:
                self.close(thread, "budget_exhausted")
            raise Refused("thread_closed")
        return thread

    def _add_to_thread(self, letter):
        thread = letter.thread
        thread.letters.append(letter)
        for guard in ("max_turns", "max_cost", "closes_at"):
            if limit := getattr(letter.draft, guard):
                setattr(thread, guard, min(getattr(thread, guard), limit))
        if thread.echoes() >= 2:
            self.close(thread, "echo")
        elif thread.turns() >= thread.max_turns:
            self.close(thread, "turn_limit")

    def close(self, thread, reason):
        thread.closed = reason
        cut_short = [letter for letter in thread.letters if letter.is_request and not letter.ending]
        for request in cut_short:
            self._tell_sender(request, "thread.close")
        for member in thread.pair - {request.sender for request in cut_short}:
            self._notify(member, "thread.close")
        if reason != "closed":
            self._escalate(thread.pair)

    def _hops(self, draft, recipient):
        causes = [cause for cause in (draft.reply_to, draft.caused_by) if cause and "/" in draft.sender]
        at_home = account(draft.sender) == account(recipient)
        hops = max((cause.hops + 1 for cause in causes), default=0)
        hops_at_home = max((cause.hops_at_home + 1 for cause in causes if at_home), default=0)
        if (hops_at_home if at_home else hops) > MAX_HOPS:
            self._escalate([draft.sender, recipient, *(cause.sender for cause in causes)])
            raise Refused("loop_detected")
        return hops, hops_at_home

    def _hops_of_answer(self, sender, request):
        return (max(0, request.hops - 1), max(0, request.hops_at_home - 1)) if "/" in sender else (0, 0)

    # Delivery

    def readable(self, recipient, reader):
        """For each conversation, the run of letters that the reader may have."""
        runs = {}
        for pair in self.members:
            queue = self.where(pair=pair, recipient=recipient, state="waiting")
            taken = [letter for letter in queue if self.is_leased(letter) and letter.holder != reader]
            runs[pair] = []
            for letter in queue:
                if letter in taken or letter.paused_until > self.now or (letter.rejoined and taken):
                    break
                runs[pair].append(letter)
        return runs

    def deliver(self, letter, reader):
        letter.attempts += 1
        letter.holder, letter.held_until = reader, self.now + LEASE_SECONDS

    def settle(self, letter, reader, how):
        if letter.state not in ("waiting", "held"):
            return
        if not letter.attempts:
            raise Refused("message_not_found")
        if self.is_leased(letter) and letter.holder != reader:
            raise Refused("lease_lost")
        if how == "ack":
            letter.state = "acknowledged"
        elif how == "renew" and letter.holder == reader:
            letter.held_until = self.now + LEASE_SECONDS
        elif how == "reject" or (how == "nack" and letter.holder == reader):
            letter.holder, letter.paused_until = None, self.now + RETRY_SECONDS * 2**letter.failures
            letter.failures += 1
            if how == "reject" or letter.failures == MAX_FAILURES:
                letter.state = "dead"
                self._tell_sender(letter, "message.dead")

    def disconnect(self, reader):
        for letter in self.where(holder=reader):
            letter.held_until = 0

    def requeue(self, letter):
        letter.state, letter.failures, letter.paused_until, letter.rejoined = "waiting", 0, 0, True

    def deny(self, letter):
        letter.state = "denied"
        self._lose(letter, "message.denied")

    # Time, and notices

    def pass_time(self, seconds):
        self.now += seconds
        due = [(m.draft.deadline, m) for m in self.letters if m.draft.deadline and not m.overdue]
        due += [(thread.closes_at, thread) for thread in {letter.thread for letter in self.letters}]
        for when, subject in sorted(due, key=lambda entry: entry[0]):
            if when <= self.now and isinstance(subject, Letter):
                self._reach_deadline(subject)
            elif when <= self.now and not subject.closed:
                self.close(subject, "deadline")

    def _reach_deadline(self, letter):
        letter.overdue = True
        if isinstance(letter.ending, Letter) and letter.ending.state == "held":
            letter.ending.state, letter.ending = "expired", None
        expires = letter.state in ("waiting", "held") and not letter.attempts
        if expires:
            letter.state = "expired"
        if letter.is_request and not letter.ending:
            timeout = f"{letter.draft.type or 'request'}.timeout"
            self._tell_sender(letter, timeout)
            if letter.attempts:
                self._notify(letter.recipient, timeout)
        elif expires and not letter.is_request:
            self._lose(letter, "message.expired")

    def _lose(self, letter, type):
        """An answer that will never be delivered is no ending, so its request ends with a notice."""
        self._tell_sender(letter, type)
        for request in self.where(ending=letter):
            request.ending = None
            self._tell_sender(request, type)

    def _tell_sender(self, letter, type):
        if not isinstance(letter.ending, str):
            self._notify(letter.sender, type)
        if letter.is_request and not letter.ending:
            letter.ending = type

    def _escalate(self, handles):
        for owner in {account(handle) for handle in handles}:
            self._notify(owner, "escalation")

    def _notify(self, handle, type):
        if not self.settings[handle]["one_way"]:
            self.notices[handle, type.rpartition(".")[2]] += 1
