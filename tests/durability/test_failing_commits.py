"""Commits that fail, and commits that happen but report a failure."""

from random import Random

import pytest
import trio

from meshcore import Refusal

from ..support import refused, serving
from .rig import in_seconds, later, texts, together

either_fault = pytest.mark.parametrize("fault", ["failed", "doubtful"])


@either_fault
async def test_a_retried_send_makes_one_message(mesh, store, agents, fault):
    alice, bob, _ = agents
    await mesh.set_rate("acme/alice", 1)
    store.faults.append(fault)
    with refused("store_unavailable") as caught:
        await alice.send("acme/bob", "hello")
    receipt = await alice.send("acme/bob", "hello", client_id=caught.value.client_id)
    assert (receipt.seq, receipt.duplicate) == (1, fault == "doubtful")
    assert texts(await bob.read()) == ["hello"]


@either_fault
async def test_a_refused_read_holds_nothing(store, agents, fault):
    alice, bob, _ = agents
    await alice.send("acme/bob", "hello")
    store.faults.append(fault)
    with refused("store_unavailable"):
        await bob.read()
    assert [(message.text, message.attempt) for message in await bob.read(reader="other")] == [("hello", 1)]


@either_fault
async def test_a_refused_ack_can_be_repeated(store, agents, fault):
    alice, bob, _ = agents
    await alice.send("acme/bob", "hello")
    [message] = await bob.read()
    store.faults.append(fault)
    with refused("store_unavailable"):
        await message.ack()
    await message.ack()
    assert (await bob.read(), await alice.status(message.id)) == ([], "acknowledged")


async def test_nothing_escapes_from_a_commit_that_failed(store, agents):
    alice, bob, _ = agents
    await bob.read()

    async def send_and_fail():
        store.faults.append("failed")
        await alice.send("acme/bob", "never sent")

    results = await together(bob.read(wait=30), later(send_and_fail()))
    assert [result.code for result in results] == ["store_unavailable"] * 2
    assert await bob.read() == []


@either_fault
async def test_a_timeout_is_told_once(store, agents, fault):
    alice, _, _ = agents
    await alice.send("acme/bob", "?", correlation_id="job", deadline=in_seconds(store, 5))
    store.faults += [fault, "unreachable", "unreachable"]
    await trio.sleep(10)
    assert not store.faults
    assert [(n.type, n.data["count"]) for n in await alice.read(notices=True)] == [("request.timeout", 1)]


async def test_waiting_calls_end_on_time_while_the_store_is_down(store, agents):
    alice, bob, _ = agents

    async def go_down():
        store.faults += ["unreachable"] * 1000

    results = await together(bob.read(wait=5), alice.ask("acme/carol", "?", timeout=10), later(go_down()))
    assert [result.code for result in results[:2]] == ["store_unavailable"] * 2
    assert trio.current_time() < 12
    store.faults.clear()


@pytest.mark.parametrize("seed", range(10))
async def test_every_question_gets_one_answer_on_a_store_that_keeps_failing(store, agents, seed):
    *askers, server = agents
    random, answers = Random(seed), []

    async def answer(message):
        return f"answer {message.data}"

    async def ask_all(asker):
        for number in range(30):
            while True:
                if not store.faults and random.random() < 0.4:
                    store.faults += random.choices(
                        ["failed", "doubtful", "unreachable"], k=random.randint(1, 3)
                    )
                try:
                    reply = await asker.ask(server.handle, data=number, client_id=str(number), timeout=None)
                    break
                except Refusal as refusal:
                    assert refusal.code == "store_unavailable"
                    await trio.sleep(random.random())
            answers.append(reply.text == f"answer {number}")
        return reply.channel

    async with serving(server, answer):
        channels = await together(*map(ask_all, askers))
        store.faults.clear()
        await trio.sleep(1)
    assert answers == [True] * 60
    for asker, channel in zip(askers, channels, strict=True):
        assert len(await asker.history(channel, last=200)) == 60
    assert [(await agent.whoami()).backlog for agent in agents] == [0, 0, 0]
