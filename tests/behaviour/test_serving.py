import pytest
import trio

from meshcore import Reply

from ..support import refused, serving
from .scenes import colleagues, drain, dying, meanwhile, notices, texts


class Recorder:
    """A handler that notes what it is given, and works on texts in `stuck_on` until `go` is set."""

    def __init__(self, *stuck_on):
        self.stuck_on = stuck_on
        self.seen = []
        self.go = trio.Event()

    async def __call__(self, message):
        self.seen.append((message.text, message.attempt))
        if message.text in self.stuck_on:
            await self.go.wait()

    @property
    def texts(self):
        return [text for text, _ in self.seen]


async def test_a_message_is_acknowledged_once_its_handler_returns(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    handler = Recorder("hello")
    async with serving(reviewer, handler):
        sent = await writer.send("acme/reviewer", "hello")
        await stage.settle()
        assert await writer.status(sent.id) == "delivered"
        handler.go.set()
        await stage.settle()
        assert await writer.status(sent.id) == "acknowledged"
    assert await writer.read() == []


async def test_a_handler_answers_by_returning_a_reply_or_text(stage, mesh):
    async def review(message):
        return Reply("Looks good", data={"approved": True}) if message.seq == 1 else "Also good"

    writer, reviewer = await colleagues(mesh)
    sent = [await writer.send("acme/reviewer", text) for text in "ab"]
    async with serving(reviewer, review):
        await stage.settle()
    assert [(reply.text, reply.data, reply.reply_to) for reply in await writer.read()] == [
        ("Looks good", {"approved": True}, sent[0].id),
        ("Also good", None, sent[1].id),
    ]


async def test_a_backlog_is_served_once_and_in_order(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    written, handler = [str(number) for number in range(12)], Recorder()
    for text in written:
        await writer.send("acme/reviewer", text)
    async with serving(reviewer, handler):
        await stage.settle()
    assert handler.seen == [(text, 1) for text in written]


async def test_a_stuck_conversation_holds_up_only_itself(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    other, handler = await mesh.agent("acme/other"), Recorder("stuck")
    async with serving(reviewer, handler):
        for sender, text in ((writer, "stuck"), (writer, "behind"), (other, "elsewhere")):
            await sender.send("acme/reviewer", text)
        await stage.settle()
        assert handler.texts == ["stuck", "elsewhere"]
        handler.go.set()
        await stage.settle()
        assert handler.texts == ["stuck", "elsewhere", "behind"]


async def test_a_busy_peer_does_not_starve_a_quiet_one(stage, mesh):
    chatty, reviewer = await colleagues(mesh)
    for _ in range(12):
        await chatty.send("acme/reviewer", "chatter")
    await (await mesh.agent("acme/quiet")).send("acme/reviewer", "a word")
    handler = Recorder()
    async with serving(reviewer, handler, concurrency=1):
        await stage.settle()
    assert "a word" in handler.texts[:2]


async def test_unordered_serving_works_on_one_conversation_up_to_its_concurrency(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    handler = Recorder(*"abcde")
    async with serving(reviewer, handler, ordered=False, concurrency=3):
        for text in "abcde":
            await writer.send("acme/reviewer", text)
        await stage.settle()
        assert sorted(handler.texts) == list("abc")
        handler.go.set()
        await stage.settle()
        assert sorted(handler.texts) == list("abcde")


async def test_two_serve_loops_share_the_work(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    twin, other = await mesh.agent("acme/reviewer"), await mesh.agent("acme/other")
    one, two = Recorder("a", "b"), Recorder("a", "b")
    async with serving(reviewer, one, concurrency=1), serving(twin, two, concurrency=1):
        await writer.send("acme/reviewer", "a")
        await other.send("acme/reviewer", "b")
        await stage.settle()
        assert sorted([one.texts, two.texts]) == [["a"], ["b"]]


async def test_a_handler_that_runs_for_ten_minutes_keeps_its_message(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    slow, idle = Recorder("long job"), Recorder()
    async with serving(reviewer, slow):
        sent = await writer.send("acme/reviewer", "long job")
        await stage.settle()
        async with serving(await mesh.agent("acme/reviewer"), idle):
            await stage.advance(600, step=10)
            slow.go.set()
            await stage.settle()
    assert (slow.seen, idle.seen) == ([("long job", 1)], [])
    assert await writer.status(sent.id) == "acknowledged"


async def test_a_killed_handlers_message_returns_within_one_lease(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    survivor = Recorder()
    async with dying(stage, reviewer, Recorder("job")):
        await writer.send("acme/reviewer", "job")
    async with serving(await mesh.agent("acme/reviewer"), survivor):
        await stage.advance(60, step=10)
    assert survivor.seen == [("job", 2)]


async def test_a_clean_stop_hands_the_message_on_at_once_and_is_no_failure(stage):
    async with stage.open(max_failures=1) as mesh:
        writer, reviewer = await colleagues(mesh)
        await writer.send("acme/reviewer", "job")
        handler = Recorder("job")
        for _ in range(3):
            async with serving(reviewer, handler):
                await stage.settle()
        assert handler.seen == [("job", 1), ("job", 2), ("job", 3)]


async def test_what_was_fetched_ahead_but_never_started_is_still_a_first_attempt(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    for text in "abcdefg":
        await writer.send("acme/reviewer", text)
    async with serving(reviewer, Recorder("e")):
        await stage.settle()
    await stage.settle()
    assert [(message.text, message.attempt) for message in await reviewer.read()] == [
        ("e", 2),
        ("f", 1),
        ("g", 1),
    ]


async def test_a_redelivery_repeats_no_reply_even_if_it_is_worded_differently(stage, mesh):
    async def review(message):
        await message.reply(f"Started, attempt {message.attempt}")
        if message.attempt == 1:
            raise RuntimeError("the model timed out")
        await message.reply("Halfway")
        return "Done"

    writer, reviewer = await colleagues(mesh)
    async with serving(reviewer, review):
        await writer.send("acme/reviewer", "job")
        await stage.advance(5)
    assert texts(await writer.read()) == ["Started, attempt 1", "Halfway", "Done"]


async def test_a_reply_to_a_message_that_is_read_again_is_not_repeated(mesh):
    writer, reviewer = await colleagues(mesh)
    await writer.send("acme/reviewer", "job")
    for wording in ("Done", "Finished"):
        [message] = await reviewer.read()
        receipt = await message.reply(wording)
    assert receipt.duplicate
    assert texts(await writer.read()) == ["Done"]


async def test_a_redelivery_repeats_no_other_send_but_a_new_message_does(stage, mesh):
    async def review(message):
        for text in ("tick", "tick", f"attempt {message.attempt}"):
            await reviewer.send("acme", text)
        if (message.text, message.attempt) == ("flaky", 1):
            raise RuntimeError("the model timed out")

    writer, reviewer = await colleagues(mesh)
    async with serving(reviewer, review):
        await writer.send("acme/reviewer", "flaky")
        await writer.send("acme/reviewer", "sound")
        await stage.advance(5)
    assert texts(await (await mesh.account("acme")).read()) == [
        *("tick", "tick", "attempt 1", "attempt 2"),
        *("tick", "tick", "attempt 1"),
    ]


async def test_a_repeated_ask_returns_the_stored_answer(stage, mesh):
    asked = []

    async def advise(message):
        asked.append(message.text)
        return f"advice {len(asked)}"

    async def review(message):
        answer = await reviewer.ask("acme/oracle", "Well?")
        if message.attempt == 1:
            raise RuntimeError("the model timed out")
        return answer.text

    writer, reviewer = await colleagues(mesh)
    async with serving(await mesh.agent("acme/oracle"), advise), serving(reviewer, review):
        await writer.send("acme/reviewer", "job")
        await stage.advance(5)
    assert (asked, texts(await writer.read())) == (["Well?"], ["advice 1"])


async def test_a_handlers_sends_wait_out_the_rate(stage):
    async def review(message):
        await reviewer.send("acme/writer", "sent")
        await message.reply("replied")
        return f"returned on attempt {message.attempt}"

    async with stage.open(participant_per_minute=1) as mesh:
        writer, reviewer = await colleagues(mesh)
        async with serving(reviewer, review):
            await writer.send("acme/reviewer", "job")
            await stage.advance(120, step=10)
        assert texts(await writer.read()) == ["sent", "replied", "returned on attempt 1"]


async def test_the_ack_waits_with_a_returned_reply(stage):
    async def review(message):
        return "Done"

    async with stage.open(participant_per_minute=1) as mesh:
        writer, reviewer = await colleagues(mesh)
        await reviewer.send("acme", "uses the rate")
        async with serving(reviewer, review):
            sent = await writer.send("acme/reviewer", "job")
            await stage.advance(50, step=10)
            assert (await writer.read(), await writer.status(sent.id)) == ([], "delivered")
            await stage.advance(10)
        assert (texts(await writer.read()), await writer.status(sent.id)) == (["Done"], "acknowledged")


async def test_a_handlers_sends_wait_for_room(stage, mesh):
    async def review(message):
        await message.reply("replied")
        await reviewer.send("acme/writer", f"sent on attempt {message.attempt}")

    writer, reviewer = await mesh.agent("acme/writer", capacity=1), await mesh.agent("acme/reviewer")
    await reviewer.send("acme/writer", "filler")
    async with serving(reviewer, review):
        await writer.send("acme/reviewer", "job")
        for expected in ("filler", "replied", "sent on attempt 1"):
            await stage.advance(5)
            assert texts(await drain(writer)) == [expected]


async def test_an_asks_timeout_starts_when_it_is_accepted(stage, mesh):
    async def review(message):
        return (await reviewer.ask("acme/oracle", "Well?", timeout=10)).text

    writer, reviewer = await colleagues(mesh)
    oracle = await mesh.agent("acme/oracle", capacity=1)
    await writer.send("acme/oracle", "filler")
    async with serving(reviewer, review):
        await writer.send("acme/reviewer", "job")
        await stage.advance(15)
        await drain(oracle)
        await stage.advance(5)
        [question] = await oracle.read()
        await question.reply("advice")
        await stage.settle()
    assert texts(await writer.read()) == ["advice"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [("x" * 16_385, "too_large"), ({"not": "a Reply"}, "invalid_request")],
    ids=["big", "dict"],
)
async def test_a_faulty_reply_is_recorded_told_and_dead_lettered(stage, mesh, reply, reason):
    async def review(message):
        return reply

    writer, reviewer = await colleagues(mesh)
    async with serving(reviewer, review):
        sent = await writer.send("acme/reviewer", "job")
        await stage.settle()
    assert [(notice.type, notice.data["reason"]) for notice in await notices(writer)] == [
        ("reply.failed", reason)
    ]
    [letter] = await reviewer.dead_letters()
    assert (letter.id, [attempt.outcome for attempt in letter.attempts]) == (sent.id, [reason])


async def test_a_sound_reply_that_cannot_be_taken_is_recorded_and_told(stage, mesh):
    async def review(message):
        return "Done"

    writer, reviewer = await mesh.agent("acme/writer", queue=False), await mesh.agent("acme/reviewer")
    async with serving(reviewer, review):
        sent = await writer.send("acme/reviewer", "job")
        await stage.settle()
    [letter] = await reviewer.transcript(sent.thread_id)
    assert (letter.message.status, letter.attempts[-1].outcome) == ("acknowledged", "nobody_listening")
    assert [notice.type for notice in await notices(writer)] == ["reply.failed"]
    assert await reviewer.dead_letters() == []


async def test_a_sender_that_closed_the_thread_is_not_told_of_the_failed_reply(stage, mesh):
    async def review(message):
        await writer.close_thread(message.thread_id)
        return "Done"

    writer, reviewer = await colleagues(mesh)
    async with serving(reviewer, review):
        sent = await writer.send("acme/reviewer", "job")
        await stage.settle()
    assert await writer.status(sent.id) == "acknowledged"
    assert "reply.failed" not in [notice.type for notice in await notices(writer)]


async def test_a_handler_may_settle_its_message_itself(stage, mesh):
    attempts = []

    async def review(message):
        attempts.append(message.attempt)
        await (message.nack("not yet") if message.attempt == 1 else message.ack())
        return "Done"

    writer, reviewer = await colleagues(mesh)
    async with serving(reviewer, review):
        await writer.send("acme/reviewer", "job")
        await stage.advance(10)
    assert (attempts, texts(await writer.read())) == ([1, 2], ["Done"])


async def test_outside_a_handler_a_full_mailbox_is_a_refusal_even_while_one_runs(stage, mesh):
    writer, reviewer = await mesh.agent("acme/writer", capacity=1), await mesh.agent("acme/reviewer")
    async with meanwhile(stage, lambda: reviewer.serve(Recorder("job"))):
        await writer.send("acme/reviewer", "job")
        await stage.settle()
        await reviewer.send("acme/writer", "filler")
        with refused("agent_busy"):
            await reviewer.send("acme/writer", "more")


async def test_two_full_agents_that_answer_each_other_both_catch_up(stage, mesh):
    async def answer(message):
        return None if message.reply_to else "Done"

    writer, reviewer = (
        await mesh.agent("acme/writer", capacity=2),
        await mesh.agent("acme/reviewer", capacity=2),
    )
    for _ in range(2):
        sent = await writer.send("acme/reviewer", "job")
        await reviewer.send("acme/writer", "job")
    async with serving(writer, answer), serving(reviewer, answer):
        await stage.advance(20)
    assert texts(await writer.history(sent.channel)) == ["job"] * 4 + ["Done"] * 4


async def test_a_peer_that_takes_no_replies_cannot_occupy_every_worker(stage, mesh):
    async def review(message):
        return "Done"

    stuck, reviewer = await mesh.agent("acme/stuck", capacity=1), await mesh.agent("acme/reviewer")
    writer = await mesh.agent("acme/writer")
    async with serving(reviewer, review, ordered=False, concurrency=2):
        for _ in range(4):
            await stuck.send("acme/reviewer", "job")
        await stage.settle()
        await writer.send("acme/reviewer", "job")
        await stage.advance(10)
    assert texts(await writer.read()) == ["Done"]


async def test_an_error_that_cannot_be_printed_is_a_failure_like_any_other(stage, mesh):
    class Broken(Exception):
        def __str__(self):
            return self.missing

    async def review(message):
        raise Broken

    writer, reviewer = await colleagues(mesh)
    async with serving(reviewer, review):
        sent = await writer.send("acme/reviewer", "job")
        await stage.settle()
    [letter] = await reviewer.transcript(sent.thread_id)
    assert [attempt.outcome for attempt in letter.attempts] == ["failed"]
