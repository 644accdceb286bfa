"""Finds what caused a message, counts its hops, and stops a loop."""

from typing import Any, NoReturn

from ..model.draft import Draft
from ..model.handles import MESH
from ..model.ids import locate_message
from ..model.profile import Profile
from ..model.records import Envelope
from ..model.refusals import message_not_found
from ..rules import hops
from .conversation import ConversationActor
from .notifying import escalate_guard
from .world import World


def check_direct(
    world: World,
    sender: Profile,
    to: Profile,
    conversation: ConversationActor,
    draft: Draft,
    replied: Envelope | None,
) -> hops.Hops:
    """A loop is escalated for everybody known to be part of it."""
    if replied is None and draft.caused_by is None and sender.kind != "session":
        return hops.START
    causes = _causes(world, sender, conversation, draft, replied)
    within_account = sender.account == to.account
    count = hops.after(causes, within_account=within_account)
    if hops.is_loop(count, world.limits, within_account=within_account):
        where = {"channel": conversation.id}
        others = [world.profile(c.sender) for c in causes if c.sender not in (sender.id, to.id, MESH)]
        pair = [(sender, to.handle, where), (to, sender.handle, where)]
        _stop(world, pair + [(other, sender.handle, {}) for other in others])
    return count


def check_post(
    world: World, sender: Profile, group: ConversationActor, draft: Draft, replied: Envelope | None
) -> tuple[hops.Hops, int]:
    """A group post's count, and its sender's new `backlog_hops`."""
    count = hops.after(_causes(world, sender, group, draft, replied), within_account=False)
    cause = draft.reply_to or draft.caused_by
    channel, seq = locate_message(cause) if cause else (None, 0)
    count, backlog_hops = hops.in_group(count, seq if channel == group.id else None, group.members[sender.id])
    if hops.is_loop(count, world.limits, within_account=False):
        _stop(world, [(sender, group.channel.name or group.id, {"channel": group.id})])
    return count, backlog_hops


def _causes(
    world: World, sender: Profile, conversation: ConversationActor, draft: Draft, replied: Envelope | None
) -> list[Envelope]:
    """The messages that led to this one. An owner's message, and a new chain, have none."""
    causes = [] if replied is None else [replied]
    if draft.caused_by is not None and draft.caused_by != draft.reply_to:
        channel, seq = locate_message(draft.caused_by)
        source = world.actors.conversation(channel)
        if source is None or sender.id not in source.everybody() or seq > source.channel.last_seq:
            raise message_not_found()
        if cause := source.message(seq):
            causes.append(cause)
    if sender.kind == "session" and (read := world.ledger.attention.get(sender.id, conversation.id)):
        typed = world.ledger.attention.get(sender.id, "")
        if hops.still_attends(read[0], typed and typed[0], world.now) and (
            cause := conversation.message(read[1])
        ):
            causes.append(cause)
    return [] if draft.new_chain or sender.kind == "owner" else causes


def _stop(world: World, sides: list[tuple[Profile, str, dict[str, Any]]]) -> NoReturn:
    escalate_guard(world, "loop_detected", sides)
    raise hops.loop_detected(world.limits)
