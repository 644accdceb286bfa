import pytest

from meshcore.testing.replay import replay

from ..support import refused, serving
from .conversing import later, pair


async def test_a_transcript_has_every_envelope_attempt_and_outcome(stage):
    async def flaky(message):
        if message.attempt == 1:
            raise OSError("the till is jammed")
        return "5"

    async with stage.open() as mesh:
        buyer, seller = await pair(mesh)
        began = later(stage, 0)
        async with serving(seller, flaky):
            receipt = await buyer.send(seller.handle, "Price?", type="quote", correlation_id="q", cost=1)
            await stage.advance(5)
        await buyer.send(seller.handle, "Another thread")
    async with stage.open() as mesh:
        buyer, seller = await pair(mesh)
        request, answer = await seller.transcript(receipt.thread_id)
        assert (request.message.type, request.message.cost, request.message.sent_at) == ("quote", 1, began)
        assert [(attempt.outcome, attempt.started_at, attempt.ended_at) for attempt in request.attempts] == [
            ("failed", began, began),
            ("acknowledged", later(stage, 0), later(stage, 0)),
        ]
        assert (answer.message.answers, answer.recipient, answer.attempts) == (receipt.id, buyer.handle, [])
        assert len(await buyer.transcript(channel=receipt.channel)) == 3


async def test_error_text_is_shown_to_the_recipients_side_only(mesh):
    buyer, seller = await pair(mesh)
    receipt = await buyer.send(seller.handle, "Price?")
    await (await seller.read())[0].nack("the till is jammed")
    for viewer, error in [
        (seller, "the till is jammed"),
        (await mesh.account("shop"), "the till is jammed"),
        (buyer, None),
        (await mesh.account("acme"), None),
    ]:
        [letter] = await viewer.transcript(receipt.thread_id)
        assert [(attempt.outcome, attempt.error) for attempt in letter.attempts] == [("failed", error)]
    with refused("not_a_member"):
        await (await mesh.agent("shop/clerk")).transcript(receipt.thread_id)


async def test_a_replay_shows_where_replies_differ_and_leaves_the_mesh_alone(mesh):
    async def cheap(message):
        return "5"

    async def dear(message):
        return "6"

    buyer, seller = await pair(mesh)
    async with serving(seller, cheap):
        answer = await buyer.ask(seller.handle, "Price?")
    transcript = await seller.transcript(answer.thread_id)
    assert (await replay(transcript, cheap, handle=seller.handle)).matches
    assert str(await replay(transcript, dear, handle=seller.handle)).endswith('  - "5"\n  + "6"')
    assert len(await buyer.history(answer.channel)) == 2


async def test_answer_latency_is_kept_for_each_peer(stage, mesh):
    buyer, seller = await pair(mesh)
    for id in "abc":
        await buyer.send(seller.handle, "Price?", correlation_id=id)
    for request, pause in zip(await seller.read(), (1, 1, 3), strict=True):
        await stage.advance(pause)
        await request.reply("5")
    [figures] = await buyer.stats()
    assert (figures.peer, figures.answers) == (seller.handle, 3)
    assert (figures.latency_p50_seconds, figures.latency_p95_seconds) == pytest.approx((2, 5), rel=0.05)


async def test_closes_trips_timeouts_and_dead_letters_are_counted_for_each_peer(stage, mesh):
    buyer, seller = await pair(mesh)
    await buyer.send(seller.handle, "Rubbish")
    await (await seller.read())[0].nack(reject=True)
    await buyer.send(seller.handle, "Price?", correlation_id="q", deadline=later(stage, 4))
    await buyer.send(seller.handle, "The last word", max_turns=1)
    await buyer.close_thread((await buyer.send(seller.handle, "Oops")).thread_id)
    await stage.advance(5)
    [figures] = await (await mesh.account("acme")).stats(buyer.handle)
    assert (figures.timeouts, figures.dead_letters, figures.guard_trips) == (1, 1, 1)
    assert figures.close_reasons == {"turn_limit": 1, "closed": 1}
    with refused("forbidden"):
        await (await mesh.account("shop")).stats(buyer.handle)
