"""The life of one message in one mailbox.

    held --approve--> waiting <--> leased --ack--> acknowledged
      |                |   ^         |
    denied         expired retry     +--the last failure, or a rejection--> dead
                           +------------------------------------------------+

A lease ends in one of five ways. An *ack* ends the message. A *failure* brings it back after a growing
pause. A *release* (a clean stop, or its reader reading again) and a *lapse* (time ran out, or the
connection dropped) bring it back at once, and *giving back* undoes a delivery that nobody saw.

When a serve loop's lease lapses its process has died, and any message that it held may be the cause. Each
becomes a suspect. Suspects run one at a time, and only dying while running alone counts as a failure.
"""

from enum import Enum, auto
from math import inf

from ..model.limits import Limits
from ..model.records import Lease, LeaseMode, Mail, Status
from ..model.refusals import Refusal, message_not_found

MAX_PAUSE_SECONDS = 600
MAX_RECORDED_ATTEMPTS = 50
_FOR_EVER = 1e15


class Standing(Enum):
    """What a reader that is looking for work should make of a message."""

    FREE = auto()
    BLOCKS = auto()
    """It is taken or pausing, and in order nothing after it may go."""
    ASIDE = auto()
    """It is on its way to an `ask`, outside the conversation's order."""
    DEAD = auto()
    EXPIRED = auto()


def standing(mail: Mail, now: float, limits: Limits, rereader: str | None) -> Standing:
    """`rereader` is a named reader, to whom its own unacknowledged messages come again."""
    lease = mail.lease
    if lease is not None:
        if lease.mode == "ask":
            return Standing.ASIDE
        return Standing.FREE if lease.mode == "read" and lease.reader == rereader else Standing.BLOCKS
    if mail.failures and is_spent(mail, limits):
        return Standing.DEAD
    if mail.deadline is not None and is_expired(mail, now):
        return Standing.EXPIRED
    return Standing.BLOCKS if mail.not_before > now else Standing.FREE


def is_spent(mail: Mail, limits: Limits) -> bool:
    return mail.failures >= (limits.max_failures or inf)


def is_expired(mail: Mail, now: float) -> bool:
    """A deadline takes only a message that was never delivered."""
    return mail.attempt == 0 and mail.deadline is not None and mail.deadline <= now


def status(mail: Mail, *, lease_is_live: bool) -> Status:
    return "delivered" if lease_is_live else mail.state


def grant(mail: Mail, reader: str, mode: LeaseMode, link: str | None, now: float, limits: Limits) -> None:
    if mail.lease is not None:
        close(mail, "released", now)
    mail.attempt += 1
    mail.lease = Lease(reader, mode, now, now + (limits.lease_seconds or _FOR_EVER), link)


def renew(mail: Mail, reader: str, mode: LeaseMode, link: str | None, now: float, limits: Limits) -> None:
    """The reader is alive after all, so a lapse that nobody took advantage of is undone."""
    if mail.lease is None:
        last = mail.past[-1] if mail.past else None
        if last is None or last.reader != reader or last.outcome not in ("lapsed", "died"):
            return
        if last.outcome == "died":
            mail.failures, mail.not_before = mail.failures - 1, 0
        mail.suspect = last.mode == "alone"
        mail.past, mail.lease = mail.past[:-1], Lease(reader, last.mode, last.started_at, now)
    if mail.lease.mode == mode or mode == "serve":
        mail.lease.link = link
    mail.lease.until = now + (limits.lease_seconds or _FOR_EVER)


def check_holder(mail: Mail, id: str, *, lease_is_live: bool) -> None:
    """For a reader without the lease. It may settle what was delivered, unless another reader has it."""
    if mail.attempt == 0:
        raise message_not_found()
    if lease_is_live:
        raise Refusal("lease_lost", f"Another reader holds {id} now. Leave it to that one.")


def close(mail: Mail, outcome: str, now: float, error: str | None = None, reader: str | None = None) -> None:
    """Move the lease into the record of attempts. `reader` may be settling after its lease has gone."""
    lease, mail.lease = mail.lease, None
    if reader is not None and (lease is None or lease.reader != reader):
        lease = Lease(reader, "read", now, now)
    if lease is not None:
        lease.until, lease.link, lease.outcome, lease.error = now, None, outcome, error
        mail.past = (*mail.past[1 - MAX_RECORDED_ATTEMPTS :], lease) if mail.past else (lease,)


def may_fail(mail: Mail, reader: str) -> bool:
    """False for a repeated nack, which must not count twice."""
    if mail.lease is not None:
        return True
    return bool(mail.past) and mail.past[-1].reader == reader and mail.past[-1].outcome == "lapsed"


def fail(mail: Mail, outcome: str, now: float, limits: Limits, error: str | None, reader: str | None) -> None:
    close(mail, outcome, now, error, reader)
    mail.not_before = now + min(limits.retry_seconds * 2 ** min(mail.failures, 30), MAX_PAUSE_SECONDS)
    mail.failures += 1
    mail.suspect = outcome == "died"


def lapse(mail: Mail, now: float, limits: Limits) -> None:
    assert mail.lease is not None
    if mail.lease.mode == "alone":
        fail(mail, "died", now, limits, "Its process died while handling it alone.", None)
    else:
        mail.suspect |= mail.lease.mode == "serve"
        close(mail, "lapsed", now)


def give_back(mail: Mail, reader: str, attempt: int, leased_at: float | None) -> bool:
    if mail.lease is None or mail.lease.reader != reader or mail.attempt != attempt:
        return False
    if leased_at not in (None, mail.lease.started_at):
        return False
    mail.lease = None
    mail.attempt -= 1
    return True


def requeue(mail: Mail) -> None:
    """A dead letter is retried, or a held message approved."""
    mail.state, mail.failures, mail.not_before, mail.late = "waiting", 0, 0, True
