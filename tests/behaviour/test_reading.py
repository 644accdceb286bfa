from ..support import refused
from .scenes import answer_to, at_once, colleagues, drain, meanwhile, texts


def attempts(messages):
    return [(message.text, message.attempt) for message in messages]


async def test_a_conversation_arrives_in_order_and_limit_bounds_a_read(mesh):
    writer, reviewer = await colleagues(mesh)
    for text in "abc":
        await writer.send("acme/reviewer", text)
    first = await reviewer.read(limit=2)
    await reviewer.ack(*(message.id for message in first))
    assert (texts(first), texts(await reviewer.read(limit=2))) == (["a", "b"], ["c"])


async def test_mail_waits_however_long(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    await writer.send("acme/reviewer", "hello")
    await stage.advance(400 * 86_400, step=400 * 86_400)
    assert attempts(await reviewer.read()) == [("hello", 1)]


async def test_a_waiting_read_returns_as_soon_as_mail_comes(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    async with meanwhile(stage, lambda: reviewer.read(wait=30)) as results:
        assert results == []
        await writer.send("acme/reviewer", "hello")
        await stage.settle()
        assert [texts(batch) for batch in results] == [["hello"]]


async def test_a_waiting_read_ends_empty_when_its_time_is_up(stage, mesh):
    _, reviewer = await colleagues(mesh)
    async with meanwhile(stage, lambda: reviewer.read(wait=10)) as results:
        await stage.advance(9)
        assert results == []
        await stage.advance(1)
        assert results == [[]]


async def test_conversations_take_turns(mesh):
    chatty, reviewer = await colleagues(mesh)
    for _ in range(6):
        await chatty.send("acme/reviewer", "chatter")
    await (await mesh.agent("acme/quiet")).send("acme/reviewer", "a word")
    seen = []
    for _ in range(2):
        [message] = await reviewer.read(limit=1)
        await message.ack()
        seen.append(message.text)
    assert sorted(seen) == ["a word", "chatter"]


async def test_a_message_is_with_one_reader_at_a_time(mesh):
    writer, reviewer = await colleagues(mesh)
    twin = await mesh.agent("acme/reviewer")
    await writer.send("acme/reviewer", "hello")
    batches = await at_once(lambda: reviewer.read(reader="one"), lambda: twin.read(reader="two"))
    assert sorted(map(texts, batches)) == [[], ["hello"]]


async def test_a_second_reader_cannot_overtake_but_gets_other_conversations(mesh):
    writer, reviewer = await colleagues(mesh)
    await writer.send("acme/reviewer", "first")
    [first] = await reviewer.read(reader="one")
    await writer.send("acme/reviewer", "second")
    await (await mesh.agent("acme/other")).send("acme/reviewer", "elsewhere")
    assert texts(await reviewer.read(reader="two")) == ["elsewhere"]
    await first.ack()
    assert texts(await reviewer.read(reader="three")) == ["second"]


async def test_a_newer_read_ends_an_older_one_under_the_same_name(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    twin = await mesh.agent("acme/reviewer")
    async with (
        meanwhile(stage, lambda: reviewer.read(wait=30)) as older,
        meanwhile(stage, lambda: twin.read(wait=30)) as newer,
    ):
        assert (older, newer) == ([[]], [])
        await writer.send("acme/reviewer", "hello")
        await stage.settle()
        assert [texts(batch) for batch in newer] == [["hello"]]


async def test_what_was_not_acknowledged_comes_again_and_is_never_a_failure(stage):
    async with stage.open(max_failures=1) as mesh:
        writer, reviewer = await colleagues(mesh)
        await writer.send("acme/reviewer", "hello")
        for attempt in (1, 2, 3):
            assert attempts(await reviewer.read()) == [("hello", attempt)]
        await stage.advance(60, step=60)
        assert attempts(await reviewer.read(reader="other")) == [("hello", 4)]


async def test_a_consumer_that_restarts_gets_the_same_message_again(stage):
    async with stage.open() as mesh:
        writer, reviewer = await colleagues(mesh)
        sent = await writer.send("acme/reviewer", "hello")
        await reviewer.read()
    async with stage.open() as mesh:
        [message] = await (await mesh.agent("acme/reviewer")).read()
        assert (message.id, message.attempt) == (sent.id, 2)


async def test_another_reader_gets_a_message_when_its_lease_runs_out(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    await writer.send("acme/reviewer", "hello")
    await reviewer.read(reader="slow")
    await stage.advance(55)
    async with meanwhile(stage, lambda: reviewer.read(reader="other", wait=30)) as results:
        await stage.advance(4)
        assert results == []
        await stage.advance(1)
        assert [attempts(batch) for batch in results] == [[("hello", 2)]]


async def test_renewing_keeps_a_message_for_another_lease(stage):
    async with stage.open(lease_seconds=10) as mesh:
        writer, reviewer = await colleagues(mesh)
        await writer.send("acme/reviewer", "hello")
        [message] = await reviewer.read(reader="slow")
        await stage.advance(9)
        await message.renew()
        await stage.advance(9)
        assert await reviewer.read(reader="other") == []
        await stage.advance(1)
        assert texts(await reviewer.read(reader="other")) == ["hello"]


async def test_once_another_reader_holds_a_message_the_old_one_has_lost_it(stage):
    async with stage.open(lease_seconds=5) as mesh:
        writer, reviewer = await colleagues(mesh)
        sent = await writer.send("acme/reviewer", "hello")
        [stale] = await reviewer.read(reader="slow")
        await stage.advance(5)
        [fresh] = await reviewer.read(reader="other")
        for call in (stale.ack, stale.nack, stale.renew):
            with refused("lease_lost"):
                await call()
        await fresh.ack()
        assert await writer.status(sent.id) == "acknowledged"


async def test_a_late_ack_counts_if_nobody_else_took_the_message(stage):
    async with stage.open(lease_seconds=5) as mesh:
        writer, reviewer = await colleagues(mesh)
        await writer.send("acme/reviewer", "hello")
        [message] = await reviewer.read()
        await stage.advance(10)
        await message.ack()
        assert await reviewer.read(reader="other") == []


async def test_an_ack_is_for_good_and_may_be_repeated(stage):
    async with stage.open() as mesh:
        writer, reviewer = await colleagues(mesh)
        await writer.send("acme/reviewer", "hello")
        [message] = await drain(reviewer)
        await message.ack()
        await message.nack()
    async with stage.open() as mesh:
        reviewer = await mesh.agent("acme/reviewer")
        await reviewer.ack(message.id)
        await stage.advance(120, step=120)
        assert await reviewer.read() == []


async def test_only_the_recipient_can_acknowledge_and_only_what_it_has_read(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    with refused("message_not_found"):
        await reviewer.ack(sent.id)
    await reviewer.read()
    assert await answer_to(writer.ack(sent.id)) == await answer_to(writer.ack("no-such-message"))
    assert attempts(await reviewer.read()) == [("hello", 2)]


async def test_a_cancelled_read_takes_nothing(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    async with meanwhile(stage, lambda: reviewer.read(wait=30, reader="gone")):
        pass
    assert (await writer.send("acme/reviewer", "hello")).delivery.waiting == 1
    assert attempts(await reviewer.read()) == [("hello", 1)]


async def test_status_follows_a_message(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    assert (await reviewer.whoami()).backlog == 1
    assert [each.unread for each in await reviewer.conversations()] == [1]
    assert await writer.status(sent.id) == "waiting"
    [message] = await reviewer.read()
    assert await writer.status(sent.id) == "delivered"
    await message.ack()
    assert await writer.status(sent.id) == "acknowledged"


async def test_status_tells_held_denied_and_expired(stage, mesh):
    writer, _ = await colleagues(mesh, confirm=["deploy"])
    held = await writer.send("acme/reviewer", "Ship it", type="deploy")
    hurried = await writer.send("acme/reviewer", "Now", deadline="2030-03-17T17:47:05Z")
    assert await writer.status(held.id) == "held"
    await (await mesh.account("acme")).deny(held.id)
    await stage.advance(5)
    assert (await writer.status(held.id), await writer.status(hurried.id)) == ("denied", "expired")


async def test_an_outsider_learns_nothing_from_status(mesh):
    writer, _ = await colleagues(mesh)
    outsider = await mesh.agent("acme/outsider")
    sent = await writer.send("acme/reviewer", "hello")
    answer = await answer_to(outsider.status(sent.id))
    assert answer[0] == "message_not_found"
    assert answer == await answer_to(outsider.status("no-such-message"))


async def test_a_lease_ends_with_its_holders_connection(stage):
    for attempt, reader in enumerate(("gone", "successor"), 1):
        async with stage.open() as mesh:
            writer, reviewer = await colleagues(mesh)
            await writer.send("acme/reviewer", "hello", client_id="1")
            await stage.advance(15)  # A restarted server gives its clients a moment to come back.
            assert attempts(await reviewer.read(reader=reader)) == [("hello", attempt)]


async def test_a_pasted_id_may_have_blanks_around_it(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    await reviewer.read()
    await reviewer.send(channel=f" {sent.channel}\n", text="hi", reply_to=f" {sent.id}\n")
    await reviewer.ack(f" {sent.id}\n")
    assert await writer.status(f" {sent.id}\n") == "acknowledged"
