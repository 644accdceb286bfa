"""A send. It has three owners: the sender, the conversation and the recipient. All agree before any acts."""

from math import inf

from ...model.commands import Ask, Finish, Send
from ...model.draft import Draft
from ...model.ids import direct_channel, issued_thread_id, locate_message, message_id
from ...model.messages import Receipt
from ...model.profile import Profile
from ...model.records import Envelope, Mail, Request
from ...model.refusals import invalid
from ...rules import (
    accepts,
    admission,
    allowance,
    content,
    credentials,
    figures,
    hops,
    requests,
    retries,
    threads,
)
from ...rules.requests import Role
from .. import endings, guarding, posting, routing, showing
from ..agent import AgentActor
from ..calls import handles
from ..conversation import ConversationActor
from ..notifying import figures_of
from ..world import World


@handles(Send)
def send(
    world: World, sender: AgentActor, command: Send, ask: Ask | None = None, finish: Finish | None = None
) -> Receipt:
    """`ask` or `finish` is the command that this send is part of, if any."""
    bounce = finish is not None and finish.bounce
    draft = command.draft or content.prepare(command)
    profile = sender.profile
    if draft.holds_api_key:
        credentials.check_api_key(account_allows=world.account_settings(profile).allow_api_keys)
    if first := world.ledger.client_ids.get(sender.id, draft.client_id):
        return _repeat(world, profile, draft, first)
    if draft.to is not None:
        to, conversation = routing.by_address(world, profile, draft.to)
    else:
        conversation = world.conversation(draft.channel or "")
        if conversation.channel.kind == "group":
            return posting.post_to_group(world, sender, conversation, draft)
        to = routing.by_channel(world, profile, conversation)
    admission.check_takes_mail(to)
    recipient = world.actors.agent(to.id)

    envelope, replied = posting.compose(world, sender, conversation, draft)
    role, request, thread = Role.PLAIN, None, None
    if replied is not None or draft.correlation_id is not None:
        role, request = _relate(world, profile, conversation, draft, envelope, replied)
        if ask is not None and role not in (Role.REQUEST, Role.REPEATED_REQUEST):
            raise invalid("correlation_id", "belongs to the other side's request; give yours a new one")
        if request is not None and role in (Role.REPEATED_REQUEST, Role.REPEATED_ANSWER):
            return _repeat_by_correlation(conversation, draft, request, role)
    expected = role is Role.ANSWER or role is Role.PROGRESS
    if to.settings.accepts is not None and not (expected or bounce):
        accepts.check_accepted(draft, profile, to)
    if envelope.thread_id is not None or threads.needs_state(draft, profile, to, world.limits):
        thread = guarding.check_thread(world, conversation, envelope.thread_id, draft)
    if request is not None and expected:
        requests.check_answerable(request)
    if role is not Role.ANSWER and (replied is not None or draft.caused_by or profile.kind == "session"):
        causes = guarding.causes_of(world, sender, conversation, draft, replied)
        count = hops.after(causes, within_account=profile.account == to.account)
        guarding.check_chain(world, profile, to, conversation.id, count, causes)
        envelope.hops, envelope.own_hops = count
    connected = world.presence.connected(to.id, world.now)
    if role is not Role.ANSWER:
        allowance.check_listening(to, connected=connected)
        if not allowance.is_owed(draft, finish.id if finish else None):
            allowance.check_room(to, profile.account, recipient.mailbox.total, recipient.mailbox.by_account)
    urgent = (
        role is Role.ANSWER and request is not None and allowance.cannot_wait(request.deadline, world.now)
    )
    spending = [] if bounce else sender.check_rates(world.limits, world.now, urgent)

    # Everybody agrees. Nothing below may refuse.
    if spending:
        sender.spend(spending, world.now)
    if conversation.channel.absent:
        conversation.admit(profile)
        conversation.admit(to)
    if ask is not None and ask.timeout is not None:
        envelope.deadline = min(world.now + ask.timeout, envelope.deadline or inf)
    if draft.to is not None and draft.to != to.handle:
        envelope.alias = draft.to
    if connected or (request is not None and expected and request.asker_link is not None):
        envelope.connected = 1
    else:
        envelope.waiting = 1
    envelope.from_owner = admission.is_from_owner(profile, to)
    seq = posting.store(world, sender, conversation, envelope, draft)
    posting.put_in_mailbox(world, recipient, conversation.id, seq, envelope, Mail(profile.account))
    if role is Role.REQUEST:
        _open_request(world, conversation.id, seq, envelope)
        if replied is not None and replied.sender != sender.id and requests.is_request(replied):
            _note(world, conversation.id, replied.correlation_id or "", seq, is_question=True)
    elif role is Role.PROGRESS:
        _note(world, conversation.id, envelope.correlation_id or "", seq, is_question=False)
    elif role is Role.ANSWER and request is not None:
        _answer_request(world, conversation, seq, envelope, request, to)
    if thread is not None:
        guarding.count_turn(world, conversation, thread, seq, draft, envelope)
    return showing.receipt(conversation.id, seq, envelope, duplicate=False)


def _repeat(world: World, sender: Profile, draft: Draft, first_id: str) -> Receipt:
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


def _relate(
    world: World,
    sender: Profile,
    conversation: ConversationActor,
    draft: Draft,
    envelope: Envelope,
    replied: Envelope | None,
) -> tuple[Role, Request | None]:
    """Work out what the message is to the conversation's requests, and mark the envelope so."""
    correlation_id = requests.correlation(draft, sender.id, replied)
    request = None if correlation_id is None else world.ledger.requests.get(conversation.id, correlation_id)
    if request is not None and requests.is_overdue(request, world.now):
        endings.expire(world, conversation, request.seq)  # Its timer may be queued behind others.
        request = world.ledger.requests.get(conversation.id, correlation_id or "")
    role = requests.role(draft, sender, request)
    if role is not Role.PLAIN:
        envelope.correlation_id = correlation_id
    if request is not None and role in (Role.ANSWER, Role.PROGRESS):
        envelope.thread_id = draft.thread_id or request.thread_id
        if role is Role.ANSWER:
            envelope.answers_seq = request.seq
            if sender.kind != "owner" and (asked := conversation.message(request.seq)):
                envelope.hops, envelope.own_hops = hops.before(asked)
    return role, request


def _repeat_by_correlation(
    conversation: ConversationActor, draft: Draft, request: Request, role: Role
) -> Receipt:
    seq = request.seq if role is Role.REPEATED_REQUEST else request.answer_seq or 0
    first = conversation.message(seq)
    if first is None or not retries.says_the_same(draft, first):
        raise (
            retries.reused("correlation_id") if role is Role.REPEATED_REQUEST else requests.already_answered()
        )
    return showing.receipt(conversation.id, seq, first, duplicate=True)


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
    world: World,
    conversation: ConversationActor,
    seq: int,
    answer: Envelope,
    request: Request,
    asker: Profile,
) -> None:
    channel = conversation.id
    request.answer_seq = seq
    endings.conclude(world, channel, answer.correlation_id or "", request, (channel, seq))
    if request.deadline is not None and not accepts.needs_confirmation(answer.type, asker):
        world.timers.clear(request.deadline, endings.DEADLINE, message_id(channel, request.seq))
    if asked := conversation.message(request.seq):
        figures.count_latency(
            figures_of(world, asker, answer.handle).latency_buckets, world.now - asked.sent_at
        )
