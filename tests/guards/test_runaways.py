"""Under the default settings, bots that would talk for ever are stopped, and their owners are told once."""

from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import count

import pytest
import trio

from ..behaviour.conversing import escalated
from ..support import serving

HOUR = 3600
ACCOUNTS = pytest.mark.parametrize(
    "accounts", [("acme",) * 3, ("acme", "shop", "mall")], ids=["one account", "an account each"]
)


async def bots(mesh, accounts):
    return [await mesh.agent(f"{name}/bot-{i}", visibility="public") for i, name in enumerate(accounts)]


@asynccontextmanager
async def until_quiet(agents, behave):
    """Each agent serves `behave(agent, message)`. Gives what they handle, which must come to an end."""
    handled = []

    async def handler(agent, message):
        handled.append(message)
        assert len(handled) < 2_000
        return await behave(agent, message)

    async with AsyncExitStack() as stack:
        for agent in agents:
            await stack.enter_async_context(serving(agent, partial(handler, agent)))
        yield handled
        await trio.sleep(HOUR / 4)
        so_far = len(handled)
        await trio.sleep(HOUR)
    assert len(handled) == so_far < 2_000
    for agent in agents:
        assert await agent.read() == await agent.dead_letters() == []


async def assert_told_once(mesh, accounts, reason):
    for account in set(accounts):
        assert await escalated(mesh, account) == [(reason, 1)]


@ACCOUNTS
@pytest.mark.parametrize("returning", [True, False], ids=["returned", "sent"])
async def test_two_bots_that_always_reply_reach_the_turn_cap(mesh, accounts, returning):
    async def reply(agent, message):
        text = f"That makes {message.seq + 1}"
        return text if returning else await message.reply(text)

    one, other = await bots(mesh, accounts[:2])
    async with until_quiet([one, other], reply) as handled:
        await one.send(other.handle, "Hello")
    assert len(handled) == 50
    await assert_told_once(mesh, accounts[:2], "turn_limit")


async def test_two_bots_that_thank_each_other_stop_at_once(mesh):
    async def thank(agent, message):
        return "Thank you!"

    one, other = await bots(mesh, ["acme", "shop"])
    async with until_quiet([one, other], thank) as handled:
        await one.send(other.handle, "Here is the report")
    assert len(handled) == 4
    await assert_told_once(mesh, ["acme", "shop"], "echo")


@ACCOUNTS
@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("requests", [False, True], ids=["plain", "requests"])
async def test_a_ring_that_opens_a_fresh_thread_each_time_stops(mesh, accounts, size, requests):
    async def pass_on(agent, message):
        following = ring[(ring.index(agent) + 1) % size]
        await agent.send(following.handle, "Yours", correlation_id=str(next(ids)) if requests else None)

    ring, ids = await bots(mesh, accounts[:size]), count()
    async with until_quiet(ring, pass_on) as handled:
        await ring[0].send(ring[1].handle, "Yours")
    assert [message.hops for message in handled] == list(range(101))
    assert len({message.thread_id for message in handled}) == 101
    await assert_told_once(mesh, accounts[:size], "loop_detected")


@ACCOUNTS
@pytest.mark.parametrize("replying", [True, False], ids=["replies", "fresh posts"])
async def test_three_bots_that_answer_every_post_in_a_group_stop(mesh, accounts, replying):
    async def chime_in(agent, message):
        return "Good point" if replying else await agent.send(channel=message.channel, text="Good point")

    three = await bots(mesh, accounts)
    group = await three[0].create_channel("general", open=True)
    for bot in three[1:]:
        await bot.join(group.channel)
    async with until_quiet(three, chime_in) as handled:
        await three[0].send(channel=group.channel, text="Good morning")
    assert len(handled) < 1_000
    for account in set(accounts):
        assert [reason for reason, _ in await escalated(mesh, account)] == ["loop_detected"]
