"""A send. It has three owners: the sender, the conversation and the recipient. All agree before any acts."""

from math import inf

from ...model.commands import Ask, Finish, Send
from ...model.messages import Receipt
from ...model.records import Mail
from ...rules import accepts, admission, allowance, content, credentials, exemptions, requests, threads
from .. import broadcasting, chains, correlating, guarding, posting, repeats, routing, showing
from ..agent import AgentActor
from ..calls import handles
from ..world import World


@handles(Send)
def send(
    world: World, sender: AgentActor, command: Send, ask: Ask | None = None, finish: Finish | None = None
) -> Receipt:
    """`ask` or `finish` is the command that this send is part of, if any. The checks' order is promised."""
    profile, now = sender.profile, world.now

    # Shape, size and credentials.
    draft = command.draft or content.prepare(command)
    if draft.holds_api_key:
        credentials.check_api_key(account_allows=world.account_settings(profile).allow_api_keys)

    # A duplicate.
    if first_id := world.ledger.client_ids.get(sender.id, draft.client_id):
        return repeats.by_client_id(world, profile, draft, first_id)

    # Admission, and one-way agents.
    to, conversation = routing.route(world, profile, draft)
    if to is None:
        return broadcasting.post(world, sender, conversation, draft)
    admission.check_takes_mail(to)
    recipient = world.actors.agent(to.id)

    # What it replies to, and the request that it makes, answers or repeats.
    envelope, replied = posting.compose(world, sender, conversation, draft)
    role, request = correlating.relate(world, profile, conversation, draft, envelope, replied)
    if ask is not None:
        requests.check_can_be_awaited(role)
    if request is not None and role in requests.REPEATS:
        return repeats.by_correlation(conversation, draft, request, role)
    spared = exemptions.of(draft, request, finish, now)

    # Types and guards.
    if not spared.accepts:
        accepts.check_accepted(draft, profile, to)
    thread = None
    if envelope.thread_id is not None or threads.needs_state(draft, profile, to, world.limits):
        thread = guarding.check_thread(world, conversation, envelope.thread_id, draft)
    if request is not None:
        requests.check_answerable(request)
    if not spared.hops:
        envelope.hops, envelope.own_hops = chains.check_direct(
            world, profile, to, conversation, draft, replied
        )

    # A listener, room in the mailbox, and the rates.
    connected = world.presence.connected(to.id, now)
    if not spared.listening:
        allowance.check_listening(to, connected=connected)
    if not spared.room:
        allowance.check_room(to, profile.account, recipient.mailbox.total, recipient.mailbox.by_account)
    spending = [] if spared.rate_count else sender.check_rates(world.limits, now, spared.rate_limit)

    # Everybody agrees, so nothing below may refuse. The envelope gets its last marks...
    if ask is not None and ask.timeout is not None:
        envelope.deadline = min(now + ask.timeout, envelope.deadline or inf)
    if draft.to != to.handle:
        envelope.alias = draft.to
    if connected or (request is not None and request.asker_link is not None):
        envelope.connected = 1
    else:
        envelope.waiting = 1
    envelope.from_owner = admission.is_from_owner(profile, to)

    # ...and the sender, the conversation and the recipient each do their part.
    if spending:
        sender.spend(spending, now)
    if conversation.channel.absent:
        conversation.admit(profile)
        conversation.admit(to)
    seq = posting.store(world, sender, conversation, envelope, draft)
    posting.put_in_mailbox(world, recipient, conversation.id, seq, envelope, Mail(profile.account))
    if envelope.correlation_id is not None:
        correlating.record(world, conversation, seq, envelope, replied, request)
    if thread is not None:
        guarding.count_turn(world, conversation, thread, seq, draft, envelope)
    return showing.receipt(conversation.id, seq, envelope, duplicate=False)
