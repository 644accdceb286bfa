from datetime import UTC, datetime
from decimal import Decimal

from ..support import refused
from .conversing import later, notices, pair


async def test_every_field_arrives(mesh):
    buyer, seller = await pair(mesh)
    await buyer.send(
        seller.handle,
        type=" Data.Request ",
        schema_version=2,
        thread_id="job-42",
        correlation_id="Ask-1",
        deadline="2031-01-31T19:00:00+02:00",
        cost="0.10",
        payload={"rows": 3},
    )
    [got] = await seller.read()
    assert (got.type, got.schema_version) == ("data.request", 2)
    assert (got.thread_id, got.correlation_id) == ("job-42", "Ask-1")
    assert (got.deadline, got.cost) == (datetime(2031, 1, 31, 17, tzinfo=UTC), Decimal("0.10"))
    assert got.data == got.payload == {"rows": 3}


async def test_only_a_typed_message_has_a_version(mesh):
    buyer, seller = await pair(mesh)
    await buyer.send(seller.handle, "plain")
    await buyer.send(seller.handle, "typed", type="note")
    plain, typed = await seller.read()
    assert (plain.type, plain.schema_version, plain.correlation_id, plain.deadline, plain.cost) == (None,) * 5
    assert typed.schema_version == 1


async def test_a_bad_field_is_named_and_nothing_is_stored(mesh):
    buyer, seller = await pair(mesh)
    for field, value in [
        ("type", "two words"),
        ("schema_version", 0),
        ("deadline", "2031-01-31T17:00:00"),
        ("deadline", "tomorrow"),
        ("closes_at", datetime(2031, 1, 31)),
        ("cost", -1),
        ("cost", "NaN"),
        ("cost", True),
        ("max_turns", 0),
        ("correlation_id", ""),
        ("thread_id", " "),
        ("payload", {"as well as": "data"}),
    ]:
        with refused("invalid_request", field):
            await buyer.send(seller.handle, **{"type": "note", "data": 1, field: value})
    assert await seller.read() == []


async def test_a_deadline_expires_an_undelivered_message_and_tells_the_sender(stage, mesh):
    buyer, seller = await pair(mesh)
    receipt = await buyer.send(seller.handle, "Lunch?", deadline=later(stage, 5))
    await stage.advance(4)
    assert await buyer.status(receipt.id) == "waiting"
    await stage.advance(2)
    assert await buyer.status(receipt.id) == "expired"
    assert await seller.read(notices=True) == []
    [notice] = await notices(buyer)
    assert (notice.type, notice.data["message_id"]) == ("message.expired", receipt.id)


async def test_a_deadline_does_nothing_to_a_delivered_message(stage, mesh):
    buyer, seller = await pair(mesh)
    receipt = await buyer.send(seller.handle, "Lunch?", deadline=later(stage, 4))
    await seller.read()
    await stage.advance(5)
    [again] = await seller.read(notices=True)
    await again.reply("Sorry, just seen this")
    await again.ack()
    assert await buyer.status(receipt.id) == "acknowledged"
    assert await notices(buyer) == []
