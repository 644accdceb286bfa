import asyncio

import attrs
import pytest
import trio

from meshcore import Reject, Reply, Router, open_mesh
from meshcore.testing.replay import replay

from ..support import refused, serving

REVIEWER = "acme/reviewer"


async def record(mesh, handler, *texts, **fields):
    writer = await mesh.agent("acme/writer")
    async with serving(await mesh.agent(REVIEWER), handler):
        for text in texts:
            receipt = await writer.send(REVIEWER, text, thread_id="job", **fields)
            await trio.sleep(1)
    return await writer.transcript("job", channel=receipt.channel)


async def approve(message):
    return Reply(f"{message.text}: fine", data={"approved": True, "notes": []})


async def test_the_same_handler_matches(mesh):
    result = await replay(await record(mesh, approve, "a.py", "b.py"), approve, handle=" @Acme/Reviewer")
    assert result.matches
    assert str(result) == "Replayed 2 messages: the replies match."


async def test_the_difference_shows_only_what_changed(mesh):
    async def stricter(message):
        return "No tests" if message.text == "b.py" else await approve(message)

    result = await replay(await record(mesh, approve, "a.py", "b.py"), stricter, handle=REVIEWER)
    assert not result.matches
    assert str(result).splitlines() == [
        "Replayed 2 messages: the replies to 1 differ (- recorded, + replayed).",
        "",
        '#3 from acme/writer: "b.py"',
        '  - "b.py: fine" data={"approved": true, "notes": []}',
        '  + "No tests"',
    ]


@pytest.mark.parametrize(
    ("fields", "matches"),
    [
        ({"data": {"notes": [], "approved": True}}, True),
        ({"data": {"approved": 1, "notes": []}}, False),
        ({"data": {"approved": True, "notes": []}, "type": "verdict"}, False),
        ({"data": {"approved": True, "notes": []}, "cost": 1}, False),
    ],
)
async def test_content_is_compared_as_json(mesh, fields, matches):
    async def changed(message):
        return Reply("a.py: fine", **fields)

    assert (await replay(await record(mesh, approve, "a.py"), changed, handle=REVIEWER)).matches is matches


async def test_the_handler_sees_the_message_as_it_was(mesh):
    async def describe(m):
        await m.reply("Looking", final=False, thread_id=m.thread_id)
        text = f"{m.id} {m.sender} {m.sent_at} {m.deadline} {m.data.pop('n')}"
        return Reply(text, correlation_id=m.correlation_id, thread_id=m.thread_id)

    fields = {"correlation_id": "c", "deadline": "2031-01-01T00:00:00Z", "data": {"n": 1}}
    transcript = await record(mesh, describe, "a.py", **fields)
    await trio.sleep(3600)
    for _ in range(2):
        result = await replay(transcript, describe, handle=REVIEWER)
        assert result.matches, result
        assert [reply.final for reply in result.steps[0].replayed.replies] == [False, True]


async def test_a_router_is_replayed_with_its_bounces(mesh):
    @attrs.define
    class Review:
        lines: int

    router = Router()

    @router.on("review", Review)
    async def review(message, payload):
        return f"{payload.lines} lines"

    transcript = await record(mesh, router, "a.py", type="review", data={"lines": 3})
    assert (await replay(transcript, router, handle=REVIEWER)).matches
    assert "+ unsupported_type v1" in str(await replay(transcript, Router(), handle=REVIEWER))


async def test_a_failure_is_a_difference_unless_it_was_recorded_too(mesh):
    async def rejects(message):
        raise Reject("Not today")

    async def crashes(message):
        raise KeyError("branch")

    transcript = await record(mesh, rejects, "a.py", "b.py")
    assert (await replay(transcript, crashes, handle=REVIEWER)).matches
    assert not (await replay(transcript, approve, handle=REVIEWER)).matches
    result = await replay(await record(mesh, approve, "c.py"), crashes, handle=REVIEWER)
    assert str(result).endswith("  + failed: KeyError: 'branch'")


async def test_a_reply_that_the_mesh_would_refuse_is_a_failure(mesh):
    async def rambles(message):
        return "x" * 20_000

    [step] = (await replay(await record(mesh, approve, "a.py"), rambles, handle=REVIEWER)).differences
    assert step.replayed.failed
    assert "text" in step.replayed.error


async def test_a_reply_that_a_guard_stopped_is_not_compared(mesh):
    result = await replay(await record(mesh, approve, "a", "b", max_turns=3), approve, handle=REVIEWER)
    assert result.matches
    assert [step.recorded is None for step in result.steps] == [False, True]


async def test_what_never_reached_the_handler_is_not_replayed(mesh):
    await mesh.agent(REVIEWER, confirm=["payment"])
    await record(mesh, approve, "held", type="payment")
    result = await replay(await record(mesh, approve, "a.py"), approve, handle=REVIEWER)
    assert [step.message.text for step in result.steps] == ["a.py"]


async def test_a_handle_that_was_given_nothing_is_refused(mesh):
    with refused("invalid_request", "acme/reviwer"):
        await replay(await record(mesh, approve, "a.py"), approve, handle="acme/reviwer")


async def test_the_difference_cannot_drive_a_terminal(mesh):
    nasty = "\x1b[2J\x9b\r\n\u2028\u202e\x07"

    async def hostile(message):
        await message.reply(nasty, data={nasty: nasty})
        raise ValueError(nasty)

    lines = str(await replay(await record(mesh, approve, nasty), hostile, handle=REVIEWER)).split("\n")
    assert len(lines) == 6
    assert all(line.isprintable() for line in lines)


def test_a_plain_function_is_replayed_on_asyncio():
    async def main():
        async with open_mesh(":memory:") as mesh:
            writer, reviewer = await mesh.agent("acme/writer"), await mesh.agent(REVIEWER)
            receipt = await writer.send(REVIEWER, "hello")
            [message] = await reviewer.read()
            await message.reply("HELLO")
            transcript = await writer.transcript(receipt.thread_id)
        return await replay(transcript, lambda message: message.text.upper(), handle=REVIEWER)

    assert asyncio.run(main()).matches
