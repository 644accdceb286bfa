"""From the address that a sender wrote to the participant that it may write to."""

from itertools import takewhile

from ..model.draft import Draft
from ..model.handles import account_of
from ..model.profile import Profile
from ..model.refusals import Refusal, not_a_member, participant_not_found
from ..rules import admission
from .conversation import ConversationActor
from .world import World

_NAMES_SEARCHED = 500


def resolve(world: World, sender: Profile, address: str) -> tuple[Profile | None, bool]:
    """Who an address leads to, and whether it got there through an account's `answered_by`."""
    found = world.named(address)
    if found is not None and found.kind == "owner":
        handle = admission.account_answerer(sender, found.settings)
        if handle is not None and (answerer := world.named(handle)):
            return answerer, True
    return found, False


def may_write(
    world: World,
    sender: Profile,
    recipient: Profile,
    conversation: ConversationActor | None,
    via_account: bool,
) -> bool:
    opening = conversation is None or bool(conversation.channel.absent)
    # An account's settings never bear on its own members, so those sends skip the look-up.
    account = recipient.settings if sender.account == recipient.account else world.account_settings(recipient)
    return admission.may_write(sender, recipient, account, opening=opening, via_account=via_account)


def route(world: World, sender: Profile, draft: Draft) -> tuple[Profile | None, ConversationActor]:
    """The recipient, or None for a group, and the conversation."""
    if draft.to is not None:
        return by_address(world, sender, draft.to)
    conversation = world.conversation(draft.channel or "")
    is_group = conversation.channel.kind == "group"
    return None if is_group else _by_channel(world, sender, conversation), conversation


def by_address(world: World, sender: Profile, address: str) -> tuple[Profile, ConversationActor]:
    recipient, via_account = resolve(world, sender, address)
    if recipient is not None:
        admission.check_not_self(sender, recipient)
        conversation = world.actors.direct(sender.id, recipient.id)
        if may_write(world, sender, recipient, conversation, via_account):
            return recipient, conversation
    raise participant_not_found(_suggestions(world, sender, address))


def _by_channel(world: World, sender: Profile, conversation: ConversationActor) -> Profile:
    if sender.id not in conversation.channel.pair:
        raise not_a_member()
    if conversation.channel.kind == "notices":
        raise Refusal("forbidden", "Notices cannot be answered. Write to the peer that one is about.")
    recipient = world.profile(conversation.peer_of(sender.id))
    if not may_write(world, sender, recipient, conversation, via_account=False):
        raise participant_not_found()
    return recipient


def _suggestions(world: World, sender: Profile, address: str) -> list[str]:
    handles: list[str] = []
    for account in dict.fromkeys((account_of(address), sender.account)):
        rows = world.ledger.names.scan("", f"{account}/", _NAMES_SEARCHED)
        handles += takewhile(lambda name: name.startswith(f"{account}/"), (name for name, _ in rows))  # noqa: B023
    reachable = []
    for handle in admission.near_misses(address, handles):
        other = world.named(handle)
        if other is not None and other.id != sender.id and may_write(world, sender, other, None, False):
            reachable.append(handle)
    return reachable[:3]
