"""Requests, and the one ending that each has.

    open --the first final message back--> answered
      +--deadline, dead letter, denial, failed reply, closed thread--> failed, with one notice

Both sides of a conversation share its `correlation_id`s: the first message to carry one is the request,
and anything that comes back under it belongs to that request.
"""

from enum import Enum, auto

from ..model.draft import Draft
from ..model.profile import Profile
from ..model.records import Channel, Envelope, Request
from ..model.refusals import Refusal, invalid

ROUTER_BOUNCES = ("unsupported_type", "invalid_payload")


class Role(Enum):
    PLAIN = auto()
    REQUEST = auto()
    ANSWER = auto()
    PROGRESS = auto()
    REPEATED_REQUEST = auto()
    REPEATED_ANSWER = auto()


REPEATS = Role.REPEATED_REQUEST, Role.REPEATED_ANSWER


def is_request(envelope: Envelope) -> bool:
    return envelope.correlation_id is not None and envelope.answers_seq is None and envelope.final


def is_open(request: Request) -> bool:
    return request.answer_seq is None and request.failure is None


def is_overdue(request: Request, now: float) -> bool:
    return is_open(request) and request.deadline is not None and request.deadline <= now


def correlation(draft: Draft, sender: str, replied: Envelope | None) -> str | None:
    """The `correlation_id` that a message concerns: its own, or that of the peer's request that it names."""
    if (
        draft.correlation_id is None
        and replied is not None
        and replied.sender != sender
        and is_request(replied)
    ):
        return replied.correlation_id
    return draft.correlation_id


def role(draft: Draft, sender: Profile, request: Request | None) -> Role:
    """`request` is the one known under the message's `correlation`."""
    explicit = draft.correlation_id is not None
    if request is None:
        if explicit and not draft.final:
            raise invalid(
                "final", "is false only on a progress note, and this `correlation_id` is no request"
            )
        if explicit and sender.settings.one_way is not None:
            raise Refusal("forbidden", "A one-way agent could never get an answer. Send a plain message.")
        return Role.REQUEST if explicit else Role.PLAIN
    if request.sender == sender.id:
        return Role.REPEATED_REQUEST
    if request.answer_seq is not None:
        return Role.REPEATED_ANSWER if explicit else Role.PLAIN
    return Role.ANSWER if draft.final else Role.PROGRESS


def check_can_be_awaited(role: Role) -> None:
    if role not in (Role.REQUEST, Role.REPEATED_REQUEST):
        raise invalid("correlation_id", "belongs to the other side's request; give yours a new one")


def check_answerable(request: Request) -> None:
    if request.failure is not None:
        raise Refusal("request_expired", "The request has ended, and its sender knows. Do not answer it.")


def already_answered() -> Refusal:
    return Refusal("already_answered", "The request has its answer. Send anything further as a plain reply.")


def timeout_type(request_type: str | None) -> str:
    """`data.request` gives `data.timeout`, `quote` gives `quote.timeout`, and no type `request.timeout`."""
    return (request_type or "request").rsplit(".", 1)[0] + ".timeout"


def gets_bounces(channel: Channel) -> bool:
    """A post was not meant for this member alone, and a bounce would go to all the others."""
    return channel.kind == "direct"


def reply_is_at_fault(code: str) -> bool:
    """Whether a refused reply means that the handler, and not the circumstances, went wrong."""
    return code in ("invalid_request", "too_large", "credential_in_text", "image_not_found", *ROUTER_BOUNCES)


def sender_already_knows(code: str) -> bool:
    """Whether the refusal of a reply follows from something that the sender did or was told."""
    return code in ("thread_closed", "request_expired", "already_answered", "one_way")
