"""A send that has been made before gets the first one's receipt, if it really is the same."""

from ..model.draft import Draft
from ..model.ids import direct_channel, locate_message
from ..model.messages import Receipt
from ..model.profile import Profile
from ..model.records import Request
from ..rules import requests, retries
from ..rules.requests import Role
from . import routing, showing
from .conversation import ConversationActor
from .world import World


def by_client_id(world: World, sender: Profile, draft: Draft, first_id: str) -> Receipt:
    channel, seq = locate_message(first_id)
    conversation = world.conversation(channel)
    first = conversation.message(seq)
    assert first is not None, "a client_id goes when its message does"
    if draft.to is None:
        same_recipient = draft.channel in (channel, conversation.channel.name)
    elif conversation.channel.kind == "direct":
        # The address may lead somewhere else by now, or nowhere.
        now_leads_to, _ = routing.resolve(world, sender, draft.to)
        same_recipient = draft.to in (first.alias, world.profile(conversation.peer_of(sender.id)).handle) or (
            now_leads_to is not None and direct_channel(sender.id, now_leads_to.id) == channel
        )
    else:
        same_recipient = False
    retries.check_repeat(draft, first, channel, seq, same_recipient=same_recipient)
    return showing.receipt(channel, seq, first, duplicate=True)


def by_correlation(conversation: ConversationActor, draft: Draft, request: Request, role: Role) -> Receipt:
    is_request = role is Role.REPEATED_REQUEST
    seq = request.seq if is_request else request.answer_seq or 0
    first = conversation.message(seq)
    if first is None or not retries.says_the_same(draft, first):
        raise retries.reused("correlation_id") if is_request else requests.already_answered()
    return showing.receipt(conversation.id, seq, first, duplicate=True)
