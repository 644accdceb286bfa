import trio

from ..support import refused
from .conversing import drain, later, notice_types, notices, pair


async def test_a_listed_type_is_held_across_a_restart_and_blocks_nothing(stage):
    async with stage.open() as mesh:
        buyer, seller = await pair(mesh, confirm=["Refund"])
        held = await buyer.send(seller.handle, "100", type="refund")
        await buyer.send(seller.handle, "Hello")
        assert [message.text for message in await drain(seller)] == ["Hello"]
    async with stage.open() as mesh:
        buyer, seller = await pair(mesh)
        owner = await mesh.account("shop")
        assert (await buyer.status(held.id), await seller.read()) == ("held", [])
        assert [(letter.id, letter.recipient) for letter in await owner.held()] == [(held.id, seller.handle)]
        await owner.approve(held.id, "A regular")
        assert [message.id for message in await drain(seller)] == [held.id]
        assert await owner.held() == []
        [letter] = await owner.transcript(held.thread_id)
        assert (letter.decision.approved, letter.decision.reason) == (True, "A regular")
        assert letter.decision.decided_at == later(stage, 0)


async def test_a_star_holds_everything_whoever_sent_it(mesh):
    buyer, seller = await pair(mesh, confirm=["*"])
    owner = await mesh.account("shop")
    for sender in (buyer, await mesh.agent("shop/clerk"), owner):
        await sender.send(seller.handle, "Untyped")
    assert (len(await owner.held()), await seller.read()) == (3, [])


async def test_a_denial_is_recorded_told_to_the_sender_and_final(mesh):
    buyer, seller = await pair(mesh, confirm=["refund"])
    owner = await mesh.account("shop")
    held = await buyer.send(seller.handle, "100", type="refund")
    for _ in range(2):
        await owner.deny(held.id, "No receipt")
    with refused("message_not_found"):
        await owner.approve(held.id)
    [notice] = await notices(buyer)
    assert (notice.type, notice.data["reason"], notice.data["count"]) == ("message.denied", "No receipt", 1)
    assert (await buyer.status(held.id), await seller.read()) == ("denied", [])
    assert (await owner.transcript(held.thread_id))[0].decision.approved is False


async def test_nobody_but_the_recipients_owner_decides(mesh):
    buyer, seller = await pair(mesh, confirm=["*"])
    held = await buyer.send(seller.handle, "100")
    other_owner = await mesh.account("acme")
    assert await other_owner.held() == []
    with refused("message_not_found"):
        await other_owner.approve(held.id)
    with refused("forbidden"):
        await type(other_owner).approve(seller, held.id)
    with refused("message_not_found"):
        await seller.ack(held.id)
    assert await buyer.status(held.id) == "held"


async def test_held_messages_count_toward_capacity(mesh):
    _, seller = await pair(mesh, confirm=["refund"], capacity=1)
    clerk = await mesh.agent("shop/clerk")
    held = await clerk.send(seller.handle, "100", type="refund")
    with refused("agent_busy"):
        await clerk.send(seller.handle, "Hello")
    await (await mesh.account("shop")).deny(held.id)
    await clerk.send(seller.handle, "Hello")


async def test_a_held_request_still_times_out(stage, mesh):
    buyer, seller = await pair(mesh, confirm=["*"])
    owner = await mesh.account("shop")
    held = await buyer.send(seller.handle, "100", correlation_id="q", deadline=later(stage, 4))
    await stage.advance(5)
    assert (await notice_types(buyer), await owner.held()) == (["request.timeout"], [])
    with refused("message_not_found"):
        await owner.approve(held.id)


async def test_ask_does_not_get_a_held_answer_before_it_is_approved(stage, mesh):
    async def ask():
        answers.append((await seller.ask(buyer.handle, "How much?")).text)

    answers = []
    buyer, seller = await pair(mesh, confirm=["refund"])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask)
        [question] = await buyer.read(wait=5)
        held = await question.reply("100", type="refund")
        await stage.settle()
        assert answers == []
        await (await mesh.account("shop")).approve(held.id)
    assert answers == ["100"]


async def test_a_policy_approves_denies_or_leaves_it_to_a_person(stage, mesh):
    async def policy(letter):
        return {"small": True, "huge": False, "large": None}[letter.message.text]

    buyer, seller = await pair(mesh, confirm=["*"])
    async with trio.open_nursery() as nursery:
        nursery.start_soon((await mesh.account("shop")).decide, policy)
        sent = [await buyer.send(seller.handle, text) for text in ("large", "odd", "huge", "small")]
        await stage.settle()
        nursery.cancel_scope.cancel()
    assert [await buyer.status(receipt.id) for receipt in sent] == ["held", "held", "denied", "waiting"]


async def test_a_denied_answer_ends_its_request_with_a_notice(mesh):
    buyer, seller = await pair(mesh, confirm=["refund"])
    await seller.send(buyer.handle, "How much?", correlation_id="q")
    held = await buyer.send(seller.handle, "100", type="refund", correlation_id="q")
    await (await mesh.account("shop")).deny(held.id)
    assert [(m.type, m.correlation_id) for m in await drain(seller)] == [("message.denied", "q")]


async def test_a_held_answer_does_not_keep_ask_past_its_timeout(stage, mesh):
    async def ask():
        with refused("request_expired"):
            await seller.ask(buyer.handle, "How much?", timeout=4)

    buyer, seller = await pair(mesh, confirm=["refund"])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask)
        [question] = await buyer.read(wait=5)
        await question.reply("100", type="refund")
        await stage.advance(5)
        still_asking = bool(nursery.child_tasks)
        nursery.cancel_scope.cancel()
    assert not still_asking


async def test_an_agent_cannot_look_up_what_its_owner_has_not_approved(mesh):
    buyer, seller = await pair(mesh, confirm=["refund"])
    owner = await mesh.account("shop")
    held, denied, approved = [
        await buyer.send(seller.handle, f"Refund {number}", type="refund", data=number) for number in range(3)
    ]
    await owner.deny(denied.id)
    await owner.approve(approved.id)
    for found in (
        await seller.history(held.channel),
        [await seller.message(receipt.id) for receipt in (held, denied, approved)],
        [letter.message for letter in await seller.transcript(channel=held.channel)],
    ):
        assert [(each.text, each.data) for each in found] == [(None, None), (None, None), ("Refund 2", 2)]
        assert [each.status for each in found[:2]] == ["held", "denied"]
    assert [line.get("text") async for line in seller.export()] == [None, None, None, "Refund 2"]
    for viewer in (buyer, owner):
        assert [each.data for each in await viewer.history(held.channel)] == [0, 1, 2]
