"""Waiting for a request to end."""

from functools import partial

from ...model.commands import ASK_READER, Ask, AwaitEnding, GiveBack
from ...model.ids import locate_message, message_id
from ...model.messages import Ending
from ...model.records import Request
from ...model.refusals import invalid, message_not_found
from ...rules import requests
from .. import endings, showing
from ..agent import AgentActor
from ..calls import Parked, handles
from ..world import World
from .sending import send
from .settling import give_back


@handles(Ask)
def ask(world: World, me: AgentActor, command: Ask) -> Ending | Parked:
    call = world.call
    # A parked ask finds its request again, unless the commit that made it has been undone.
    channel, correlation_id = call.key[1:] if isinstance(call.key, tuple) else ("", "")
    request = world.ledger.requests.get(channel, correlation_id) if channel else None
    if request is None:
        channel, correlation_id, request = _make_request(world, me, command)
        call.tidy = partial(_stop_asking, world, me.id, channel, correlation_id)
    link = call.link or world.presence.host_link
    place = place_of_ending(me, channel, request)
    if request.asker_link != link:
        request.asker_link = link
        world.ledger.requests.put(channel, correlation_id, request)
        world.presence.use(link, me.id)
        if place is not None:
            endings.hand_to_asker(world, request, *place)
    if requests.is_open(request):
        call.gives_up_at = request.deadline
        return world.park(endings.request_key(channel, correlation_id))
    mail = place and me.mailbox.queued(*place)
    if place and mail is None and (held := me.mailbox.find(*place)) and held.state == "held":
        return world.park(endings.request_key(channel, correlation_id))
    if place and mail and mail.lease is None:
        endings.hand_to_asker(world, request, *place)
    leased = mail.attempt if mail and mail.lease and mail.lease.reader == ASK_READER else 0
    return ending_of(world, me, channel, request, leased)


def _make_request(world: World, me: AgentActor, command: Ask) -> tuple[str, str, Request]:
    receipt = send(world, me, command.send, ask=command)
    envelope = world.ledger.messages.get(receipt.channel, receipt.seq)
    request = endings.request_of(world, receipt.channel, envelope)
    if envelope is None or envelope.correlation_id is None or request is None:
        raise invalid("client_id", "belongs to a message that is not a request")
    return receipt.channel, envelope.correlation_id, request


def _stop_asking(world: World, asker: str, channel: str, correlation_id: str) -> None:
    """The asker has gone, so the ending is ordinary mail."""
    request = world.ledger.requests.get(channel, correlation_id)
    if request is None or endings.request_key(channel, correlation_id) in world.waiting.parked:
        return
    request.asker_link = None
    world.ledger.requests.put(channel, correlation_id, request)
    me = world.actors.agent(asker)
    place = place_of_ending(me, channel, request)
    if place and (mail := me.mailbox.queued(*place)):
        give_back(world, me, GiveBack(ASK_READER, {message_id(*place): mail.attempt}))


@handles(AwaitEnding)
def await_ending(world: World, me: AgentActor, command: AwaitEnding) -> Ending | Parked | None:
    channel, seq = locate_message(command.id)
    envelope = world.ledger.messages.get(channel, seq)
    request = endings.request_of(world, channel, envelope)
    if envelope is None or request is None or request.sender != me.id:
        raise message_not_found()
    place = place_of_ending(me, channel, request)
    mail = place and me.mailbox.find(*place)
    if not requests.is_open(request) and not (mail and mail.state == "held"):
        return ending_of(world, me, channel, request, 0)
    if world.may_wait(command.wait):
        return world.park(endings.request_key(channel, envelope.correlation_id or ""))
    return None


def place_of_ending(me: AgentActor, channel: str, request: Request) -> tuple[str, int] | None:
    if request.answer_seq is not None:
        return channel, request.answer_seq
    return None if request.notice_seq is None else (me.notice_channel, request.notice_seq)


def ending_of(world: World, me: AgentActor, channel: str, request: Request, attempt: int) -> Ending:
    place = place_of_ending(me, channel, request)
    envelope = place and world.ledger.messages.get(*place)
    message = showing.message(*place, envelope, attempt) if place and envelope else None
    if request.failure is not None:
        return Ending(message, *request.failure)
    if message is None:
        return Ending(None, "request_expired", "The answer is past the retention period. Ask again.")
    return Ending(message)
