"""Under the default settings, long and repetitive work that is going somewhere trips no guard."""

import pytest
import trio

from meshcore import Reply

from ..behaviour.conversing import escalated, notices, pair
from ..support import serving


async def echo(message):
    return Reply(message.text, data=message.data, type=message.type)


async def assert_nothing_tripped(mesh, *agents):
    assert await escalated(mesh, "acme") == await escalated(mesh, "shop") == []
    for agent in agents:
        assert await notices(agent) == []
        for figures in await agent.stats():
            assert (figures.guard_trips, figures.timeouts, figures.dead_letters) == (0, 0, 0)


async def test_a_plain_echo_agent(mesh):
    buyer, seller = await pair(mesh)
    async with serving(seller, echo):
        for _ in range(60):
            assert (await buyer.ask(seller.handle, "ping")).text == "ping"
            await buyer.send(seller.handle, "ping")
            [reply] = await buyer.read(wait=5)
            await reply.ack()
            await trio.sleep(2)
    await assert_nothing_tripped(mesh, buyer, seller)


async def test_a_review_of_thirty_turns(mesh):
    async def review(message):
        return "Approved" if message.data["draft"] == 15 else "Please tidy it further"

    async def revise(message):
        if message.text == "Approved":
            return approved.set()
        return Reply("Please review", data={"draft": message.seq // 2 + 1})

    approved = trio.Event()
    writer, reviewer = await pair(mesh)
    async with serving(reviewer, review), serving(writer, revise):
        receipt = await writer.send(reviewer.handle, "Please review", data={"draft": 1})
        with trio.fail_after(60):
            await approved.wait()
    thread = await writer.thread(receipt.thread_id)
    assert (thread.turns, thread.closed) == (30, None)
    await assert_nothing_tripped(mesh, writer, reviewer)


async def test_a_pipeline_of_ten_thousand_requests_each_sent_from_the_last_answer(mesh):
    async def request(number):
        await buyer.send(seller.handle, data=number, correlation_id=f"step-{number}")

    async def go_on(answer):
        answered.append(answer.data)
        if len(answered) < 10_000:
            await request(answer.data + 1)
        else:
            done.set()

    answered, done = [], trio.Event()
    buyer, seller = await pair(mesh)
    async with serving(seller, echo), serving(buyer, go_on):
        await request(0)
        with trio.fail_after(10_000 + 60):  # Sixty a minute is all that holds it back.
            await done.wait()
    assert answered == list(range(10_000))
    await assert_nothing_tripped(mesh, buyer, seller)


@pytest.mark.parametrize("at_once", [1, 500])
async def test_a_handler_that_asks_five_hundred_questions_under_the_rate_limit(mesh, at_once):
    async def ask(numbers):
        for number in numbers:
            answers.append((await buyer.ask(seller.handle, data=number)).data)

    async def survey(message):
        async with trio.open_nursery() as nursery:
            for first in range(at_once):
                nursery.start_soon(ask, range(first, 500, at_once))
        return f"Done at attempt {message.attempt}"

    answers = []
    buyer, seller = await pair(mesh)
    await seller.send("shop", "Open for business")  # So its allowance runs out before the asker's does.
    async with serving(seller, echo), serving(buyer, survey):
        report = await (await mesh.account("acme")).ask(buyer.handle, "Run the survey", timeout=600)
    assert (report.text, sorted(answers)) == ("Done at attempt 1", list(range(500)))
    await assert_nothing_tripped(mesh, buyer, seller)
