"""Notices from `mesh`. Each participant has a conversation of its own for them, so they block nothing."""

from collections.abc import Iterable
from typing import Any

import msgspec

from ..model.handles import MESH
from ..model.profile import Profile
from ..model.records import Channel, Envelope, Figures, Mail
from ..rules import notices
from .world import World


def notify(
    world: World,
    to: Profile,
    type: str,
    text: str,
    data: dict[str, Any],
    *,
    cause: Envelope | None = None,
    correlation_id: str | None = None,
    stands_alone: bool = False,
    topic: str | None = None,
) -> int | None:
    """Returns the notice's `seq`, unless it was folded or the participant gets none.

    `text` is the mesh's own words; anybody else's belong in `data`. `topic` is what it folds by, if not the peer.
    """
    if to.removed or to.settings.one_way is not None:
        return None
    agent, ledger = world.actors.agent(to.id), world.ledger
    channel = agent.notice_channel
    crowded = notices.is_crowded(agent.mailbox.by_account.get(MESH, 0), world.limits)
    key = notices.fold_key(type, topic or data.get("peer"), stands_alone=stands_alone, crowded=crowded)
    seq = None if key is None else ledger.folds.get(to.id, key)
    mail = None if seq is None else agent.mailbox.queued(channel, seq)
    previous = None
    if seq is not None and mail is not None and notices.may_fold_into(mail, crowded=crowded):
        previous = ledger.messages.get(channel, seq)
    data = (
        notices.fold(msgspec.json.decode(previous.data_json or ""), data) if previous else data | {"count": 1}
    )
    envelope = Envelope(MESH, MESH, world.now, MESH, text, msgspec.json.encode(data).decode())
    envelope.type, envelope.schema_version = type, 1
    envelope.thread_id, envelope.correlation_id = data.get("thread_id"), correlation_id
    if cause is not None:  # A bot that reacts to notices is still part of the chain.
        envelope.hops, envelope.own_hops = cause.hops, cause.own_hops
    if previous is not None and seq is not None:
        ledger.messages.put(channel, seq, envelope)
        return None
    conversation = world.actors.conversation(channel)
    seq = (conversation or world.actors.found(Channel(channel, "notices", 0, 0, (to.id,)))).append(envelope)
    agent.mailbox.add(channel, seq, Mail(MESH))
    if key is not None:
        ledger.folds.put(to.id, key, seq)
    world.waiting.stir(to.id)
    return seq


def escalation_target(world: World, agent: Profile) -> Profile:
    """The account's delegate, unless that is the agent in question or cannot be told; else its owner."""
    owner = world.owner_of(agent)
    delegate = world.named(owner.settings.delegate) if owner.settings.delegate else None
    if delegate is None or delegate.id == agent.id or delegate.settings.one_way is not None:
        return owner
    return delegate


def escalate_guard(world: World, reason: str, sides: Iterable[tuple[Profile, str, dict[str, Any]]]) -> None:
    """Tell each side's owner, once, that a guard stopped `(agent, peer's handle, details)`."""
    world.events.append("guard_trips")
    told = set()
    for agent, peer, details in sides:
        figures_of(world, agent, peer).guard_trips += 1
        if agent.account not in told:
            told.add(agent.account)
            own_peer = peer.partition("/")[0] == agent.account
            notify(
                world,
                escalation_target(world, agent),
                notices.ESCALATION,
                f"The `{reason}` guard stopped {agent.handle} and {peer}.",
                {"reason": reason, "agent": agent.handle, "peer": peer, **details},
                topic=" ".join(sorted((agent.handle, peer))) if own_peer else peer,
            )


def figures_of(world: World, participant: Profile, peer: str) -> Figures:
    """Staged already, so the caller only has to count."""
    figures = world.ledger.figures.get(participant.id, peer) or Figures()
    world.ledger.figures.put(participant.id, peer, figures)
    return figures
