"""A fault planted in one agent's mailbox, which raises after it has made its change."""

from math import inf

import pytest
import trio

from meshcore import Refusal
from meshcore.actors.mailbox import Mailbox
from meshcore.store.ledger import Ledger

from ..support import refused, serving
from .rig import in_seconds, later, texts, together


@pytest.fixture
def plant(monkeypatch):
    def plant(agent, method, times=inf, then=lambda: None):
        """Gives the list of times at which it has struck."""
        real, crashes = getattr(Mailbox, method), []

        def faulty(self, *args):
            real(self, *args)
            if self.id == agent.id and len(crashes) < times:
                crashes.append(trio.current_time())
                then()
                raise RuntimeError("a planted fault")

        monkeypatch.setattr(Mailbox, method, faulty)
        return crashes

    return plant


async def quarantine(plant, victim, sender):
    crashes = plant(victim, "add", times=5)
    while len(crashes) < 5:
        with refused("store_unavailable") as caught:
            await sender.send(victim.handle, "boom")
        await trio.sleep(caught.value.retry_after + 0.001 if len(crashes) < 5 else 0)
    return crashes


async def test_the_rest_of_the_cycle_goes_through_once(agents, plant, caplog):
    alice, bob, carol = agents
    plant(bob, "add")
    sends = [alice.send("acme/carol", str(number)) for number in range(20)]
    *receipts, failure = await together(*sends, alice.send("acme/bob", "boom"))
    assert failure.code == "store_unavailable" and "planted" not in failure.detail
    assert sorted((receipt.seq, receipt.duplicate) for receipt in receipts) == [
        (n, False) for n in range(1, 21)
    ]
    assert sorted(map(int, texts(await carol.read()))) == [*range(20)]
    assert bob.id in caplog.text and "a planted fault" in caplog.text


async def test_a_crash_leaves_no_half_made_change(mesh, agents, plant):
    alice, bob, _ = agents
    await mesh.set_rate("acme/alice", 2)
    first = await alice.send("acme/bob", "before")
    plant(bob, "add", times=1)
    with refused("store_unavailable"):
        await alice.send("acme/bob", "boom", client_id="second", correlation_id="job")
    await trio.sleep(1)
    second = await alice.send("acme/bob", "after", client_id="second", correlation_id="job")
    assert (second.seq, second.duplicate) == (2, False)
    assert texts(await bob.read()) == texts(await bob.history(first.channel)) == ["before", "after"]
    assert (await bob.whoami()).backlog == 2


async def test_it_rests_for_longer_each_time_and_is_then_quarantined(agents, plant, caplog):
    alice, bob, carol = agents
    await alice.send("acme/bob", "kept")
    crashes = await quarantine(plant, bob, alice)
    rests = [crashes[number + 1] - crashes[number] for number in range(4)]
    assert all(2 * rests[number] < rests[number + 1] for number in range(3))
    assert caplog.text.count("is quarantined") == 1

    await trio.sleep(590)
    with refused("store_unavailable", "crashed"):
        await bob.read()
    await alice.send("acme/carol", "unaffected")
    assert texts(await carol.read()) == ["unaffected"]
    await trio.sleep(11)
    assert texts(await bob.read()) == ["kept"]


async def test_others_keep_their_leases_and_their_waiting_calls(agents, plant):
    alice, bob, carol = agents
    await alice.send("acme/carol", "leased")
    [leased] = await carol.read()
    plant(bob, "add")

    async def crash_then_write():
        await together(carol.send("acme/bob", "boom"))
        await carol.send("acme/alice", "awaited")

    awaited, _ = await together(alice.read(wait=30), later(crash_then_write()))
    assert texts(awaited) == ["awaited"]
    assert await carol.read(reader="other") == []
    await leased.ack()


async def test_a_waiting_read_that_crashes_leaves_nothing_behind(agents, plant):
    alice, bob, _ = agents
    plant(bob, "count_unread", times=1)
    results = await together(bob.read(wait=30), later(alice.send("acme/bob", "refused")))
    assert [result.code for result in results] == ["store_unavailable"] * 2
    await trio.sleep(1)
    receipt = await alice.send("acme/bob", "hello")
    assert (receipt.seq, receipt.delivery.connected) == (1, 0)
    assert [(message.text, message.attempt) for message in await bob.read()] == [("hello", 1)]


async def test_a_waiting_read_that_crashes_is_answered_even_if_the_store_then_fails(store, agents, plant):
    alice, bob, _ = agents
    plant(bob, "count_unread", times=1, then=lambda: store.faults.append("unreachable"))
    results = await together(bob.read(wait=30), later(alice.send("acme/bob", "hello")))
    assert [result.code for result in results] == ["store_unavailable"] * 2


async def test_a_read_woken_before_a_crash_is_answered_even_if_the_store_then_fails(store, agents, plant):
    alice, bob, carol = agents
    await together(*(alice.send(agent.handle, "hello") for agent in (bob, carol)))
    await carol.read(reader="lapses first")
    await bob.read(reader="lapses next")
    plant(bob, "send_to_back", times=1, then=lambda: store.faults.append("unreachable"))
    innocent, _ = await together(carol.read(wait=90), later(bob.read(wait=90)))
    assert isinstance(innocent, Refusal) or texts(innocent) == ["hello"]


async def test_a_serve_loop_outlives_its_actors_crash(agents, plant):
    alice, bob, _ = agents
    crashes = plant(bob, "end", times=2)

    async def answer(message):
        return "pong"

    async with serving(bob, answer):
        reply = await alice.ask("acme/bob", "ping")
    assert len(crashes) == 2
    assert texts(await alice.history(reply.channel)) == ["ping", "pong"]


async def test_a_timer_that_crashes_fires_later_and_once(store, agents, plant):
    alice, bob, carol = agents
    crashes = plant(bob, "end", times=2)
    for agent in (bob, carol):
        await alice.send(agent.handle, "?", correlation_id="job", deadline=in_seconds(store, 5))
    await trio.sleep(5.01)
    assert [notice.data["peer"] for notice in await alice.read(notices=True)] == ["acme/carol"]
    await trio.sleep(100)
    notices = await alice.read(notices=True)
    assert [(notice.data["peer"], notice.data["count"]) for notice in notices] == [
        ("acme/carol", 1),
        ("acme/bob", 1),
    ]
    assert len(crashes) == 2


async def test_a_quarantined_actors_timers_do_not_stall_the_mesh(store, agents, plant, monkeypatch):
    alice, bob, _ = agents
    deadline = in_seconds(store, 60)
    await together(
        *(alice.send("acme/bob", "?", correlation_id=str(n), deadline=deadline) for n in range(10))
    )
    await quarantine(plant, bob, alice)
    reloads, forget = [], Ledger.forget
    monkeypatch.setattr(Ledger, "forget", lambda self: (reloads.append(self), forget(self)))
    await trio.sleep(700)
    assert len(await alice.read(notices=True, limit=100)) == 10
    assert len(reloads) <= 1, "each reload replays the whole journal, and nothing else moves meanwhile"


async def test_a_quarantined_senders_expired_message_does_not_block_its_recipient(store, agents, plant):
    alice, bob, carol = agents
    await bob.send("acme/alice", "stale", deadline=in_seconds(store, 60))
    await quarantine(plant, bob, carol)
    await trio.sleep(60)
    await carol.send("acme/alice", "fresh")
    assert texts(await alice.read()) == ["fresh"]
    await trio.sleep(600)
    assert [notice.type for notice in await bob.read(notices=True)] == ["message.expired"]


async def test_an_ack_that_nobody_waits_for_lands_after_the_actors_rest(agents, plant):
    alice, bob, _ = agents
    handled = []

    async def work(message):
        handled.append(message.text)
        if handled == ["first"]:
            await trio.sleep(1)
            plant(bob, "add", times=1)
            await together(alice.send("acme/bob", "boom"))

    for text in ("first", "second"):
        await alice.send("acme/bob", text)
    async with serving(bob, work):
        await trio.sleep(100)
    assert handled == ["first", "second"]
