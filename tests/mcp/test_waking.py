"""Who wakes a session, and when. All in virtual time."""

from itertools import pairwise

import pytest
import trio

from meshcore.client import tools
from meshcore.model.waking import AwaitWake
from meshcore.rules.waking import MAX_REPEATS, WAKES_PER_HOUR
from meshcore.transports.mcp.waker import BUSY_SECONDS, Waker

HOUR = 3_600


@pytest.fixture
async def session(mesh):
    return await mesh.session("acme/reviewer", visibility="public")


@pytest.fixture
async def peer(mesh):
    return await mesh.agent("acme/writer")


@pytest.fixture
async def waker(session, nursery):
    waker = Waker(session.link.call)
    nursery.start_soon(waker.run)
    return waker


def recording(use_route):
    """A way in that accepts every wake and does nothing, and the times at which it was tried."""
    times = []

    async def route(count):
        times.append(trio.current_time())

    use_route(route)
    return times


async def worth_a_wake(session):
    return len((await session.link.call(AwaitWake())).causes)


async def take_mail(session):
    await session.ack(*(message.id for message in await session.read(notices=True)))


async def test_by_default_only_the_account_its_team_and_answers_wake(autojump_clock, mesh, session, peer):
    await mesh.account("acme", team=["friend"])
    friend, stranger = await mesh.agent("friend/bot"), await mesh.agent("other/bot", visibility="public")
    await tools.call(session, "send", {"to": "other/bot", "text": "Price?", "wait": 1})
    [question] = await stranger.read()
    await stranger.send("acme/reviewer", "Buy now")
    assert await worth_a_wake(session) == 0
    await question.reply("Five")
    await question.reply("Buy now, really")
    assert await worth_a_wake(session) == 1
    await friend.send("acme/reviewer", "Hello")
    sent = await peer.send("acme/reviewer", "Hello")
    for wake, expected in {"team": 3, "anyone": 5, "nobody": 0}.items():
        await mesh.session("acme/reviewer", wake=wake)
        assert await worth_a_wake(session) == expected
    assert await peer.status(sent.id) == "waiting"


async def test_the_timeout_of_its_own_request_wakes_and_other_notices_do_not(
    autojump_clock, mesh, session, peer
):
    await peer.create_channel("news")
    await peer.invite("#acme/news", "acme/reviewer")
    assert await worth_a_wake(session) == 0
    with trio.move_on_after(1):
        await session.ask("acme/writer", "There?", timeout=30)
    assert len((await session.link.call(AwaitWake(wait=60))).answers) == 1


async def test_held_mail_wakes_only_once_it_is_approved(autojump_clock, mesh, session, peer):
    await mesh.session("acme/reviewer", confirm=["*"])
    sent = await peer.send("acme/reviewer", "Deploy")
    assert await worth_a_wake(session) == 0
    await (await mesh.account("acme")).approve(sent.id)
    assert await worth_a_wake(session) == 1


async def test_a_post_wakes_only_by_a_mention_that_was_opted_into(autojump_clock, mesh, session, peer):
    stranger = await mesh.agent("other/bot")
    await peer.create_channel("news", open=True)
    for member in (session, stranger):
        await member.join("#acme/news")
    await peer.send(channel="#acme/news", text="Released")
    await peer.send(channel="#acme/news", text="Over to @Acme/Reviewer.")
    await stranger.send(channel="#acme/news", text="@acme/reviewer buy now")
    assert await worth_a_wake(session) == 0
    await tools.call(session, "channel", {"action": "join", "channel": "#acme/news", "wake_on_mention": True})
    assert await worth_a_wake(session) == 1


@pytest.mark.parametrize("steps", range(12))
@pytest.mark.parametrize("idle_seconds", [0, 20])
async def test_mail_at_any_point_before_the_watcher_starts_wakes_it(
    autojump_clock, session, peer, waker, nursery, steps, idle_seconds
):
    recording(waker.use_channel)  # Dropped in silence, as it is without the client's launch flag.

    async def send():
        for _ in range(steps):
            await trio.lowlevel.checkpoint()
        await peer.send("acme/reviewer", "Review?")

    assert await session.read() == []
    nursery.start_soon(send)
    await waker.in_turn()
    await trio.sleep(idle_seconds)
    with trio.fail_after(0.1):
        assert await waker.watch() == 1


async def test_a_short_wait_and_then_eleven_idle_hours(autojump_clock, session, peer, waker, nursery):
    async def send_later():
        await trio.sleep(11 * HOUR)
        await peer.send("acme/reviewer", "Morning")

    await tools.call(session, "read", {"wait": 1})
    nursery.start_soon(send_later)
    with trio.fail_after(11 * HOUR + 1):
        assert await waker.watch() == 1


async def test_a_dropped_wake_repeats_with_back_off_and_then_stops(autojump_clock, session, peer, waker):
    wakes = recording(waker.use_queue)
    sent = await peer.send("acme/reviewer", "Review?")
    await trio.sleep(6 * HOUR)
    assert [round(b - a) for a, b in pairwise(wakes)] == [15 * 2**n for n in range(MAX_REPEATS)]
    assert await peer.status(sent.id) == "waiting"
    await peer.send("acme/reviewer", "Still there?")
    await trio.sleep(20)
    assert [message.attempt for message in await session.read()] == [1, 1]
    await take_mail(session)
    await trio.sleep(HOUR)
    assert len(wakes) == 1 + MAX_REPEATS + 2


async def test_a_read_whose_result_was_lost_wakes_again_but_not_for_ever(
    autojump_clock, session, peer, waker
):
    await peer.send("acme/reviewer", "Review?")
    reads = []
    with trio.move_on_after(HOUR):
        while await waker.watch():
            await session.read()
            reads.append(trio.current_time())
    assert [round(b - a) for a, b in pairwise(reads)] == [60, 60]


async def test_the_hourly_limit_spares_answers(autojump_clock, session, peer, waker):
    wakes = recording(waker.use_queue)
    for number in range(WAKES_PER_HOUR + 10):
        await peer.send("acme/reviewer", str(number))
        await trio.sleep(1)
        await take_mail(session)
    assert len(wakes) == WAKES_PER_HOUR
    await session.send("acme/writer", "Done?", correlation_id="job")
    await (await peer.read())[0].reply("Yes")
    await trio.sleep(1)
    assert len(wakes) == WAKES_PER_HOUR + 1
    await take_mail(session)
    await peer.send("acme/reviewer", "One more")
    await trio.sleep_until(wakes[0] + HOUR + 0.5)
    assert wakes[WAKES_PER_HOUR + 1 :] == [wakes[0] + HOUR]


async def test_mail_that_a_waiting_read_takes_wakes_nobody(autojump_clock, session, peer, waker, nursery):
    wakes = recording(waker.use_queue)
    await trio.sleep(1)
    nursery.start_soon(tools.call, session, "read", {"wait": 30})
    await trio.sleep(1)
    await peer.send("acme/reviewer", "Review?")
    await trio.sleep(30)
    assert wakes == []


async def test_a_busy_session_is_told_once_and_is_not_queued_for(autojump_clock, peer, waker):
    wakes = recording(waker.use_queue)
    assert await waker.in_turn(starting=True) == 0
    await peer.send("acme/reviewer", "Review?")
    await trio.sleep(1)
    assert [await waker.in_turn(), await waker.in_turn()] == [1, 0]
    await trio.sleep(BUSY_SECONDS - 1)
    assert [await waker.at_turn_end(), await waker.at_turn_end()] == [1, 0]
    assert wakes == []
    await waker.in_turn()  # This turn is interrupted, and so never reports its end.
    await trio.sleep(BUSY_SECONDS + 1)
    assert len(wakes) == 1


async def test_a_newer_watcher_ends_the_older(autojump_clock, waker, nursery):
    async def newer():
        await trio.sleep(1)
        await waker.watch()

    nursery.start_soon(newer)
    with trio.fail_after(2):
        assert await waker.watch() == 0
