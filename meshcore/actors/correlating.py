"""What a message is to its conversation's requests, and what it does to them."""

from ..model.draft import Draft
from ..model.ids import issued_thread_id, message_id
from ..model.profile import Profile
from ..model.records import Envelope, Request
from ..rules import accepts, figures, hops, requests
from ..rules.requests import Role
from . import endings
from .conversation import ConversationActor
from .notifying import figures_of
from .world import World

_UNRELATED = Role.PLAIN, None


def relate(
    world: World,
    sender: Profile,
    conversation: ConversationActor,
    draft: Draft,
    envelope: Envelope,
    replied: Envelope | None,
) -> tuple[Role, Request | None]:
    """Its role, and the request that it answers, reports on or repeats. The envelope is marked to match."""
    correlation_id = requests.correlation(draft, sender.id, replied)
    if correlation_id is None:
        return _UNRELATED
    request = world.ledger.requests.get(conversation.id, correlation_id)
    if request is not None and requests.is_overdue(request, world.now):
        endings.expire(world, conversation, request.seq)  # Its timer may be queued behind others.
        request = world.ledger.requests.get(conversation.id, correlation_id)
    role = requests.role(draft, sender, request)
    if role is Role.PLAIN:
        return _UNRELATED
    envelope.correlation_id = correlation_id
    if request is not None:
        envelope.thread_id = draft.thread_id or request.thread_id
        if role is Role.ANSWER:
            envelope.answers_seq = request.seq
            if sender.kind != "owner" and (asked := conversation.message(request.seq)):
                envelope.hops, envelope.own_hops = hops.before(asked)
    return role, request


def record(
    world: World,
    conversation: ConversationActor,
    seq: int,
    envelope: Envelope,
    replied: Envelope | None,
    request: Request | None,
) -> None:
    """A message with a `correlation_id` has been stored. It opens a request, or concerns `request`."""
    channel = conversation.id
    if request is None:
        _open_request(world, channel, seq, envelope)
        if replied is not None and replied.sender != envelope.sender and requests.is_request(replied):
            _note(world, channel, replied.correlation_id or "", seq, is_question=True)
    elif envelope.answers_seq is None:
        _note(world, channel, envelope.correlation_id or "", seq, is_question=False)
    else:
        _answer_request(world, conversation, seq, envelope, request)


def _open_request(world: World, channel: str, seq: int, envelope: Envelope) -> None:
    assert envelope.correlation_id is not None
    thread_id = envelope.thread_id or issued_thread_id(channel, seq)
    request = Request(seq, envelope.sender, thread_id, envelope.deadline)
    world.ledger.requests.put(channel, envelope.correlation_id, request)
    world.ledger.open_requests.put(endings.open_scope(channel, thread_id), seq, envelope.correlation_id)


def _note(world: World, channel: str, correlation_id: str, seq: int, *, is_question: bool) -> None:
    """Mark where an open request's notes are, so that following it needs no search."""
    request = world.ledger.requests.get(channel, correlation_id)
    if request is not None and requests.is_open(request):
        request.note_seqs = (request.note_seqs or (seq,))[0], seq
        if is_question:
            request.question_seq = seq
        world.ledger.requests.put(channel, correlation_id, request)
        world.waiting.stir(endings.request_key(channel, correlation_id))


def _answer_request(
    world: World, conversation: ConversationActor, seq: int, answer: Envelope, request: Request
) -> None:
    channel, asker = conversation.id, world.profile(request.sender)
    request.answer_seq = seq
    endings.conclude(world, channel, answer.correlation_id or "", request, (channel, seq))
    if request.deadline is not None and not accepts.needs_confirmation(answer.type, asker):
        world.timers.clear(request.deadline, endings.DEADLINE, message_id(channel, request.seq))
    if asked := conversation.message(request.seq):
        figures.count_latency(
            figures_of(world, asker, answer.handle).latency_buckets, world.now - asked.sent_at
        )
