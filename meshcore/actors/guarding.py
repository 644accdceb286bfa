"""Applies the guards of threads to a conversation."""

from ..model.draft import Draft
from ..model.ids import issued_thread_id, locate_thread
from ..model.profile import Profile
from ..model.records import Envelope, Thread
from ..model.refusals import not_a_member
from ..rules import threads
from . import endings
from .conversation import ConversationActor
from .notifying import escalate_guard, figures_of, notify
from .timers import on_timer
from .world import World

CLOSING_TIME = "closing"
_ABANDONING = "abandon"
_REQUESTS_PER_CYCLE = 200


def members_of(world: World, conversation: ConversationActor) -> list[Profile]:
    return [world.profile(id) for id in conversation.channel.pair]


def check_pinned(conversation: ConversationActor, thread_id: str) -> int | None:
    """Where an issued thread starts. It exists in its own conversation only."""
    start = locate_thread(thread_id)
    if start is not None and (start[0] != conversation.id or start[1] > conversation.channel.last_seq):
        raise not_a_member()
    return None if start is None else start[1]


def find_thread(world: World, conversation: ConversationActor, thread_id: str) -> Thread | None:
    """A thread with one plain message has no record: it is worked out from that message."""
    first_seq = check_pinned(conversation, thread_id)
    thread = world.ledger.threads.get(conversation.id, thread_id)
    if thread is None and first_seq is not None:
        first = conversation.message(first_seq)
        if first is not None and first.thread_id is not None:
            raise not_a_member()
        thread = threads.begin(thread_id, first_seq, members_of(world, conversation), world.limits)
        if first is not None:
            threads.record(thread, first_seq, first)
    return thread


def check_thread(
    world: World, conversation: ConversationActor, thread_id: str | None, draft: Draft
) -> Thread:
    """The thread that will take the message. A guard that stops the message closes the thread too."""
    thread = None if thread_id is None else find_thread(world, conversation, thread_id)
    if thread is None:
        seq = conversation.channel.last_seq + 1
        id = thread_id or issued_thread_id(conversation.id, seq)
        thread = threads.begin(id, seq, members_of(world, conversation), world.limits)
    if thread.closed is not None:
        raise threads.closed(thread.closed)
    if guard := threads.stops_before(thread, draft, world.now):
        if thread.turns:
            close_thread(world, conversation, thread, guard)
        raise threads.closed(guard)
    return thread


def count_turn(
    world: World, conversation: ConversationActor, thread: Thread, seq: int, draft: Draft, envelope: Envelope
) -> None:
    closes_at = thread.closes_at
    threads.tighten(thread, draft)
    if thread.closes_at != closes_at:
        set_closing_time(world, conversation, thread)
    guard = threads.record(thread, seq, envelope)
    world.ledger.threads.put(conversation.id, thread.id, thread)
    if guard is not None:
        close_thread(world, conversation, thread, guard)


def set_closing_time(world: World, conversation: ConversationActor, thread: Thread) -> None:
    if thread.closes_at is not None:
        world.timers.set(thread.closes_at, CLOSING_TIME, endings.open_scope(conversation.id, thread.id))


def close_thread(
    world: World, conversation: ConversationActor, thread: Thread, reason: str, by: Profile | None = None
) -> None:
    """`by` is the member who closed it; None if a guard did."""
    thread.closed = reason
    world.ledger.threads.put(conversation.id, thread.id, thread)
    told = _end_open_requests(world, conversation, thread)
    one, other = members_of(world, conversation)
    where = {"channel": conversation.id, "thread_id": thread.id}
    for member, peer in ((one, other), (other, one)):
        reasons = figures_of(world, member, peer.handle).close_reasons
        label = reason if by is None else "closed"
        reasons[label] = reasons.get(label, 0) + 1
        if member.id not in told:
            data = {"peer": peer.handle, **where, "reason": reason}
            cause = conversation.message(thread.last_seq)
            notify(world, member, "thread.close", threads.closed(reason).detail, data, cause=cause)
    if by is None:
        escalate_guard(world, reason, [(one, other.handle, where), (other, one.handle, where)])


def _end_open_requests(world: World, conversation: ConversationActor, thread: Thread) -> set[str]:
    """Each ends with a notice of its own. Returns those who got one."""
    scope = endings.open_scope(conversation.id, thread.id)
    rows = world.ledger.open_requests.scan(scope, None, _REQUESTS_PER_CYCLE)
    if len(rows) == _REQUESTS_PER_CYCLE:
        world.timers.set(world.now, _ABANDONING, scope)
    told, text = set(), threads.closed(thread.closed or "").detail
    for seq, correlation_id in rows:
        request = world.ledger.requests.get(conversation.id, correlation_id)
        assert request is not None
        peer = world.profile(conversation.peer_of(request.sender)).handle
        endings.tell_sender(
            world,
            conversation.id,
            seq,
            peer,
            "thread.close",
            text,
            code="thread_closed",
            reason=thread.closed,
        )
        told.add(request.sender)
    return told


def _timed_thread(world: World, subject: str) -> tuple[ConversationActor, Thread | None]:
    channel, thread_id = subject.split(" ", 1)
    world.check_rested(channel)
    return world.conversation(channel), world.ledger.threads.get(channel, thread_id)


@on_timer(CLOSING_TIME)
def _closing_time(world: World, subject: str) -> None:
    conversation, thread = _timed_thread(world, subject)
    if (
        thread
        and not thread.closed
        and thread.closes_at is not None
        and thread.closes_at <= world.now + 0.001
    ):
        close_thread(world, conversation, thread, "deadline")


@on_timer(_ABANDONING)
def _go_on_abandoning(world: World, subject: str) -> None:
    conversation, thread = _timed_thread(world, subject)
    if thread and thread.closed:
        _end_open_requests(world, conversation, thread)
