"""The commands behind tasks, on every store and across nodes."""

import trio

from meshcore.model.tasks import CancelRequest, FollowRequest, ListRequests

from ..behaviour.conftest import clock, mesh, stage  # noqa: F401
from ..support import refused

# ruff: noqa: F811


async def pair(mesh):
    return await mesh.agent("acme/writer"), await mesh.agent("acme/reviewer")


async def test_a_follower_wakes_for_a_note_and_for_the_answer(stage, mesh):
    writer, reviewer = await pair(mesh)
    request = await writer.send("acme/reviewer", "Review", correlation_id="1")
    [message] = await reviewer.read()
    seen = []

    async def follow():
        while not (seen and seen[-1].ending):
            after = seen[-1].seen if seen else 0
            seen.append(await writer.link.call(FollowRequest(request.id, after=after, wait=60, collect=True)))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(follow)
        for text, final in (("Half way", False), ("Done", True)):
            await stage.settle()
            await message.reply(text, final=final)
    assert [(each.stage, [note.text for note in each.notes]) for each in seen] == [
        ("working", ["Half way"]),
        ("answered", []),
    ]
    assert await writer.read() == []


async def test_collecting_leaves_what_a_reader_holds(mesh):
    writer, reviewer = await pair(mesh)
    request = await writer.send("acme/reviewer", "Review", correlation_id="1")
    await reviewer.send("acme/writer", "Done", reply_to=request.id)
    [answer] = await writer.read()
    await writer.link.call(FollowRequest(request.id, collect=True))
    assert await writer.status(answer.id) == "delivered"


async def test_cancelling_tells_a_recipient_that_has_begun(mesh):
    writer, reviewer = await pair(mesh)
    request = await writer.send("acme/reviewer", "Review", correlation_id="1")
    [message] = await reviewer.read()
    for _ in range(2):
        await writer.link.call(CancelRequest(request.id))
    assert await writer.status(request.id) == "delivered"
    await message.ack()
    for agent in (writer, reviewer):
        [notice] = await agent.read(notices=True)
        assert (notice.type, notice.data["message_id"], notice.data["count"]) == (
            "request.cancelled",
            request.id,
            1,
        )


async def test_cancelling_stops_retries_and_frees_the_conversation(mesh):
    writer, reviewer = await pair(mesh)
    request = await writer.send("acme/reviewer", "Review", correlation_id="1")
    [message] = await reviewer.read()
    await message.nack("Broken")
    await writer.send("acme/reviewer", "Next")
    await writer.link.call(CancelRequest(request.id))
    assert [each.text for each in await reviewer.read()] == ["Next"]


async def test_cancelling_takes_a_request_off_the_owners_list(mesh):
    writer, _ = await pair(mesh)
    await mesh.agent("acme/reviewer", confirm=["*"])
    request = await writer.send("acme/reviewer", "Review", correlation_id="1")
    await writer.link.call(CancelRequest(request.id))
    assert await (await mesh.account("acme")).held() == []


async def test_cancelling_ends_a_waiting_ask_once(stage, mesh):
    writer, _ = await pair(mesh)

    async def ask():
        with refused("request_expired", "cancelled"):
            await writer.ask("acme/reviewer", "Review", timeout=10)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask)
        await stage.settle()
        [request] = (await writer.link.call(ListRequests("acme/reviewer"))).requests
        await writer.link.call(CancelRequest(request.id))
    await stage.advance(15)
    assert await writer.read(notices=True) == []


async def test_an_old_task_is_kept_until_its_answer_is_collected(stage):
    async with stage.open(retention_seconds=100) as mesh:
        writer, reviewer = await pair(mesh)
        request = await writer.send("acme/reviewer", "Review", correlation_id="1")
        [message] = await reviewer.read()
        await message.reply("Done")
        await message.ack()
        await stage.advance(130, step=10)
        progress = await writer.link.call(FollowRequest(request.id, collect=True))
        assert progress.ending.message.text == "Done"
        await stage.advance(20)
        with refused("message_not_found"):
            await writer.link.call(FollowRequest(request.id))
