"""Commands on threads, and escalation."""

from ...model import views
from ...model.actions import CloseThread, Escalate, ReopenThread, UserTyped
from ...model.ids import locate_thread
from ...model.queries import GetThread
from ...model.records import Thread
from ...model.refusals import Refusal, invalid, not_a_member
from ...rules import access, notices, threads
from ...rules.content import parse_thread_id
from .. import guarding, showing
from ..agent import AgentActor
from ..calls import handles
from ..conversation import ConversationActor
from ..notifying import escalation_target, notify
from ..viewing import visible
from ..world import World


def conversation_of(
    world: World, me: AgentActor, thread_id: str | None, channel: str | None
) -> ConversationActor:
    if channel is None:
        start = None if thread_id is None else locate_thread(parse_thread_id(thread_id))
        if start is None:
            raise invalid("channel", "is required, unless `thread_id` is one that the mesh issued")
        channel = start[0]
    return visible(world, me.profile, channel).conversation


def _find(
    world: World, me: AgentActor, thread_id: str, channel: str | None
) -> tuple[ConversationActor, Thread]:
    conversation = conversation_of(world, me, thread_id, channel)
    direct = conversation.channel.kind == "direct"
    thread = guarding.find_thread(world, conversation, parse_thread_id(thread_id)) if direct else None
    if thread is None:
        raise not_a_member()
    return conversation, thread


@handles(GetThread)
def get_thread(world: World, me: AgentActor, command: GetThread) -> views.ThreadState:
    conversation, thread = _find(world, me, command.thread_id, command.channel)
    return showing.thread_state(conversation.id, thread)


@handles(CloseThread)
def close_thread(world: World, me: AgentActor, command: CloseThread) -> views.ThreadState:
    conversation, thread = _find(world, me, command.thread_id, command.channel)
    if command.reason in threads.GUARDS:
        raise invalid("reason", "is the name of a guard; use words of your own")
    if thread.closed is None:
        guarding.close_thread(world, conversation, thread, command.reason, by=me.profile)
    return showing.thread_state(conversation.id, thread)


@handles(ReopenThread)
def reopen_thread(world: World, me: AgentActor, command: ReopenThread) -> views.ThreadState:
    access.check_owner(me.profile)
    conversation, thread = _find(world, me, command.thread_id, command.channel)
    was_closed, members = thread.closed is not None, guarding.members_of(world, conversation)
    if was_closed or (command.max_turns, command.max_cost, command.closes_at) != (None, None, None):
        threads.reopen(
            thread,
            me.profile.account,
            members,
            world.limits,
            world.now,
            max_turns=command.max_turns,
            max_cost=command.max_cost,
            closes_at=None if command.closes_at is None else command.closes_at.timestamp(),
        )
        world.ledger.threads.put(conversation.id, thread.id, thread)
        guarding.set_closing_time(world, conversation, thread)
    if was_closed:
        for member, peer in zip(members, reversed(members), strict=True):
            data = {"peer": peer.handle, "channel": conversation.id, "thread_id": thread.id}
            notify(world, member, "thread.reopen", "An owner has reopened the thread.", data)
    return showing.thread_state(conversation.id, thread)


@handles(Escalate)
def escalate(world: World, me: AgentActor, command: Escalate) -> None:
    profile, channel, peer = me.profile, None, None
    if profile.kind == "owner":
        raise Refusal("forbidden", "An owner has nobody to escalate to.")
    if command.channel is not None or command.thread_id is not None:
        conversation = conversation_of(world, me, command.thread_id, command.channel)
        channel, peer = conversation.id, conversation.channel.name
        if conversation.channel.kind == "direct":
            peer = world.profile(conversation.peer_of(me.id)).handle
    target = escalation_target(world, profile)
    me.spend(me.check_rates(world.limits, world.now), world.now)
    data = {"reason": command.reason, "agent": profile.handle, "peer": peer, "channel": channel}
    notify(
        world,
        target,
        notices.ESCALATION,
        f"{profile.handle} asks for a decision.",
        data | {"thread_id": command.thread_id, "data": command.data},
        stands_alone=True,
    )


@handles(UserTyped)
def user_typed(world: World, me: AgentActor, command: UserTyped) -> None:
    world.ledger.attention.put(me.id, "", (world.now, 0))
