import attrs
import pytest

from meshcore import Reply, Router

from ..support import serving
from .conversing import drain, pair


@attrs.frozen
class Order:
    item: str
    count: int = attrs.field(default=1, validator=attrs.validators.gt(0))


@attrs.frozen
class Basket:
    orders: list[Order]


@pytest.fixture
def router():
    router = Router()

    @router.on("order", Order)
    async def one(message, order):
        return Reply(repr(order), type="order.taken", data=order)

    @router.on("Order", Basket, version=2)
    async def several(message, basket):
        return repr(basket)

    return router


async def test_type_and_version_choose_the_handler_and_its_class(mesh, router):
    buyer, seller = await pair(mesh)
    async with serving(seller, router):
        one = await buyer.ask(seller.handle, type="ORDER", data=Order("tea", 2))
        data = {"orders": [{"item": "jam"}]}
        several = await buyer.ask(seller.handle, type="order", schema_version=2, data=data)
    assert (one.text, one.data) == (repr(Order("tea", 2)), {"item": "tea", "count": 2})
    assert several.text == repr(Basket([Order("jam")]))


async def test_unknown_payload_fields_are_ignored(mesh, router):
    buyer, seller = await pair(mesh)
    data = {"orders": [{"item": "jam", "wrapped": True}], "coupon": "new"}
    async with serving(seller, router):
        answer = await buyer.ask(seller.handle, type="order", schema_version=2, data=data)
    assert answer.text == repr(Basket([Order("jam")]))


async def test_a_type_is_never_guessed_and_the_answer_lists_what_is_supported(mesh, router):
    buyer, seller = await pair(mesh)
    async with serving(seller, router):
        for fields in [{"type": "orders"}, {"type": "order", "schema_version": 3}, {}]:
            answer = await buyer.ask(seller.handle, data={"item": "tea"}, **fields)
            assert (answer.type, answer.data["supported"]) == ("unsupported_type", {"order": [1, 2]})


async def test_a_payload_that_does_not_fit_is_answered_with_the_field(mesh, router):
    buyer, seller = await pair(mesh)
    async with serving(seller, router):
        for data, field in [
            ({}, "item"),
            ({"item": 5}, "item"),
            ({"item": None}, "item"),
            ({"item": "tea", "count": "many"}, "count"),
            ({"item": "tea", "count": 1.5}, "count"),
            ({"item": "tea", "count": 0}, "count"),
            (["tea"], "data"),
        ]:
            answer = await buyer.ask(seller.handle, type="order", data=data)
            assert answer.type == "invalid_payload", data
            assert field in answer.text


async def test_neither_answer_is_retried_or_uses_an_allowance(stage, router):
    async with stage.open(participant_per_minute=2) as mesh:
        buyer, seller = await pair(mesh)
        async with serving(seller, router):
            sent = [await buyer.send(seller.handle, type=type, data={}) for type in ("refund", "order")]
            await stage.advance(5)
        assert [answer.type for answer in await drain(buyer)] == ["unsupported_type", "invalid_payload"]
        for receipt in sent:
            [letter, _] = await seller.transcript(receipt.thread_id)
            assert [attempt.outcome for attempt in letter.attempts] == ["acknowledged"]
            await seller.send(buyer.handle, "The allowance is whole")


async def test_untyped_messages_can_have_a_handler(mesh, router):
    @router.on(None)
    async def chat(message):
        return "Hello"

    buyer, seller = await pair(mesh)
    async with serving(seller, router):
        assert (await buyer.ask(seller.handle, "Hi")).text == "Hello"


async def test_two_routers_do_not_bounce_for_ever(stage, mesh, router):
    buyer, seller = await pair(mesh)
    async with serving(buyer, router), serving(seller, router):
        receipt = await buyer.send(seller.handle, "What?", type="riddle")
        await stage.settle()
    assert [message.type for message in await buyer.history(receipt.channel)] == [
        "riddle",
        "unsupported_type",
    ]
