"""A scenario that uses most of the mesh at once. It is how the mesh itself is tested."""

from contextlib import suppress
from datetime import UTC, datetime
from random import Random
from typing import Any

import trio

from ..client.agent import Agent
from ..client.owner import Owner
from ..model.limits import Limits
from ..model.messages import Message, Reply
from ..model.refusals import Refusal, Reject
from .faults import Faults
from .simulation import Simulation
from .simulator import Run, run_seed

_ORDERS = (
    "ack",
    "ack",
    "reply",
    "reply",
    "chat",
    "forward",
    "consult",
    "flaky",
    "fail",
    "reject",
    "oversize",
)
_WAYS = (*["send"] * 5, "twice", "expiring", "request", "ask", "ask", "leave", "close")


def run_mixed_traffic(seed: int, faults: Faults | None = None) -> Run:
    """`mixed_traffic`, with the number of nodes and some tight limits drawn from the seed too."""
    choose = Random(f"setting {seed}").choice
    limits = Limits(
        participant_per_minute=choose((8, 60, 60)),
        account_per_minute=choose((20, 600, 600)),
        lease_seconds=choose((2, 5)),
        max_failures=3,
        retry_seconds=0.1,
        idle_seconds=choose((0, 1, 120)),
    )
    return run_seed(mixed_traffic, seed, nodes=choose((1, 1, 2, 3)), faults=faults, limits=limits)


async def mixed_traffic(sim: Simulation) -> None:
    """Three accounts send, ask, retry and intrude, while handlers answer, relay, fail and give up."""
    choose = sim.random.choice
    owner = await sim.account("acme", team=["beta"])
    desk = await sim.agent("acme/desk", visibility="public", capacity=choose((4, 1_000)), confirm=["risky"])
    clerk = await sim.agent("acme/clerk", capacity=choose((3, 1_000)), max_turns=choose((2, None)))
    archive = await sim.agent("acme/archive", visibility="public", admits=["beta"])
    partner = await sim.agent("beta/partner")
    stranger = await sim.agent("gamma/stranger")

    for _ in range(choose((1, 2))):
        sim.serve(desk, _Worker(desk, clerk), concurrency=choose((1, 4)), ordered=choose((True, True, False)))
    sim.serve(clerk, _Worker(clerk, archive), concurrency=2)
    sim.serve(partner, _take_note, concurrency=1)
    for name in choose((["default"], ["one", "two"])):
        sim.start(_read_by_hand, sim, archive, name)
    async with trio.open_nursery() as writers:
        for sender in (partner, stranger, archive):
            writers.start_soon(_write, sim, sender, [desk, desk, desk, clerk, archive])
        writers.start_soon(_oversee, sim, owner)
        if sim.random.random() < 0.2:
            writers.start_soon(_announce, sim, clerk, [desk, archive, partner])
    await sim.settle(archive)
    await _check_promptness(partner, desk)


class _Worker:
    """Does what each message's text says."""

    def __init__(self, me: Agent, next_in_line: Agent) -> None:
        self._me, self._next = me, next_in_line.handle

    async def __call__(self, message: Message) -> Reply | str | None:
        match message.text:
            case "ack":
                return None
            case "chat":
                await message.reply("working", final=message.correlation_id is None)
            case "forward":
                await self._me.send(self._next, "ack", data=message.id)
            case "consult":
                await self._me.ask(self._next, "reply", data=message.id, timeout=2)
            case "flaky" if message.attempt == 1:
                raise RuntimeError("not this time")
            case "fail":
                raise RuntimeError("not ever")
            case "reject":
                raise Reject("no")
            case "oversize":
                return "x" * 20_000
        return Reply("ack", data=[message.id, message.attempt])


async def _take_note(message: Message) -> None:
    pass


async def _write(sim: Simulation, sender: Agent, recipients: list[Agent]) -> None:
    random, channel = sim.random, None
    for number in range(random.randint(2, 9)):
        to = random.choice([agent.handle for agent in recipients if agent is not sender])
        order = random.choice(_ORDERS)
        fields: dict[str, Any] = {"data": number, "client_id": f"c{number}"}
        if random.random() < 0.1:
            fields["type"] = "risky"
        if random.random() < 0.2:
            fields["thread_id"] = "job"
        deadline = datetime.fromtimestamp(sim.time() + random.uniform(0.01, 3), UTC)
        with suppress(Refusal), trio.move_on_after(random.choice((0.002, 1, 30, 30, 30))):
            match random.choice(_WAYS):
                case "ask":
                    await sender.ask(to, order, timeout=random.uniform(0.01, 3), **fields)
                case "request":
                    await sender.send(
                        to, order, correlation_id=sender.link.new_id(), deadline=deadline, **fields
                    )
                case "expiring":
                    await sender.send(to, order, deadline=deadline, **fields)
                case "leave" if channel:
                    await sender.leave(channel)
                case "close" if channel:
                    await sender.close_thread("job", channel=channel)
                case kind:
                    for _ in range(2 if kind == "twice" else 1):
                        channel = (await sender.send(to, order, **fields)).channel
        if random.random() < 0.3:
            await trio.sleep(random.random())


async def _read_by_hand(sim: Simulation, agent: Agent, reader: str) -> None:
    random = sim.random
    while True:
        for message in await agent.read(wait=60, limit=random.choice((1, 50)), reader=reader, notices=True):
            luck = random.random()
            try:
                if luck < 0.1:
                    await trio.sleep(random.uniform(0, 3))  # It may outstay its lease.
                elif luck < 0.2:
                    break
                elif luck < 0.3:
                    await message.nack()
                    break
                if message.text == "reply" and not message.is_notice:
                    with suppress(Refusal):
                        await message.reply("ack", data=message.id)
                await message.ack()
            except Refusal as refusal:
                if refusal.code != "lease_lost":
                    raise
                break


async def _announce(sim: Simulation, speaker: Agent, listeners: list[Agent]) -> None:
    with suppress(Refusal):  # A repeat of the creation finds the name taken.
        group = await speaker.create_channel("news", open=True)
        for listener in listeners:
            await listener.join(group.channel)
            await speaker.send(channel=group.channel, text=sim.random.choice(("ack", "flaky", "reject")))


async def _check_promptness(asker: Agent, server: Agent) -> None:
    """Once both are known to be back, no fault may have left a reader asleep or out of sight."""
    with suppress(Refusal):  # The minute's sends may be used up.
        await asker.ask(server.handle, "reply", timeout=None)
        began = trio.current_time()
        receipt = await asker.send(server.handle, "ack")
        assert receipt.delivery.connected, f"{server.handle} is serving, and is shown as away"
        while await asker.status(receipt.id) == "waiting":
            assert trio.current_time() < began + 1, f"{receipt.id} has waited a second for a connected reader"
            await trio.sleep(0.2)


async def _oversee(sim: Simulation, owner: Owner) -> None:
    await trio.sleep(sim.random.uniform(0, 3))
    with suppress(Refusal):  # A letter may expire first, or a lost answer have the decision made twice.
        for letter in await owner.held():
            await sim.random.choice((owner.approve, owner.deny))(letter.id)
        for letter in (await owner.dead_letters())[:1]:
            await owner.retry(letter.id, letter.recipient)
