import attrs

from ..support import refused
from .scenes import at_once, colleagues, drain, strangers, texts


async def test_a_repeat_returns_the_first_receipt(mesh):
    writer, reviewer = await colleagues(mesh)
    first = await writer.send("acme/reviewer", "hello", client_id="1")
    await drain(reviewer)
    await reviewer.send("acme/writer", "unread")
    assert not first.duplicate
    assert await writer.send("acme/reviewer", "hello", client_id="1") == attrs.evolve(first, duplicate=True)
    assert await reviewer.read() == []


async def test_ten_retries_at_once_after_a_restart_make_one_message(stage):
    async with stage.open() as mesh:
        writer, _ = await colleagues(mesh)
        first = await writer.send("acme/reviewer", "hello", client_id="1")
    async with stage.open() as mesh:
        writer, reviewer = await colleagues(mesh)
        receipts = await at_once(*[lambda: writer.send("acme/reviewer", "hello", client_id="1")] * 10)
        assert {(receipt.id, receipt.duplicate) for receipt in receipts} == {(first.id, True)}
        assert texts(await reviewer.read()) == ["hello"]
        assert len(await writer.conversations()) == 1


async def test_of_racing_first_sends_exactly_one_is_the_original(mesh):
    twins = [await mesh.agent("acme/writer") for _ in range(4)]
    reviewer = await mesh.agent("acme/reviewer")
    receipts = await at_once(
        *[lambda twin=twin: twin.send("acme/reviewer", "hello", client_id="1") for twin in twins]
    )
    assert sorted(receipt.duplicate for receipt in receipts) == [False, True, True, True]
    assert texts(await reviewer.read()) == ["hello"]


async def test_a_repeat_passes_a_full_mailbox_a_spent_rate_and_a_block(stage):
    async with stage.open(participant_per_minute=1) as mesh:
        visitor, _ = await strangers(mesh, capacity=1)
        await visitor.send("acme/desk", "hello", client_id="1")
        assert (await visitor.send("acme/desk", "hello", client_id="1")).duplicate
        await mesh.agent("acme/desk", blocked=["globex"])
        assert (await visitor.send("acme/desk", "hello", client_id="1")).duplicate


async def test_the_same_id_with_other_content_or_another_recipient_is_refused(mesh):
    writer, reviewer = await colleagues(mesh)
    original = {"to": "acme/reviewer", "text": "hello", "data": 1, "client_id": "1"}
    first = await writer.send(**original)
    for change in (
        {"text": "Hello"},
        {"data": True},
        {"data": None},
        {"to": "acme"},
        {"type": "greeting"},
        {"reply_to": first.id},
    ):
        with refused("client_id_reused"):
            await writer.send(**original | change)
    assert texts(await reviewer.read()) == ["hello"]


async def test_a_repeat_may_spell_the_recipient_and_order_its_keys_differently(mesh):
    writer, _ = await colleagues(mesh, name="sage")
    first = await writer.send("acme/reviewer", data={"a": 1, "b": 2}, client_id="1")
    for address in ({"to": "@Acme/Reviewer"}, {"to": "sage"}, {"channel": first.channel}):
        assert (await writer.send(data={"b": 2, "a": 1}, client_id="1", **address)).duplicate


async def test_each_sender_has_its_own_ids(mesh):
    writer, reviewer = await colleagues(mesh)
    await writer.send("acme/reviewer", "hello", client_id="1")
    assert not (await reviewer.send("acme/writer", "hello", client_id="1")).duplicate


async def test_with_no_id_the_same_words_are_a_new_message(mesh):
    writer, reviewer = await colleagues(mesh)
    for _ in range(2):
        await writer.send("acme/reviewer", "hello")
    assert texts(await reviewer.read()) == ["hello", "hello"]


async def test_a_refused_send_leaves_its_id_free(mesh):
    writer, _ = await colleagues(mesh, queue=False)
    with refused("nobody_listening"):
        await writer.send("acme/reviewer", "hello", client_id="1")
    assert not (await writer.send("acme", "something else", client_id="1")).duplicate
