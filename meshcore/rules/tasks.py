"""How far a request has got, as its sender sees it, and what cancelling one takes back.

waiting --> working <--> asking          any of these --> answered, bounced, denied, cancelled or failed
"""

from ..model.records import Envelope, Mail, Request
from ..model.tasks import Stage
from . import requests

CANCELLED_TYPE = "request.cancelled"


def open_stage(request: Request, *, started: bool, asking: bool) -> Stage:
    """A request whose answer is held for confirmation still looks open."""
    if asking:
        return "asking"
    return "working" if started or request.note_seqs or request.answer_seq else "waiting"


def answered_stage(answer: Envelope) -> Stage:
    return "bounced" if answer.type in requests.ROUTER_BOUNCES else "answered"


def failed_stage(request: Request) -> Stage:
    if request.cancelled:
        return "cancelled"
    return "denied" if request.failure and request.failure[0] == "forbidden" else "failed"


def has_ended(stage: Stage) -> bool:
    return stage not in ("waiting", "working", "asking")


def is_note(envelope: Envelope, request: Request, correlation_id: str | None) -> bool:
    """A progress note, or a question: a request of the recipient's own that replies to this one."""
    if envelope.sender == request.sender:
        return False
    if requests.is_request(envelope):
        return envelope.reply_to_seq == request.seq
    return not envelope.final and envelope.correlation_id == correlation_id


def may_see(mail: Mail | None) -> bool:
    """Not what the sender's owner has yet to approve, or what was taken out undelivered."""
    return mail is None or mail.state not in ("held", "denied", "expired")


def started_at(mail: Mail | None) -> float | None:
    """When a reader first had the request."""
    first = mail and (mail.past[0] if mail.past else mail.lease)
    return first.started_at if first else None


def may_withdraw(mail: Mail, *, lease_is_live: bool) -> bool:
    """What a reader holds stays, or the conversation's next message would start beside it."""
    return mail.state in ("waiting", "held") and not lease_is_live
