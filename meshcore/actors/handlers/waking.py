"""Telling an idle session that mail is waiting."""

from itertools import islice
from math import inf

import msgspec

from ...model.fields import MAX_IDS
from ...model.handles import MESH
from ...model.ids import message_id
from ...model.management import Configure
from ...model.records import Envelope
from ...model.waking import AwaitWake, Unread, WakeOnMention
from ...rules import leases, waking
from ..agent import AgentActor
from ..calls import Parked, handles
from ..world import World
from .accounts import configure


@handles(AwaitWake)
def await_wake(world: World, me: AgentActor, command: AwaitWake) -> Unread | Parked:
    unread, changes_at = _look(world, me, everything=command.everything)
    if set(unread.causes) == set(command.known) and world.may_wait(command.wait):
        return world.park(me.id, changes_at)
    return unread


def _look(world: World, me: AgentActor, *, everything: bool) -> tuple[Unread, float]:
    """Also gives the time at which the answer may change by itself, when a lease or a pause ends."""
    profile, account = me.profile, world.account_settings(me.profile)
    unread, changes_at = Unread(), inf
    for channel, lane in me.mailbox.lanes.items():
        in_group = world.conversation(channel).channel.kind == "group"
        if in_group and not (everything or profile.settings.wake_on_mention):
            continue
        for seq, mail in islice(lane, MAX_IDS):
            leased_until = world.presence.lease_end(mail.lease, me.id) if mail.lease else 0
            if (free_at := max(leased_until, mail.not_before)) > world.now:
                changes_at = min(changes_at, free_at)
                continue
            if mail.attempt > (0 if everything else waking.MAX_UNHEEDED_READS):
                continue
            envelope = world.ledger.messages.get(channel, seq)
            if envelope is None or leases.is_expired(mail, world.now):
                continue
            if not everything and (earliest := waking.earliest_wake(envelope)) > world.now:
                changes_at = min(changes_at, earliest)
                continue
            is_answer = _ends_own_request(world, me, seq, envelope)
            if everything or waking.may_wake(
                profile, account, mail, envelope, in_group=in_group, is_answer=is_answer
            ):
                unread.causes.append(f"{message_id(channel, seq)}/{mail.attempt}")
                if is_answer:
                    unread.answers.append(unread.causes[-1])
                if len(unread.causes) == MAX_IDS:
                    return unread, changes_at
    return unread, changes_at


def _ends_own_request(world: World, me: AgentActor, seq: int, envelope: Envelope) -> bool:
    if envelope.sender != MESH or envelope.correlation_id is None:
        return envelope.answers_seq is not None
    about = msgspec.json.decode(envelope.data_json or "{}")
    request = world.ledger.requests.get(about.get("channel", ""), envelope.correlation_id)
    return request is not None and request.sender == me.id and request.notice_seq == seq


@handles(WakeOnMention)
def wake_on_mention(world: World, me: AgentActor, command: WakeOnMention) -> None:
    if me.profile.kind != "owner":
        configure(world, None, Configure(me.profile.handle, {"wake_on_mention": command.on}, create=False))
        world.waiting.stir(me.id)
