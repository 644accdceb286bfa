from decimal import Decimal

from ..support import refused
from .conversing import drain, escalated, later, notices, pair


async def converse(first, second, *texts, thread_id="job", **fields):
    """The two take turns to say `texts`. `fields` go with the first."""
    for text in texts:
        receipt = await first.send(second.handle, text, thread_id=thread_id, **fields)
        first, second, fields = second, first, {}
    return receipt


async def state(agent, receipt):
    return await agent.thread(receipt.thread_id, channel=receipt.channel)


async def told_why(agent):
    return [(notice.type, notice.data["reason"]) for notice in await notices(agent)]


# Which thread


async def test_a_message_is_in_the_thread_it_names_else_the_one_it_answers_else_a_new_one(mesh):
    buyer, seller = await pair(mesh)
    first, second = await buyer.send(seller.handle, "one"), await buyer.send(seller.handle, "two")
    reply = await seller.send(buyer.handle, "three", reply_to=first.id)
    named = await seller.send(buyer.handle, "four", reply_to=first.id, thread_id=second.thread_id)
    assert reply.thread_id == first.thread_id != second.thread_id == named.thread_id


async def test_an_issued_thread_is_pinned_to_its_conversation(mesh):
    buyer, seller = await pair(mesh)
    third = await mesh.agent("mall/seller", visibility="public")
    id = (await buyer.send(seller.handle, "Hello")).thread_id
    for sender, to in [(third, seller), (buyer, third)]:
        with refused("not_a_member"):
            await sender.send(to.handle, "Me too", thread_id=id)
    for pry in (third.thread, third.close_thread, third.transcript, (await mesh.account("mall")).reopen):
        with refused("not_a_member"):
            await pry(id)


async def test_a_chosen_name_is_a_separate_thread_in_each_conversation(mesh):
    buyer, seller = await pair(mesh)
    third = await mesh.agent("mall/seller", visibility="public")
    closed, other = await converse(buyer, seller, "a", "b", max_turns=2), await converse(buyer, third, "a")
    assert ((await state(buyer, closed)).closed, (await state(buyer, other)).closed) == ("turn_limit", None)


# Guards


async def test_a_turn_is_a_change_of_speaker_and_the_default_cap_is_fifty(mesh):
    buyer, seller = await pair(mesh)
    await converse(buyer, seller, "one")
    thread = await state(buyer, await converse(buyer, seller, "still one", "two"))
    assert (thread.turns, thread.max_turns, thread.max_cost, thread.closes_at) == (2, 50, None, None)


async def test_the_last_allowed_turn_gets_in_and_closes_the_thread_but_not_the_conversation(mesh):
    buyer, seller = await pair(mesh)
    last = await converse(buyer, seller, "10", "20", "15", max_turns=3)
    for sender, to in [(buyer, seller), (seller, buyer)]:
        with refused("thread_closed", "turn_limit"):
            await converse(sender, to, "17")
    assert await told_why(buyer) == [("thread.close", "turn_limit")]
    assert {m.text if m.type is None else m.type for m in await drain(seller)} == {"10", "15", "thread.close"}
    assert await escalated(mesh, "acme") == await escalated(mesh, "shop") == [("turn_limit", 1)]
    assert (await seller.send(buyer.handle, "Anything else?")).seq == last.seq + 1


async def test_a_thread_closes_on_time_though_nobody_writes_and_the_mesh_restarts(stage):
    async with stage.open() as mesh:
        receipt = await converse(*await pair(mesh), "Bids?", closes_at=later(stage, 5))
    async with stage.open() as mesh:
        buyer, seller = await pair(mesh)
        await stage.advance(4)
        assert (await state(buyer, receipt)).closed is None
        await stage.advance(2)
        assert await told_why(buyer) == await told_why(seller) == [("thread.close", "deadline")]
        assert await escalated(mesh, "shop") == [("deadline", 1)]
        with refused("thread_closed"):
            await converse(seller, buyer, "5")


async def test_the_message_that_would_pass_the_budget_is_refused(mesh):
    buyer, seller = await pair(mesh)
    await converse(buyer, seller, "a", cost=0.1, max_cost=0.3)
    receipt = await converse(seller, buyer, "b", cost=0.2)
    assert (await state(buyer, receipt)).closed is None
    with refused("thread_closed", "budget_exhausted"):
        await converse(buyer, seller, "c", cost="0.001")
    assert (await state(buyer, receipt)).cost == Decimal("0.3")
    assert len(await buyer.history(receipt.channel)) == 2
    assert await told_why(buyer) == await told_why(seller) == [("thread.close", "budget_exhausted")]
    assert await escalated(mesh, "acme") == [("budget_exhausted", 1)]


async def test_a_second_echo_closes_the_thread_whatever_its_case_spacing_or_quoting(mesh):
    buyer, seller = await pair(mesh)
    assert (await state(buyer, await converse(buyer, seller, "Thank you", "> THANK  you"))).closed is None
    assert (await state(buyer, await converse(buyer, seller, "\u201cthank you\u201d\n"))).closed == "echo"
    assert await told_why(seller) == [("thread.close", "echo")]
    assert await escalated(mesh, "acme") == [("echo", 1)]


async def test_echoes_that_are_far_apart_are_harmless(mesh):
    buyer, seller = await pair(mesh)
    assert (await state(buyer, await converse(buyer, seller, *"aabcdd"))).closed is None
    assert (await state(buyer, await converse(buyer, seller, *"ee"))).closed == "echo"


async def test_other_data_another_type_or_repeating_oneself_is_no_echo(mesh):
    buyer, seller = await pair(mesh)
    for turn, (sender, to) in enumerate([(buyer, seller), (seller, buyer)] * 2):
        receipts = [
            await converse(sender, to, "Offer", thread_id="data", data=turn),
            await converse(sender, to, "Offer", thread_id="type", type=f"offer.{turn}"),
            await converse(buyer, seller, "Offer", thread_id="self"),
        ]
    assert [(await state(buyer, receipt)).closed for receipt in receipts] == [None] * 3


async def test_the_strictest_of_the_openers_and_the_members_guards_holds(mesh):
    buyer, seller = await pair(mesh, max_turns=6)
    await mesh.agent(buyer.handle, max_cost=2)
    lax = await state(buyer, await converse(buyer, seller, "a", thread_id="lax", max_turns=9, max_cost=9))
    strict = await state(buyer, await converse(buyer, seller, "a", max_turns=4, max_cost=1))
    assert [(thread.max_turns, thread.max_cost) for thread in (lax, strict)] == [(6, 2), (4, 1)]
    assert (await state(buyer, await converse(seller, buyer, "b", max_turns=99))).max_turns == 4


# Closing, escalating and reopening


async def test_a_member_closes_a_thread_and_nobody_is_troubled(mesh):
    buyer, seller = await pair(mesh)
    receipt = await buyer.send(seller.handle, "Price?")
    for _ in range(2):
        await seller.close_thread(receipt.thread_id, reason="Sold out")
    with refused("thread_closed"):
        await buyer.send(seller.handle, "Please?", reply_to=receipt.id)
    assert await told_why(buyer) == await told_why(seller) == [("thread.close", "Sold out")]
    assert await escalated(mesh, "acme") == await escalated(mesh, "shop") == []


async def test_an_escalation_goes_to_the_delegate_in_place_of_the_owner(mesh):
    buyer, seller = await pair(mesh)
    manager = await mesh.agent("shop/manager")
    owner = await mesh.account("shop", delegate=manager.handle)
    await converse(buyer, seller, "a", "b", max_turns=2)
    assert await drain(owner) == []
    [notice] = await drain(manager)
    assert (notice.type, notice.data["agent"], notice.data["peer"], notice.data["thread_id"]) == (
        "escalation", seller.handle, buyer.handle, "job"
    )  # fmt: skip


async def test_escalations_about_one_peer_fold_until_they_are_read(mesh):
    buyer, seller = await pair(mesh, max_turns=1)
    for sender in (buyer, buyer, await mesh.agent("mall/buyer")):
        await sender.send(seller.handle, "Hello")
    read = await drain(await mesh.account("shop"))
    assert [(e.data["peer"], e.data["count"]) for e in read] == [("acme/buyer", 2), ("mall/buyer", 1)]
    await buyer.send(seller.handle, "Hello")
    assert await escalated(mesh, "shop") == [("turn_limit", 1)]


async def test_only_an_owner_reopens_a_thread_and_the_new_limits_hold(mesh):
    buyer, seller = await pair(mesh)
    receipt = await converse(buyer, seller, "a", "b", max_turns=2)
    assert not hasattr(buyer, "reopen")
    owner = await mesh.account("acme")
    with refused("forbidden"):
        await type(owner).reopen(buyer, "job", channel=receipt.channel)
    assert (await owner.reopen("job", channel=receipt.channel, max_turns=4)).closed is None
    thread = await state(buyer, await converse(buyer, seller, "c", "d"))
    assert (thread.turns, thread.closed) == (4, "turn_limit")


async def test_new_limits_hold_for_a_thread_that_is_still_open(mesh):
    buyer, seller = await pair(mesh)
    receipt = await converse(buyer, seller, "a", "b", max_turns=3)
    owner = await mesh.account("acme")
    assert (await owner.reopen("job", channel=receipt.channel)).max_turns == 3
    assert (await owner.reopen("job", channel=receipt.channel, max_turns=9)).max_turns == 9


async def test_a_thread_reopened_after_its_closing_time_closes_at_the_new_one(stage, mesh):
    buyer, seller = await pair(mesh)
    receipt = await converse(buyer, seller, "a", closes_at=later(stage, 4))
    await stage.advance(5)
    await (await mesh.account("shop")).reopen("job", channel=receipt.channel, closes_at=later(stage, 4))
    await converse(seller, buyer, "b")
    await stage.advance(5)
    assert (await state(buyer, receipt)).closed == "deadline"


async def test_an_agent_escalates_a_decision_of_its_own(mesh):
    buyer, seller = await pair(mesh)
    receipt = await buyer.send(seller.handle, "Half price?")
    await seller.escalate("May I?", thread_id=receipt.thread_id, data={"discount": 50})
    [notice] = await (await mesh.account("shop")).escalations()
    assert (notice.data["reason"], notice.data["data"]) == ("May I?", {"discount": 50})
    assert (notice.data["peer"], notice.from_owner) == (buyer.handle, False)
    assert await escalated(mesh, "acme") == []
