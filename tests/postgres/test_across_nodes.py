"""What one node promises, several promise together, even when they are asked at the same moment."""

from collections import Counter
from functools import partial

import pytest
import trio

from meshcore import Refusal
from meshcore.client.errors import unwrapped
from meshcore.model.commands import Attend, Detach
from meshcore.model.views import Caller
from meshcore.transports.inprocess import NodeLink

from ..behaviour.scenes import PNG, at_once, drain, notices, texts
from ..support import refused, serving
from ..webhook.receiver import receiving
from .rig import Clock, nodes, until

WRITER, READER = "acme/writer", "acme/reader"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def meshes(postgres_url, clock):
    async with nodes(postgres_url, 3, clock=clock) as meshes:
        yield meshes


async def everywhere(meshes, handle, **settings):
    return [await mesh.agent(handle, **settings) for mesh in meshes]


async def outcomes_of_racing(senders, each):
    async def attempt(sender):
        try:
            await sender.send(READER, "Hello")
        except Refusal as refusal:
            return refusal.code
        return "sent"

    return Counter(await at_once(*(partial(attempt, sender) for sender in senders * each)))


async def test_a_conversation_has_one_gapless_order(meshes):
    writers, [reader, *_] = await everywhere(meshes, WRITER), await everywhere(meshes, READER)
    receipts = await at_once(*(partial(writer.send, READER, "Hello") for writer in writers * 15))
    assert len({receipt.channel for receipt in receipts}) == 1
    assert sorted(receipt.seq for receipt in receipts) == [*range(1, 46)]
    assert [message.seq for message in await drain(reader)] == [*range(1, 46)]


async def test_a_client_id_makes_one_message(meshes):
    writers, [reader, *_] = await everywhere(meshes, WRITER), await everywhere(meshes, READER)
    receipts = await at_once(*(partial(writer.send, READER, "Once", client_id="k") for writer in writers * 3))
    assert [receipt.duplicate for receipt in receipts].count(False) == 1
    assert [message.id for message in await drain(reader)] == [*{receipt.id for receipt in receipts}]


async def test_a_mailbox_has_one_capacity(meshes):
    await meshes[0].agent(READER, capacity=10)
    assert await outcomes_of_racing(await everywhere(meshes, WRITER), 8) == {"sent": 10, "agent_busy": 14}


async def test_a_sender_has_one_allowance(meshes, clock):
    await meshes[0].agent(READER)
    writers = await everywhere(meshes, WRITER)
    assert await outcomes_of_racing(writers, 30) == {"sent": 60, "rate_limited": 30}
    clock.now += 60
    await meshes[1].set_rate(WRITER, 5)
    assert await outcomes_of_racing(writers, 3) == {"sent": 5, "rate_limited": 4}


async def test_an_account_has_one_allowance(meshes):
    await meshes[0].agent(READER)
    await meshes[0].set_rate("acme", 7)
    writers = [await mesh.agent(f"acme/writer-{number}") for number, mesh in enumerate(meshes)]
    assert await outcomes_of_racing(writers, 4) == {"sent": 7, "rate_limited": 5}


async def test_a_message_is_leased_on_one_node_at_a_time(meshes, clock):
    readers = await everywhere(meshes, READER)
    await (await meshes[0].agent(WRITER)).send(READER, "Mine")
    reads = (partial(reader.read, reader=f"r{number}") for number, reader in enumerate(readers))
    [[first]] = filter(None, await at_once(*reads))
    clock.now += 61
    [again] = await readers[1].read(reader="late")
    assert again.attempt == 2
    with refused("lease_lost"):
        await first.ack()


async def test_a_newer_read_ends_one_that_waits_on_another_node(meshes):
    here, there, watcher = await everywhere(meshes, READER)
    results = []

    async def wait(reader):
        results.append(texts(await reader.read(wait=600)))

    async def is_connected():
        return (await watcher.whoami()).connected

    async with trio.open_nursery() as nursery:
        nursery.start_soon(wait, here)
        await until(is_connected)
        nursery.start_soon(wait, there)
        await until(lambda: results)
        await (await meshes[2].agent(WRITER)).send(READER, "For the newer")
    assert results == [[], ["For the newer"]]


async def test_a_reader_on_one_node_is_connected_on_all(meshes):
    reader, writer = await meshes[0].agent(READER, queue=False), await meshes[1].agent(WRITER)
    with refused("nobody_listening"):
        await writer.send(READER, "Too early")
    async with serving(reader, lambda message: "Heard"):
        assert (await writer.send(READER, "Hello")).delivery.connected == 1
        assert (await writer.ask(READER, "Well?")).text == "Heard"
    await reader.whoami()
    with refused("nobody_listening"):
        await writer.send(READER, "Too late")


@pytest.mark.parametrize("stale_first", [True, False])
async def test_a_serve_loop_that_has_moved_outlives_its_old_connection(meshes, stale_first):
    old, new, third = meshes
    watcher = await third.agent(READER)
    stale = old.node.open_link()
    links = [NodeLink(old.node, Caller(watcher.id), stale), (await new.agent(READER)).link]
    for link in links if stale_first else reversed(links):
        await link.call(Attend("loop"))
    old.node.close_link(stale)
    await old.tokens()
    if not stale_first:  # The old node had the last word, so the new one must speak up again.
        await new.tokens()
    assert (await watcher.whoami()).connected
    await links[1].call(Detach("loop"))
    assert not (await watcher.whoami()).connected


async def test_a_timer_takes_effect_once(meshes, clock):
    writer = await meshes[0].agent(WRITER)
    for number in range(5):
        await meshes[0].agent(f"acme/reader-{number}")
        await writer.send(f"acme/reader-{number}", "?", correlation_id="c", deadline="2030-03-17T17:47:10Z")
    clock.now += 11
    await at_once(*(mesh.tokens for mesh in meshes))
    assert [notice.type for notice in await notices(writer)] == ["request.timeout"] * 5
    assert sum(mesh.node.world.totals["timeouts"] for mesh in meshes) == 5


async def test_a_timer_outlives_the_node_that_set_it(postgres_url):
    async with nodes(postgres_url, 1) as [survivor]:
        async with nodes(postgres_url, 1) as [leaver]:
            await leaver.agent(READER)
            with trio.move_on_after(0.2):
                await (await leaver.agent(WRITER)).ask(READER, "Anybody?", timeout=0.7)
        [notice] = await (await survivor.agent(WRITER)).read(wait=60, notices=True)
    assert notice.type == "request.timeout"


async def test_an_image_is_fetched_through_any_node(meshes):
    writer, reader = await meshes[0].agent(WRITER), await meshes[1].agent(READER)
    image = await writer.upload(PNG)
    with refused("image_not_found"):
        await reader.image(image)
    await (await meshes[2].agent(WRITER)).send(READER, images=[image])
    assert (await reader.image(image)).content == PNG


async def test_revoking_ends_a_waiting_read_on_another_node(meshes):
    watcher = await meshes[2].agent(READER, queue=False)
    token = await meshes[0].token(READER)
    reader = await meshes[1].sign_in(token)

    async def revoke_once_connected():
        while not (await watcher.whoami()).connected:
            pass
        await meshes[2].revoke(token)

    with refused("unauthorized"), unwrapped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(revoke_once_connected)
            await reader.read(wait=600)
    assert not (await watcher.whoami()).connected
    for mesh in meshes:
        with refused("unauthorized"):
            await mesh.sign_in(token)


async def test_one_node_posts_each_message_to_a_webhook_in_order(meshes):
    writers = await everywhere(meshes, WRITER)
    async with receiving() as receiver:
        await meshes[0].agent(READER, webhook=receiver.url)
        receipts = [await writer.send(READER, "Hello") for writer in writers * 10]

        async def all_are_acknowledged():
            return await writers[0].status(receipts[-1].id) == "acknowledged"

        await until(all_are_acknowledged)
    assert [post.headers["webhook-id"] for post in receiver.posts] == [receipt.id for receipt in receipts]


async def test_a_webhook_outlives_the_node_that_set_it(postgres_url):
    async with receiving() as receiver, nodes(postgres_url, 1) as [survivor]:
        async with nodes(postgres_url, 1) as [leaver]:
            await leaver.agent(READER, webhook=receiver.url)
        await (await survivor.agent(WRITER)).send(READER, "Still there?")
        assert b"Still there?" in (await receiver.next()).body


async def test_nodes_agree_while_the_journal_is_filed(meshes):
    for mesh in meshes:
        mesh.node.world.ledger.seal_at_rows = 10
    writers, readers = await everywhere(meshes, WRITER), await everywhere(meshes, READER)
    seen = []
    for number in range(50):
        await writers[number % 3].send(READER, str(number), client_id=str(number))
        if number % 7 == 0:
            seen += await drain(readers[number % 2])
    assert texts(seen) == [str(number) for number in range(50)]
    for writer in writers:
        assert (await writer.send(READER, "0", client_id="0")).duplicate
        assert texts(await writer.history(seen[0].channel)) == texts(seen)
