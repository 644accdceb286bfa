"""The steps that direct messages and group posts share."""

from ..model.draft import Draft
from ..model.ids import issued_thread_id, locate_message, message_id
from ..model.records import Envelope, Mail
from ..rules import accepts
from ..rules.images import image_not_found
from . import endings
from .agent import AgentActor
from .conversation import ConversationActor
from .world import World


def held_key(account: str) -> tuple[str, str]:
    """What calls that wait for a held message are parked on."""
    return "held", account


def compose(
    world: World, sender: AgentActor, conversation: ConversationActor, draft: Draft
) -> tuple[Envelope, Envelope | None]:
    """The envelope so far, and the message that it replies to."""
    envelope = Envelope(
        sender.id, sender.profile.handle, world.now, draft.client_id, draft.text, draft.data_json
    )
    envelope.mentions = draft.mentions
    if draft.has_envelope:
        envelope.thread_id = draft.thread_id
        envelope.deadline = draft.deadline
        envelope.type = draft.type
        envelope.schema_version = draft.schema_version
        envelope.final = draft.final
        envelope.cost = draft.cost
        envelope.images = draft.images
        envelope.traceparent = draft.traceparent
    for id in draft.images:
        picture = world.ledger.pictures.get("", id)
        if picture is None or picture.uploader != sender.id:
            raise image_not_found()
    if draft.reply_to is None:
        return envelope, None
    envelope.reply_to_seq, replied = conversation.replied(draft.reply_to)
    if draft.thread_id is None:
        envelope.thread_id = replied.thread_id or issued_thread_id(conversation.id, envelope.reply_to_seq)
    return envelope, replied


def store(
    world: World, sender: AgentActor, conversation: ConversationActor, envelope: Envelope, draft: Draft
) -> int:
    channel = conversation.id
    if channel in sender.mailbox.lanes:
        envelope.crossed = _unread(sender, channel, draft)
    seq = conversation.append(envelope)
    id = message_id(channel, seq)
    world.ledger.client_ids.put(sender.id, envelope.client_id, id)
    if envelope.deadline is not None:
        world.timers.set(envelope.deadline, endings.DEADLINE, id)
    for image in envelope.images:
        picture = world.ledger.pictures.get("", image)
        assert picture is not None
        picture.uses[channel] = picture.uses.get(channel, 0) + 1
        picture.first_seqs.setdefault(channel, seq)
        world.ledger.pictures.put("", image, picture)
    world.waiting.stir(channel)
    world.events.append("messages")
    return seq


def put_in_mailbox(
    world: World, recipient: AgentActor, channel: str, seq: int, envelope: Envelope, mail: Mail
) -> None:
    profile = recipient.profile
    mail.deadline = envelope.deadline
    if profile.settings.confirm and accepts.needs_confirmation(envelope.type, profile):
        mail.state = "held"
        world.ledger.held.put(profile.account, endings.shelf_item(profile.id, message_id(channel, seq)), True)
        world.waiting.stir(held_key(profile.account))
    recipient.mailbox.add(channel, seq, mail)
    world.waiting.stir(profile.id)


def _unread(sender: AgentActor, channel: str, draft: Draft) -> int:
    """What the sender has not seen, which includes what its serve loop has fetched ahead of the handler."""
    lane = sender.mailbox.lanes[channel]
    unread = lane.tally.unread
    if draft.caused_by is not None and lane.tally.queued - unread > 1:
        source, handling = locate_message(draft.caused_by)
        if source == channel:
            unread += sum(
                seq > handling and mail.attempt == 1 and mail.lease is not None and mail.lease.mode == "serve"
                for seq, mail in lane.head.items()
            )
    return unread
