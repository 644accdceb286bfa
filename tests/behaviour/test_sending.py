import pytest

from meshcore import Refusal

from ..support import refused, serving
from .scenes import at_once, colleagues, drain, meanwhile, strangers, texts


async def ignore(message):
    pass


async def fill(sender, handle):
    """How many messages get in before the mailbox is full."""
    for count in range(20):
        try:
            await sender.send(handle, "filler")
        except Refusal as refusal:
            assert (refusal.code, refusal.retry_after > 0) == ("agent_busy", True)
            return count
    pytest.fail("the mailbox never filled")


async def test_the_receipt_says_whether_a_reader_is_attached(stage, mesh):
    async def delivery():
        await stage.settle()
        delivery = (await writer.send("acme/reviewer", "hello")).delivery
        return delivery.connected, delivery.waiting

    writer, reviewer = await colleagues(mesh)
    assert await delivery() == (0, 1)
    async with serving(reviewer, ignore):
        assert await delivery() == (1, 0)
    assert await delivery() == (0, 1)


async def test_crossed_counts_what_the_sender_has_not_read(mesh):
    writer, reviewer = await colleagues(mesh)
    assert (await writer.send("acme/reviewer", "Delete the branch")).crossed == 0
    [first] = await reviewer.read()
    await writer.send("acme/reviewer", "No, wait")
    await (await mesh.agent("acme/other")).send("acme/reviewer", "Another conversation")
    assert (await first.reply("Deleting it")).crossed == 1
    await reviewer.read()
    assert (await reviewer.send("acme/writer", "Stopped")).crossed == 0


async def test_with_no_queue_mail_is_taken_only_while_a_serve_loop_runs(stage, mesh):
    writer, reviewer = await colleagues(mesh, queue=False)
    with refused("nobody_listening"):
        await writer.send("acme/reviewer", "early")
    async with serving(reviewer, ignore):
        await stage.settle()
        assert (await writer.send("acme/reviewer", "in time")).seq == 1
    await stage.settle()
    with refused("nobody_listening"):
        await writer.send("acme/reviewer", "late")


async def test_a_waiting_read_counts_as_listening(stage, mesh):
    writer, reviewer = await colleagues(mesh, queue=False)
    async with meanwhile(stage, lambda: reviewer.read(wait=30)) as results:
        assert (await writer.send("acme/reviewer", "hello")).delivery.connected == 1
        await stage.settle()
        assert [texts(batch) for batch in results] == [["hello"]]


async def test_only_acknowledging_makes_room(mesh):
    writer, reviewer = await colleagues(mesh, capacity=3)
    assert await fill(writer, "acme/reviewer") == 3
    messages = await reviewer.read()
    assert await fill(writer, "acme/reviewer") == 0
    await messages[0].ack()
    assert await fill(writer, "acme/reviewer") == 1


async def test_a_full_mailbox_is_still_full_after_a_restart(stage):
    for room in (2, 0):
        async with stage.open() as mesh:
            writer, _ = await colleagues(mesh, capacity=2)
            assert await fill(writer, "acme/reviewer") == room


async def test_an_owner_has_a_capacity_too(mesh):
    await mesh.account("acme", capacity=2)
    assert await fill(await mesh.agent("acme/writer"), "acme") == 2


@pytest.mark.parametrize(
    ("capacity", "shares"), [(8, [4, 0, 2, 0, 2]), (5, [3, 0, 1, 0, 1]), (1, [1, 0, 0, 0, 0])]
)
async def test_strangers_cannot_fill_a_mailbox(mesh, capacity, shares):
    await mesh.agent("acme/desk", visibility="public", capacity=capacity)
    senders = ["globex/a", "globex/b", "initech/a", "hooli/a", "acme/own"]
    assert [await fill(await mesh.agent(handle), "acme/desk") for handle in senders] == shares


async def test_racing_senders_cannot_overfill_a_mailbox(stage, mesh):
    reviewer = await mesh.agent("acme/reviewer", capacity=2)
    senders = [await mesh.agent(f"acme/writer{number}") for number in range(5)]
    sends = [lambda each=each: each.send("acme/reviewer", "hello") for each in senders]
    async with meanwhile(stage, *sends) as results:
        assert [result.code for result in results if isinstance(result, Refusal)] == ["agent_busy"] * 3
    assert len(await reviewer.read()) == 2


async def test_an_answer_gets_into_a_full_mailbox(mesh):
    writer, reviewer = await colleagues(mesh, capacity=1)
    await fill(writer, "acme/reviewer")
    await reviewer.send("acme/writer", "Which branch?", correlation_id="q")
    [question] = await writer.read()
    await question.reply("fix-login")
    assert texts(await reviewer.read()) == ["filler", "fix-login"]


async def test_a_participant_sends_sixty_in_a_clock_minute(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    await stage.advance(45, step=45)
    await at_once(*[lambda: writer.send("acme/reviewer", "hello")] * 60)
    with refused("rate_limited") as caught:
        await writer.send("acme", "one more")
    assert caught.value.retry_after == pytest.approx(15)
    await reviewer.send("acme", "Others are not affected")
    await stage.advance(15)
    await writer.send("acme", "one more")


async def test_an_account_has_a_rate_of_its_own(stage):
    async with stage.open(account_per_minute=2) as mesh:
        writer, reviewer = await colleagues(mesh)
        await writer.send("acme", "one")
        await reviewer.send("acme", "two")
        with refused("rate_limited"):
            await (await mesh.account("acme")).send("acme/writer", "three")
        await (await mesh.agent("globex/visitor")).send("acme", "Others are not affected")


async def test_a_restart_does_not_reset_the_count(stage):
    async with stage.open(participant_per_minute=1) as mesh:
        await (await mesh.agent("acme/writer")).send("acme", "one")
    async with stage.open(participant_per_minute=1) as mesh:
        with refused("rate_limited"):
            await (await mesh.agent("acme/writer")).send("acme", "two")


async def test_refusals_and_repeats_use_no_allowance(stage):
    async with stage.open(participant_per_minute=2, account_per_minute=2) as mesh:
        writer, _ = await colleagues(mesh, capacity=1)
        for _ in range(2):
            await writer.send("acme/reviewer", "one", client_id="1")
        for to, code in (("acme/reviewer", "agent_busy"), ("acme/nobody", "participant_not_found")):
            with refused(code):
                await writer.send(to, "refused")
        await writer.send("acme", "two")
        with refused("rate_limited"):
            await writer.send("acme", "three")


async def test_the_operator_can_set_one_agents_rate(stage):
    async with stage.open(participant_per_minute=1) as mesh:
        writer, reviewer = await colleagues(mesh)
        await mesh.set_rate("acme/writer", 2)
        for agent in (writer, writer, reviewer):
            await agent.send("acme", "hello")
        for agent in (writer, reviewer):
            with refused("rate_limited"):
                await agent.send("acme", "hello")
        await mesh.set_rate("acme/writer", 0)
        await writer.send("acme", "lifted")


async def test_the_operator_can_set_one_accounts_rate(mesh):
    writer, reviewer = await colleagues(mesh)
    await mesh.set_rate("acme", 1)
    await writer.send("acme", "one")
    with refused("rate_limited"):
        await reviewer.send("acme", "two")
    await mesh.set_rate("acme", None)
    await reviewer.send("acme", "two")


async def test_checks_run_in_a_fixed_order(stage):
    """The send starts with every fault, and loses them one at a time."""
    async with stage.open(participant_per_minute=1) as mesh:
        visitor, desk = await strangers(mesh, capacity=1)
        await visitor.send("acme/desk", "uses the rate and the room", client_id="used")
        await mesh.agent("acme/desk", blocked=["globex"], one_way="No.", accepts=["task"], queue=False)
        token = await mesh.token("globex/visitor")
        fields = {"text": "x" * 16_385, "data": token, "client_id": "used", "reply_to": "nothing"}
        for code, change, setting in [
            ("too_large", {"text": "hello"}, {}),
            ("credential_in_text", {"data": None}, {}),
            ("client_id_reused", {"client_id": "new"}, {}),
            ("participant_not_found", {}, {"blocked": []}),
            ("one_way", {}, {"one_way": None}),
            ("message_not_found", {"reply_to": None}, {}),
            ("unsupported_type", {"type": "task"}, {}),
            ("nobody_listening", {}, {"queue": True}),
            ("agent_busy", {}, {"capacity": 10}),
            ("rate_limited", {}, {}),
        ]:
            with refused(code):
                await visitor.send("acme/desk", **fields)
            fields |= change
            await mesh.configure("acme/desk", **setting)
        assert len(await drain(desk)) == 1
