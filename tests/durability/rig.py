from datetime import UTC, datetime

import trio

from meshcore import Refusal


async def together(*actions):
    """Runs them at once, which puts their first commands in one cycle. Gives each result or Refusal."""
    results = [None] * len(actions)

    async def run(index):
        try:
            results[index] = await actions[index]
        except Refusal as refusal:
            results[index] = refusal

    with trio.fail_after(3600):
        async with trio.open_nursery() as nursery:
            for index in range(len(actions)):
                nursery.start_soon(run, index)
    return results


async def later(action):
    """Gives the actions beside it a second in which to start waiting."""
    await trio.sleep(1)
    return await action


def in_seconds(store, seconds):
    return datetime.fromtimestamp(store.clock() + seconds, UTC)


def texts(messages):
    return [message.text for message in messages]
