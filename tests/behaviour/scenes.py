"""Small set-ups and look-ups that many behaviour tests share."""

from contextlib import asynccontextmanager

import pytest
import trio

from meshcore import Agent, Refusal
from meshcore.client.errors import unwrapped

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


async def colleagues(mesh, **reviewer_settings):
    """`acme/writer` and `acme/reviewer`."""
    return await mesh.agent("acme/writer"), await mesh.agent("acme/reviewer", **reviewer_settings)


async def strangers(mesh, **desk_settings):
    """`globex/visitor`, and `acme/desk`, which is public unless the settings say otherwise."""
    desk = await mesh.agent("acme/desk", **{"visibility": "public", **desk_settings})
    return await mesh.agent("globex/visitor"), desk


def texts(messages):
    return [message.text for message in messages]


async def drain(agent):
    """Read and acknowledge the waiting mail."""
    messages = await agent.read(limit=1_000)
    await agent.ack(*(message.id for message in messages))
    return messages


async def notices(agent):
    return [message for message in await agent.read(notices=True) if message.sender == "mesh"]


async def answer_to(call):
    """All that a refused caller learns."""
    with pytest.raises(Refusal) as caught:
        await call
    return caught.value.code, caught.value.detail, caught.value.retry_after


@asynccontextmanager
async def meanwhile(stage, *calls):
    """Start the calls, and let them get as far as they can. Gives a list that their results join as they end.

    A Refusal counts as a result. Calls that are still waiting when the block ends are cancelled.
    """
    results = []

    async def run(call):
        try:
            results.append(await call())
        except Refusal as refusal:
            results.append(refusal)

    with unwrapped():
        async with trio.open_nursery() as nursery:
            for call in calls:
                nursery.start_soon(run, call)
            await stage.settle()
            yield results
            nursery.cancel_scope.cancel()
    await stage.settle()


async def at_once(*calls):
    """The results of calls that race."""
    results = []

    async def run(call):
        results.append(await call())

    with unwrapped():
        async with trio.open_nursery() as nursery:
            for call in calls:
                nursery.start_soon(run, call)
    return results


class _MortalLink:
    def __init__(self, link):
        self.link = link
        self.dead = False

    def __getattr__(self, name):
        return getattr(self.link, name)

    async def call(self, command):
        if self.dead:
            await trio.sleep_forever()
        return await self.link.call(command)

    def post(self, command):
        if not self.dead:
            self.link.post(command)


@asynccontextmanager
async def dying(stage, agent, handler, **options):
    """A serve loop that, when the block ends, falls silent as a killed process does."""
    link = _MortalLink(agent.link)
    mortal = Agent(link, await agent.whoami())
    async with meanwhile(stage, lambda: mortal.serve(handler, **options)):
        yield
        await stage.settle()
        link.dead = True
