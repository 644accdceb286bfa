"""The steps that direct messages and group posts share, and the post itself."""

from ..model.draft import Draft
from ..model.ids import issued_thread_id, locate_message, message_id
from ..model.messages import Receipt
from ..model.records import Envelope, Mail, Member
from ..model.refusals import Refusal, invalid, not_a_member
from ..rules import accepts, admission, allowance, hops
from ..rules.images import image_not_found
from . import endings, guarding, showing
from .agent import AgentActor
from .conversation import ConversationActor
from .supervisor import Resting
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


def post_to_group(world: World, sender: AgentActor, group: ConversationActor, draft: Draft) -> Receipt:
    profile = sender.profile
    if not group.includes(sender.id):
        raise not_a_member()
    for field in ("correlation_id", "max_turns", "max_cost", "closes_at"):
        if getattr(draft, field) is not None:
            raise invalid(field, "works in direct conversations only; write to one member")
    envelope, replied = compose(world, sender, group, draft)
    if envelope.thread_id is not None:
        guarding.check_pinned(group, envelope.thread_id)
    causes = guarding.causes_of(world, sender, group, draft, replied)
    count, backlog_hops = hops.in_group(
        hops.after(causes, within_account=False), _causing_post(group, draft), group.members[sender.id]
    )
    guarding.check_chain(world, profile, group.channel.name or group.id, group.id, count, causes)
    spending = sender.check_rates(world.limits, world.now)
    others = [id for id, member in group.members.items() if id != sender.id and member.left_at_seq is None]
    takers = [taker for id in others if (taker := _taker(world, sender, id, draft))]

    sender.spend(spending, world.now)
    envelope.hops = count.hops
    envelope.connected = sum(world.presence.connected(taker.id, world.now) for taker in takers)
    envelope.waiting = len(takers) - envelope.connected
    envelope.skipped = len(others) - len(takers)
    seq = store(world, sender, group, envelope, draft)
    group.set_member(sender.id, Member(profile.handle, None, seq, count.hops, backlog_hops))
    for taker in takers:
        put_in_mailbox(world, taker, group.id, seq, envelope, Mail(profile.account))
    return showing.receipt(group.id, seq, envelope, duplicate=False)


def _causing_post(group: ConversationActor, draft: Draft) -> int | None:
    cause = draft.reply_to or draft.caused_by
    channel, seq = locate_message(cause) if cause else (None, 0)
    return seq if channel == group.id else None


def _taker(world: World, sender: AgentActor, id: str, draft: Draft) -> AgentActor | None:
    """The member, unless a direct message like this post would be refused."""
    try:
        member = world.actors.agent(id)
        to = member.profile
        if to.removed or admission.is_blocked(sender.profile, to, world.account_settings(to)):
            return None
        admission.check_takes_mail(to)
        accepts.check_accepted(draft, sender.profile, to)
        allowance.check_listening(to, connected=world.presence.connected(id, world.now))
        allowance.check_room(to, sender.profile.account, member.mailbox.total, member.mailbox.by_account)
    except Refusal as refusal:
        if type(refusal) is not Refusal and not isinstance(refusal, Resting):
            raise
        return None
    return member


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
