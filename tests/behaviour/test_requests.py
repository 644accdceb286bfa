from functools import partial

import trio

from meshcore import Reject, Reply

from ..support import refused, serving
from .conversing import drain, later, notice_types, notices, pair


async def requested(mesh, **fields):
    """The buyer, the seller, and a request as the seller has read it."""
    buyer, seller = await pair(mesh)
    await buyer.send(seller.handle, "Price?", correlation_id="q", **fields)
    [request] = await seller.read()
    return buyer, seller, request


# What a request is, and what answers it


async def test_a_repeated_request_is_a_duplicate_if_equal(stage):
    async with stage.open() as mesh:
        buyer, seller, request = await requested(mesh)
        await request.ack()
    async with stage.open() as mesh:
        buyer, seller = await pair(mesh)
        again = await buyer.send(seller.handle, "Price?", correlation_id="q")
        assert (again.id, again.duplicate) == (request.id, True)
        with refused("client_id_reused", "correlation_id"):
            await buyer.send(seller.handle, "Colour?", correlation_id="q")
        assert await seller.read() == []


async def test_a_correlation_id_is_known_within_its_conversation_only(stage, mesh):
    buyer, _, request = await requested(mesh)
    rival = await mesh.agent("mall/seller", visibility="public")
    assert not (await buyer.send(rival.handle, "Price?", correlation_id="q")).duplicate
    await rival.send(buyer.handle, "4", correlation_id="q")
    await request.reply("5")
    answers = {answer.sender: answer.answers for answer in await drain(buyer)}
    assert answers["shop/seller"] == request.id != answers["mall/seller"]


async def test_a_one_way_agent_cannot_make_a_request(mesh):
    _, seller = await pair(mesh)
    siren = await mesh.agent("acme/siren", one_way="Write to acme/buyer.")
    with refused("forbidden"):
        await siren.send(seller.handle, "Price?", correlation_id="q")
    with refused("forbidden"):
        await siren.ask(seller.handle, "Price?")
    assert await seller.read() == []


async def test_the_correlation_id_alone_answers_in_the_requests_thread(mesh):
    buyer, seller, request = await requested(mesh)
    await seller.send(buyer.handle, "5", correlation_id="q")
    [answer] = await buyer.read()
    assert (answer.answers, answer.thread_id) == (request.id, request.thread_id)


async def test_a_reply_with_its_own_correlation_id_is_a_new_request(mesh):
    buyer, _, request = await requested(mesh)
    await request.reply("How many?", correlation_id="mine")
    await request.reply("5")
    question, answer = await buyer.read()
    assert (question.answers, question.correlation_id) == (None, "mine")
    assert (answer.answers, answer.correlation_id) == (request.id, "q")


async def test_a_progress_note_answers_nothing(stage, mesh):
    buyer, _, request = await requested(mesh, deadline=later(stage, 4))
    await request.reply("Looking", final=False)
    [note] = await drain(buyer)
    assert (note.final, note.answers) == (False, None)
    await stage.advance(5)
    assert await notice_types(buyer) == ["request.timeout"]


async def test_there_is_one_answer(mesh):
    buyer, seller, request = await requested(mesh)
    first = await seller.send(buyer.handle, "5", correlation_id="q")
    again = await seller.send(buyer.handle, "5", correlation_id="q")
    assert (again.id, again.duplicate) == (first.id, True)
    with refused("already_answered"):
        await seller.send(buyer.handle, "6", correlation_id="q")
    await request.reply("Plus tax")
    assert [(m.text, m.answers) for m in await buyer.read()] == [("5", request.id), ("Plus tax", None)]


async def test_only_the_recipient_can_answer(stage, mesh):
    buyer, _, request = await requested(mesh, deadline=later(stage, 4))
    clerk = await mesh.agent("shop/clerk")
    with refused("message_not_found"):
        await clerk.send(buyer.handle, "1", reply_to=request.id)
    await clerk.send(buyer.handle, "1", correlation_id="q")
    await buyer.send(channel=request.channel, text="Never mind", reply_to=request.id)
    await stage.advance(5)
    got = await drain(buyer)
    assert sorted((m.sender, m.answers) for m in got) == [("mesh", None), ("shop/clerk", None)]


# The one ending


async def test_a_request_that_a_connected_recipient_never_reads_waits_and_then_has_one_notice(stage, mesh):
    async def stuck(message):
        await trio.sleep_forever()

    buyer, seller = await pair(mesh)
    async with serving(seller, stuck, concurrency=1):
        await buyer.send(seller.handle, "Hold this")
        await stage.settle()
        fields = {"type": "data.request", "correlation_id": "q", "deadline": later(stage, 5)}
        receipt = await buyer.send(seller.handle, "Price?", **fields)
        assert receipt.delivery.connected == 1
        await stage.advance(4)
        assert (await buyer.status(receipt.id), await drain(buyer)) == ("waiting", [])
        await stage.advance(6)
        [notice] = await drain(buyer)
        assert (notice.sender, notice.type, notice.correlation_id) == ("mesh", "data.timeout", "q")
        assert await buyer.status(receipt.id) == "expired"
    assert await notices(seller) == []


async def test_a_recipient_that_had_the_request_is_told_too_and_cannot_answer_late(stage, mesh):
    buyer, seller, request = await requested(mesh, deadline=later(stage, 4))
    await stage.advance(5)
    with refused("request_expired"):
        await request.reply("5")
    with refused("request_expired"):
        await seller.send(buyer.handle, "5", correlation_id="q")
    assert [message.type for message in await drain(buyer)] == ["request.timeout"]
    assert await notice_types(seller) == ["request.timeout"]


async def test_an_answered_request_does_not_time_out(stage, mesh):
    buyer, seller, request = await requested(mesh, deadline=later(stage, 4))
    await request.reply("5")
    await stage.advance(5)
    assert [message.text for message in await drain(buyer)] == ["5"]
    assert await notices(seller) == []


async def test_a_deadline_that_passes_while_the_mesh_is_down_gives_one_notice(stage):
    async with stage.open() as mesh:
        await requested(mesh, deadline=later(stage, 4))
    await stage.advance(5)
    for expected in (["request.timeout"], []):
        async with stage.open() as mesh:
            await stage.settle()
            assert await notice_types(await mesh.agent("acme/buyer")) == expected


async def test_each_request_has_a_notice_of_its_own(stage, mesh):
    buyer, seller = await pair(mesh)
    for id in "abc":
        await buyer.send(seller.handle, "Price?", correlation_id=id, deadline=later(stage, 4))
    await stage.advance(5)
    assert sorted(notice.correlation_id for notice in await notices(buyer)) == ["a", "b", "c"]


async def only_ending(stage, buyer):
    await stage.advance(5)
    [notice] = await drain(buyer)
    assert notice.correlation_id == "q"
    return notice.type


async def test_a_dead_letter_ends_a_request(stage, mesh):
    buyer, _, request = await requested(mesh, deadline=later(stage, 4))
    await request.nack(reject=True)
    assert await only_ending(stage, buyer) == "message.dead"


async def test_a_denial_ends_a_request(stage, mesh):
    buyer, seller = await pair(mesh, confirm=["*"])
    receipt = await buyer.send(seller.handle, "Price?", correlation_id="q", deadline=later(stage, 4))
    await (await mesh.account("shop")).deny(receipt.id)
    assert await only_ending(stage, buyer) == "message.denied"


async def test_a_failed_reply_ends_a_request(stage, mesh):
    async def rambles(message):
        return "x" * 20_000

    buyer, seller = await pair(mesh)
    async with serving(seller, rambles):
        await buyer.send(seller.handle, "Price?", correlation_id="q", deadline=later(stage, 4))
        assert await only_ending(stage, buyer) == "reply.failed"


async def test_a_closed_thread_ends_a_request(stage, mesh):
    buyer, seller, request = await requested(mesh, deadline=later(stage, 4))
    await seller.close_thread(request.thread_id)
    assert await only_ending(stage, buyer) == "thread.close"


async def test_an_answer_in_the_last_allowed_turn_is_the_ending(stage, mesh):
    buyer, _, request = await requested(mesh, max_turns=2, deadline=later(stage, 4))
    await request.reply("5")
    await stage.advance(5)
    assert [message.text for message in await drain(buyer) if message.correlation_id == "q"] == ["5"]


async def test_an_answer_with_a_deadline_of_its_own_cannot_leave_the_requester_with_nothing(stage, mesh):
    buyer, _, request = await requested(mesh)
    await request.reply("5, for the next four seconds", deadline=later(stage, 4))
    await stage.advance(5)
    assert [message.correlation_id for message in await drain(buyer)] == ["q"]


async def test_a_retried_dead_letter_gives_no_second_ending(mesh):
    buyer, seller, request = await requested(mesh)
    await request.nack(reject=True)
    await seller.retry(request.id)
    [again] = await seller.read()
    with refused("request_expired"):
        await again.reply("5")
    await again.nack(reject=True)
    assert await notice_types(buyer) == ["message.dead"]


# ask


async def test_ask_returns_the_answer_and_acknowledges_it(stage, mesh):
    async def quote(message):
        await message.reply("Looking", final=False)
        return Reply(data={"price": 5})

    buyer, seller = await pair(mesh)
    async with serving(seller, quote):
        answer = await buyer.ask(seller.handle, "Price?")
        await stage.settle()
    assert (answer.data, await seller.status(answer.id)) == ({"price": 5}, "acknowledged")
    assert [message.text for message in await drain(buyer)] == ["Looking"]


async def test_ask_times_out_and_that_is_the_only_ending(stage, mesh):
    buyer, seller = await pair(mesh)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(stage.advance, 5)
        with refused("request_expired"):
            await buyer.ask(seller.handle, "Price?", timeout=4)
    await stage.settle()
    assert await drain(buyer) == await drain(seller) == []


async def test_ask_hears_of_any_other_ending_at_once(mesh):
    async def rejects(message):
        raise Reject("private reasons")

    buyer, seller = await pair(mesh)
    async with serving(seller, rejects):
        with refused("request_expired", "dead letter") as caught:
            await buyer.ask(seller.handle, "Price?")
    assert "private" not in caught.value.detail


async def test_a_handler_can_ask_its_own_caller(stage, mesh):
    async def sell(message):
        return f"{(await seller.ask(message.sender, 'How many?')).text} it is"

    async def buy(message):
        heard.append(message.text)
        return "Three" if message.correlation_id else None

    heard = []
    buyer, seller = await pair(mesh)
    async with serving(seller, sell, concurrency=1), serving(buyer, buy):
        assert (await buyer.ask(seller.handle, "Tea, please")).text == "Three it is"
        await stage.settle()
    assert heard == ["How many?"]


async def test_the_answer_stays_in_the_mailbox_if_the_asker_has_gone(stage, mesh):
    buyer, seller = await pair(mesh)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(buyer.ask, seller.handle, "Price?")
        [request] = await seller.read(wait=5)
        nursery.cancel_scope.cancel()
    await request.reply("5")
    await stage.settle()
    assert [(answer.text, answer.answers) for answer in await buyer.read()] == [("5", request.id)]


async def test_a_repeated_ask_runs_the_handler_once(mesh):
    async def quote(message):
        runs.append(message.id)
        return "5"

    runs = []
    buyer, seller = await pair(mesh)
    ask = partial(buyer.ask, seller.handle, "Price?", correlation_id="q")
    async with serving(seller, quote):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ask)
            first = await ask()
        assert (await ask()).id == first.id
    assert len(runs) == 1
