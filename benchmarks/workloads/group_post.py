"""Posts to a group whose members are all being served."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import anyio

from meshcore import Agent, Message, open_mesh

from ..harness import Figures
from .timing import WrongResult, hide_from_collector

WARM_UP = "The warm-up post"


async def post(members: Sequence[Agent], count: int) -> Figures:
    poster, *readers = members
    group = await poster.create_channel("everybody", open=True)
    reached: dict[str, float] = {}
    text, everybody_has_it = WARM_UP, anyio.Event()

    async def handle(reader: Agent, message: Message) -> None:
        if message.text != text or reader.id in reached:
            raise WrongResult(f"{reader.handle} got a post twice")
        reached[reader.id] = perf_counter()
        if len(reached) == len(readers):
            everybody_has_it.set()

    seconds = []
    async with anyio.create_task_group() as loops:
        for reader in readers:
            await reader.join(group.channel)
            loops.start_soon(reader.serve, partial(handle, reader))
        hide_from_collector()
        for text in (WARM_UP, *(f"Post number {number}" for number in range(count))):
            with anyio.fail_after(60):
                reached.clear()
                everybody_has_it, began = anyio.Event(), perf_counter()
                receipt = await poster.send(channel=group.channel, text=text)
                await everybody_has_it.wait()
                seconds.append(max(reached.values()) - began)
                if text != WARM_UP and receipt.delivery.connected != len(readers):
                    raise WrongResult(f"Not every member was connected: {receipt.delivery}")
                while await poster.status(receipt.id) != "acknowledged":
                    await anyio.sleep(0.05)
        loops.cancel_scope.cancel()
    return {"p50_ms": median(seconds[1:]) * 1000, "worst_ms": max(seconds[1:]) * 1000}


async def copies(path: Path) -> int:
    """How many times the first post's text occurs in the whole database."""
    async with open_mesh(path):  # Closing files whatever the journal still holds.
        pass
    with closing(sqlite3.connect(path)) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        found = sum(
            repr(row).count(WARM_UP) for table in tables for row in db.execute(f'SELECT * FROM "{table}"')
        )
    if not found:
        raise WrongResult("The post is not in the database")
    return found
