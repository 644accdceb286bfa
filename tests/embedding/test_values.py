"""What programs do with the values that they get, and the shapes in which they give them."""

import copy
import dataclasses
import pickle
from datetime import UTC, datetime, timedelta

import pytest
import trio

from meshcore import open_mesh

from ..support import refused


@pytest.fixture
async def pair():
    async with open_mesh(":memory:") as mesh:
        yield await mesh.agent("acme/writer"), await mesh.agent("acme/reviewer")


async def test_a_message_can_be_copied_and_pickled(pair):
    writer, reviewer = pair
    await writer.send(reviewer.handle, "hello", data={"n": 1})
    [message] = await reviewer.read()
    assert pickle.loads(pickle.dumps(message)) == copy.deepcopy(message) == message


async def test_a_dataclass_is_data_and_a_list_of_ids_can_be_acknowledged(pair):
    writer, reviewer = pair
    receipt = await writer.send(reviewer.handle, data=dataclasses.make_dataclass("Job", [("n", int)])(1))
    [message] = await reviewer.read()
    await reviewer.ack([message.id])
    assert (message.data, await writer.status(receipt.id)) == ({"n": 1}, "acknowledged")


async def test_a_dead_letter_has_its_messages_fields(pair):
    writer, reviewer = pair
    await writer.send(reviewer.handle, "hello")
    await (await reviewer.read())[0].nack("no", reject=True)
    [letter] = await reviewer.dead_letters()
    assert (letter.text, letter.sender, letter.error) == ("hello", writer.handle, "no")


async def test_history_pages_by_an_id_of_its_own_conversation_only(pair):
    writer, reviewer = pair
    first, second = [await writer.send(reviewer.handle, text) for text in ("one", "two")]
    assert [message.id for message in await writer.history(first.channel, before="2")] == [first.id]
    assert [message.id for message in await writer.history(first.channel, after=first.id)] == [second.id]
    with refused("message_not_found"):
        await writer.history(first.channel, before=(await writer.send("acme", "elsewhere")).id)


@pytest.mark.parametrize(("given", "seconds"), [({}, 100), ({"timeout": 30}, 30), ({"timeout": 500}, 100)])
async def test_a_deadline_replaces_only_the_default_timeout(pair, autojump_clock, given, seconds):
    writer, reviewer = pair
    with refused("request_expired"):
        await writer.ask(reviewer.handle, "hi", deadline=datetime.now(UTC) + timedelta(seconds=100), **given)
    assert trio.current_time() == pytest.approx(seconds, abs=10)
