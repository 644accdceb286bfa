from itertools import pairwise

import trio

from meshcore import Reject

from ..support import refused, serving
from .scenes import colleagues, drain, dying, notices, texts


async def test_a_nacked_message_returns_after_a_pause_and_keeps_its_place(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "first")
    [message] = await reviewer.read()
    await message.nack("not now")
    await writer.send("acme/reviewer", "second")
    assert (await reviewer.read(), await writer.status(sent.id)) == ([], "waiting")
    await stage.advance(2)
    assert [(each.text, each.attempt) for each in await reviewer.read()] == [("first", 2), ("second", 1)]


async def test_a_repeated_nack_is_one_failure(stage):
    async with stage.open(max_failures=2) as mesh:
        writer, reviewer = await colleagues(mesh)
        sent = await writer.send("acme/reviewer", "hello")
        [message] = await reviewer.read()
        await message.nack()
        await message.nack()
        assert await writer.status(sent.id) == "waiting"


async def test_ten_failures_in_about_ten_minutes_make_a_dead_letter(stage, mesh):
    started = []

    async def fail(message):
        started.append(stage.now())
        raise RuntimeError("broken")

    writer, reviewer = await colleagues(mesh)
    async with serving(reviewer, fail):
        sent = await writer.send("acme/reviewer", "hello")
        for seconds in (2, 3, 5, *[20] * 35):
            await stage.advance(seconds, step=20)
    pauses = [later - earlier for earlier, later in pairwise(started)]
    assert (len(started), await writer.status(sent.id)) == (10, "dead")
    assert pauses == sorted(pauses)
    assert 540 <= sum(pauses) <= 720


async def test_a_dead_letter_is_listed_and_told_and_can_be_retried_while_later_mail_flows(stage):
    broken = {"poison"}

    async def review(message):
        if message.text in broken:
            raise RuntimeError("the secret reason")
        return f"did {message.text}"

    async with stage.open(max_failures=2) as mesh:
        writer, reviewer = await colleagues(mesh)
        async with serving(reviewer, review):
            sent = await writer.send("acme/reviewer", "poison")
            await writer.send("acme/reviewer", "later")
            await stage.advance(5)
            assert texts(await drain(writer)) == ["did later"]
            [letter] = await reviewer.dead_letters()
            assert (letter.id, letter.error, len(letter.attempts)) == (
                sent.id,
                "RuntimeError: the secret reason",
                2,
            )
            [notice] = await notices(writer)
            assert (notice.type, notice.data["message_id"]) == ("message.dead", sent.id)
            assert "secret reason" not in repr(notice)

            broken.clear()
            await reviewer.retry(sent.id)
            await stage.settle()
        assert texts(await writer.read()) == ["did poison"]
        assert (await reviewer.dead_letters(), await writer.status(sent.id)) == ([], "acknowledged")


async def test_reject_makes_a_dead_letter_at_once_which_takes_no_room(stage, mesh):
    async def reject(message):
        raise Reject("not a diff")

    writer, reviewer = await colleagues(mesh, capacity=1)
    async with serving(reviewer, reject):
        sent = await writer.send("acme/reviewer", "hello")
        await stage.settle()
    assert [(letter.id, letter.error) for letter in await reviewer.dead_letters()] == [
        (sent.id, "Reject: not a diff")
    ]
    await writer.send("acme/reviewer", "next")


async def test_failures_and_dead_letters_outlast_a_restart(stage):
    for expected in ("waiting", "dead"):
        async with stage.open(max_failures=2) as mesh:
            writer, reviewer = await colleagues(mesh)
            sent = await writer.send("acme/reviewer", "hello", client_id="1")
            await stage.advance(5)
            [message] = await reviewer.read()
            await message.nack()
            assert await writer.status(sent.id) == expected
    async with stage.open() as mesh:
        assert [letter.id for letter in await (await mesh.agent("acme/reviewer")).dead_letters()] == [sent.id]


async def test_dead_letters_are_the_recipients_and_its_owners_to_manage(mesh):
    writer, reviewer = await colleagues(mesh)
    owner, stranger = await mesh.account("acme"), await mesh.account("globex")
    sent = await writer.send("acme/reviewer", "hello")
    await (await reviewer.read())[0].nack(reject=True)
    for other in (writer, stranger):
        assert await other.dead_letters() == []
        with refused("message_not_found"):
            await other.retry(sent.id)
    assert [(letter.id, letter.recipient) for letter in await owner.dead_letters()] == [
        (sent.id, "acme/reviewer")
    ]
    await owner.discard(sent.id)
    assert (await reviewer.dead_letters(), await reviewer.read()) == ([], [])
    assert texts(await writer.history(sent.channel)) == ["hello"]


async def test_an_acknowledged_message_cannot_be_retried(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    await drain(reviewer)
    with refused("message_not_found"):
        await reviewer.retry(sent.id)


async def test_a_secret_in_a_handlers_error_is_not_recorded(mesh):
    writer, reviewer = await colleagues(mesh)
    token = await mesh.token("acme/reviewer")
    await writer.send("acme/reviewer", "hello")
    await (await reviewer.read())[0].nack(f"401 for {token}", reject=True)
    assert [letter.error for letter in await reviewer.dead_letters()] == ["401 for [redacted]"]


async def test_a_secret_in_a_handlers_error_is_not_logged(stage, mesh, caplog):
    async def fail(message):
        raise RuntimeError(f"401 for {token}")

    writer, reviewer = await colleagues(mesh)
    token = await mesh.token("acme/reviewer")
    async with serving(reviewer, fail):
        await writer.send("acme/reviewer", "hello")
        await stage.settle()
    assert "401 for" in caplog.text
    assert token not in caplog.text


async def test_after_a_death_messages_run_alone_and_only_the_killer_is_blamed(stage):
    runs = []

    async def work(message):
        runs[-1].append(message.text)
        if message.text == "killer" or len(runs) == 1:
            await trio.sleep_forever()

    async with stage.open(max_failures=1, lease_seconds=5) as mesh:
        reviewer = await mesh.agent("acme/reviewer")
        for name in ("innocent", "killer", "bystander"):
            await (await mesh.agent(f"acme/{name}")).send("acme/reviewer", name)
        for _ in range(3):
            runs.append([])
            async with dying(stage, reviewer, work):
                pass
            await stage.advance(5)
        assert sorted(runs[0]) == ["bystander", "innocent", "killer"]
        assert runs[1][-1] == "killer"
        assert sorted(runs[1] + runs[2]) == ["bystander", "innocent", "killer"]
        assert [letter.message.text for letter in await reviewer.dead_letters()] == ["killer"]
        assert (await reviewer.whoami()).backlog == 0


async def test_mail_behind_a_killer_goes_on_as_soon_as_that_is_dead(stage):
    handled = []

    async def work(message):
        if message.text == "killer":
            await trio.sleep_forever()
        handled.append(message.text)

    async with stage.open(max_failures=1, lease_seconds=5, retry_seconds=600) as mesh:
        writer, reviewer = await colleagues(mesh)
        for text in ("quick", "killer", "fetched ahead"):
            await writer.send("acme/reviewer", text)
        for _ in range(3):
            async with dying(stage, reviewer, work):
                pass
            await stage.advance(5)
        assert [letter.message.text for letter in await reviewer.dead_letters()] == ["killer"]
        assert handled == ["quick", "fetched ahead"]
