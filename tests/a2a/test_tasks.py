"""A task's life, through the official client."""

from datetime import UTC, datetime, timedelta

import attrs
import pytest
import trio
from a2a import types
from a2a.helpers import get_data_parts
from a2a.utils import errors

from meshcore import Reject, Reply, Router

from ..support import refused, serving
from .rig import calling, said, state


async def take(agent):
    [message] = await agent.read(wait=10, limit=1)
    await message.ack()
    return message


async def backlog(agent):
    return (await agent.whoami()).backlog


def brief(event):
    kind = event.WhichOneof("payload")
    if kind == "artifact_update":
        return "artifact", event.artifact_update.artifact.parts[0].text
    return state(getattr(event, kind)), said(getattr(event, kind))


async def test_a_send_waits_for_the_answer(caller, reviewer, writer):
    seen = []

    async def review(message):
        seen.append(message)
        return Reply("Looks good", data={"branch": message.data["branch"]}, type="verdict")

    async with serving(reviewer, review):
        task = await caller.send("Please review", data={"branch": "fix-login"}, id="first")
    [message], [answer] = seen, task.artifacts
    assert (message.sender, message.text, message.client_id) == ("acme/writer", "Please review", "first")
    assert (task.id, task.context_id, state(task)) == (message.id, message.thread_id, "completed")
    assert (answer.parts[0].text, get_data_parts(answer.parts)) == ("Looks good", [{"branch": "fix-login"}])
    assert answer.metadata["meshcore"]["type"] == "verdict"
    assert [(each.message_id, each.role) for each in task.history] == [("first", types.Role.ROLE_USER)]
    assert await backlog(writer) == 0, "a client that never reads its mailbox must not fill it"
    assert await caller.get(task) == task


async def test_the_state_follows_the_request(caller, reviewer, writer):
    task = await caller.submit()
    assert state(task) == "submitted"
    message = await take(reviewer)
    assert state(await caller.get(task)) == "working"
    await message.reply("Half way", final=False)
    working = await caller.get(task)
    assert (state(working), said(working), list(working.artifacts)) == ("working", "Half way", [])
    await message.reply("Done")
    done = await caller.get(task)
    assert (state(done), [each.parts[0].text for each in done.history]) == (
        "completed",
        ["Hello", "Half way"],
    )
    assert done.status.timestamp.ToDatetime() > task.status.timestamp.ToDatetime()
    assert [each.parts[0].text for each in (await caller.get(task, history_length=1)).history] == ["Half way"]
    assert not (await caller.get(task, history_length=0)).history
    assert await backlog(writer) == 0


async def test_a_retry_is_the_same_task(caller, reviewer):
    task = await caller.submit(id="once")
    assert await caller.submit(id="once") == task
    await (await take(reviewer)).reply("Done")
    again = await caller.send(id="once")
    assert (again.id, state(again), await backlog(reviewer)) == (task.id, "completed", 0)
    with pytest.raises(errors.InvalidParamsError, match="client_id_reused"):
        await caller.submit("Something else", id="once")


async def test_both_sides_may_use_the_same_message_id(mesh, site, caller):
    async with calling(site, await mesh.token("acme/reviewer"), "acme/writer") as other:
        theirs, ours = await other.submit(id="1"), await caller.submit(id="1")
        assert (state(await other.get(theirs)), state(ours)) == ("submitted", "submitted")
        assert [task.id for task in (await caller.list()).tasks] == [ours.id]


async def test_a_context_is_a_thread_with_its_guards(caller, reviewer):
    async def answer(message):
        return f"Answer {message.seq}"

    async with serving(reviewer, answer):
        first = await caller.send("One", envelope={"max_turns": 4})
        second = await caller.send("Two", context_id=first.context_id)
        assert (second.context_id, state(second)) == (first.context_id, "completed")
        with pytest.raises(errors.UnsupportedOperationError, match="turn_limit") as caught:
            await caller.send("Three", context_id=first.context_id)
        assert caught.value.data["code"] == "thread_closed"
        assert (await caller.send("Four", context_id="job-42")).context_id == "job-42"


async def test_a_stream_tells_each_step(caller, reviewer):
    async with caller.stream() as events:
        assert brief(await anext(events)) == ("submitted", "")
        message = await take(reviewer)
        assert brief(await anext(events)) == ("working", "")
        await message.reply("Half way", final=False)
        assert brief(await anext(events)) == ("working", "Half way")
        await message.reply("Done")
        assert [brief(event) async for event in events] == [("artifact", "Done"), ("completed", "")]


async def test_a_stream_loses_no_note_and_takes_nobody_elses(caller, reviewer, writer):
    task, other = await caller.submit(), await caller.submit()
    message, other_message = await take(reviewer), await take(reviewer)
    async with caller.subscribe(task) as events:
        assert brief(await anext(events)) == ("working", "")
        for number in range(250):
            await message.reply(f"Step {number}", final=False)
            await other_message.reply("Elsewhere", final=False)
        await message.reply("Done")
        rest = [brief(event) async for event in events]
    assert rest == [*(("working", f"Step {n}") for n in range(250)), ("artifact", "Done"), ("completed", "")]
    assert await backlog(writer) == 250
    assert len((await caller.get(other)).history) == 100
    assert await backlog(writer) == 0
    assert (await caller.get(task)).history[-1].parts[0].text == "Step 249"


async def test_leaving_a_stream_leaves_the_task_and_frees_the_server(mesh, caller, reviewer):
    async with caller.stream() as events:
        task = (await anext(events)).task
    with trio.fail_after(3):
        while any(key[0] == "request" for key in mesh.node.world.waiting.parked):
            await caller.get(task)
    await (await take(reviewer)).reply("Done")
    assert state(await caller.get(task)) == "completed"
    with pytest.raises(errors.UnsupportedOperationError, match="has ended"):
        async with caller.subscribe(task) as events:
            await anext(events)


async def test_revoking_the_token_ends_a_stream(mesh, caller):
    async with caller.stream() as events:
        await anext(events)
        await mesh.revoke(caller.http.headers["authorization"].split()[1])
        with pytest.raises(errors.A2AError, match="unauthorized"):
            await anext(events)


async def test_a_handlers_questions_are_input_required(caller, reviewer):
    async def review(message):
        branch = await reviewer.ask(message.sender, "Which branch?", reply_to=message.id)
        depth = await reviewer.ask(message.sender, "How closely?", reply_to=message.id)
        return f"Read {branch.text} {depth.text}"

    async with serving(reviewer, review):
        task = await caller.send("Please review")
        assert (state(task), said(task)) == ("input_required", "Which branch?")
        with pytest.raises(errors.InvalidParamsError, match="contextId"):
            await caller.send("main", task_id=task.id, context_id="another")
        for _ in range(2):  # The retry must not answer the second question.
            again = await caller.send("main", task_id=task.id, id="branch")
            assert (again.id, state(again), said(again)) == (task.id, "input_required", "How closely?")
        for _ in range(2):
            done = await caller.send("closely", task_id=task.id, context_id=task.context_id, id="depth")
            assert (state(done), done.artifacts[0].parts[0].text) == ("completed", "Read main closely")
    texts = [each.parts[0].text for each in done.history]
    assert texts == ["Please review", "Which branch?", "main", "How closely?", "closely"]
    with pytest.raises(errors.UnsupportedOperationError, match="not waiting for input"):
        await caller.send("More", task_id=task.id)


async def test_a_stream_stops_at_a_question_that_a_cancelled_task_no_longer_takes(caller, reviewer):
    async with caller.stream() as events:
        task = (await anext(events)).task
        await (await take(reviewer)).reply("Which branch?", correlation_id="which")
        assert [brief(event) async for event in events][-1] == ("input_required", "Which branch?")
    await caller.cancel(task)
    with pytest.raises(errors.UnsupportedOperationError, match="not waiting for input"):
        await caller.send("main", task_id=task.id)


async def test_cancelling_spares_the_rest_of_the_context(caller, reviewer, writer):
    task = await caller.submit("One")
    await caller.submit("Two", context_id=task.context_id)
    async with caller.subscribe(task) as events:
        await anext(events)
        cancelled = await caller.cancel(task)
        assert [brief(event)[0] async for event in events] == ["canceled"]
    assert (state(cancelled), await caller.cancel(task)) == ("canceled", cancelled)
    assert [message.text for message in await reviewer.read(notices=True)] == ["Two"]
    assert await backlog(writer) == 0


async def test_a_task_ends_once(caller, reviewer):
    cancelled, answered = await caller.submit(), await caller.submit()
    first, second = await take(reviewer), await take(reviewer)
    await caller.cancel(cancelled)
    with refused("request_expired"):
        await first.reply("Too late")
    await second.reply("In time")
    with pytest.raises(errors.TaskNotCancelableError):
        await caller.cancel(answered)
    assert [state(await caller.get(task)) for task in (cancelled, answered)] == ["canceled", "completed"]


async def test_the_ways_to_fail(mesh, caller, reviewer, writer):
    router = Router()

    @router.on("doomed")
    async def reject(message):
        raise Reject("a secret of the recipient's")

    late = await caller.send(envelope={"deadline": (datetime.now(UTC) - timedelta(seconds=1)).isoformat()})
    async with serving(reviewer, router):
        dead = await caller.send(envelope={"type": "doomed"})
        unknown = await caller.send(envelope={"type": "unheard.of"})
    await mesh.agent("acme/reviewer", confirm=["*"])
    held = await caller.submit()
    await (await mesh.account("acme")).deny(held.id, "Not today")
    denied = await caller.get(held)
    assert [state(task) for task in (late, dead, unknown, held, denied)] == [
        "failed", "failed", "rejected", "submitted", "rejected",
    ]  # fmt: skip
    assert "deadline" in said(late)
    assert "dead letter" in said(dead)
    assert "secret" not in str(dead)
    assert "doomed" in said(unknown)
    assert denied.status.message.metadata["meshcore"]["reason"] == "Not today"
    assert await backlog(writer) == 0


async def test_what_the_callers_owner_has_not_approved_stays_hidden(mesh, caller, reviewer):
    await mesh.agent("acme/writer", confirm=["*"])
    task = await caller.submit()
    message = await take(reviewer)
    await message.reply("Unapproved note", final=False)
    answer = await message.reply("Unapproved answer")
    hidden = await caller.get(task)
    assert (state(hidden), "Unapproved" in str(hidden)) == ("working", False)
    await (await mesh.account("acme")).approve(answer.id)
    assert state(await caller.get(task)) == "completed"


async def test_whole_numbers_reach_a_typed_handler_as_integers(caller, reviewer):
    @attrs.frozen
    class Order:
        count: int
        price: float

    router = Router()

    @router.on("order", Order, version=2)
    async def take_order(message, order):
        return repr((order.count, order.price))

    async with serving(reviewer, router):
        task = await caller.send(
            data={"count": 3, "price": 0.5}, envelope={"type": "order", "schema_version": 2}
        )
    assert task.artifacts[0].parts[0].text == "(3, 0.5)"


async def test_listing_filters_and_puts_the_latest_change_first(caller, reviewer):
    assert await caller.list() == types.ListTasksResponse(page_size=50)
    a, b, c = [await caller.submit(context_id=context) for context in ("x", "y", "x")]
    await (await take(reviewer)).reply("Done")

    async def ids(**options):
        return [task.id for task in (await caller.list(**options)).tasks]

    assert await ids() == [a.id, c.id, b.id]
    assert await ids(context_id="x") == [a.id, c.id]
    assert await ids(status="TASK_STATE_SUBMITTED") == [c.id, b.id]
    assert await ids(status_timestamp_after=c.status.timestamp) == [a.id, c.id]
    first = await caller.list(page_size=2)
    assert (first.total_size, len(first.tasks), list(first.tasks[0].artifacts)) == (3, 2, [])
    await caller.submit()
    rest = await caller.list(page_size=2, page_token=first.next_page_token)
    assert ([task.id for task in rest.tasks], rest.next_page_token) == ([b.id], "")
    [done] = (
        await caller.list(status="TASK_STATE_COMPLETED", include_artifacts=True, history_length=1)
    ).tasks
    assert done == await caller.get(a)


async def test_listing_a_long_conversation_gives_each_task_once(mesh, caller, writer):
    await mesh.agent("acme/reviewer", capacity=10_000)
    sent = []
    for number in range(2_300):
        receipt = await writer.send(
            "acme/reviewer", "Hi", correlation_id=None if number % 10 else str(number)
        )
        sent += [] if number % 10 else [receipt.id]
    page = await caller.list(page_size=70)
    listed = [task.id for task in page.tasks]
    while page.next_page_token:
        page = await caller.list(page_size=70, page_token=page.next_page_token)
        listed += [task.id for task in page.tasks]
    assert (listed, page.total_size) == (sent[::-1], len(sent))


async def test_listing_reaches_old_tasks_past_much_other_mail(mesh, caller, reviewer, writer):
    await mesh.agent("acme/reviewer", capacity=10_000)
    first, second = await caller.submit(), await caller.submit()
    for _ in range(2_100):
        await writer.send("acme/reviewer", "Other mail")
    assert [task.id for task in (await caller.list()).tasks] == [second.id, first.id]
    await (await take(reviewer)).reply("Done")
    page = await caller.list()
    rest = await caller.list(page_token=page.next_page_token)
    assert [task.id for task in (*page.tasks, *rest.tasks)] == [first.id, second.id]
