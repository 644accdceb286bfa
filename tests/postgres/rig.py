"""Nodes in the test's own process, and ways to look at their database."""

from contextlib import AsyncExitStack, asynccontextmanager
from inspect import isawaitable

import psycopg
import trio

from meshcore import Limits, open_mesh
from meshcore.client.errors import unwrapped
from meshcore.store.postgres import PostgresStore


def sql(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description is not None else None


async def until(holds):
    with trio.fail_after(60):
        while not (await result if isawaitable(result := holds()) else result):
            await trio.sleep(0.02)


class Clock:
    """The mesh's time, which stands still at the start of a minute until a test moves it."""

    def __init__(self):
        self.now = 1_900_000_020.0

    def __call__(self):
        return self.now


@asynccontextmanager
async def nodes(url, count=2, *, clock=None, **limits):
    with unwrapped():
        async with AsyncExitStack() as stack:
            yield [
                await stack.enter_async_context(
                    open_mesh(
                        PostgresStore(url, clock=clock), limits=Limits(**limits), webhook_allow=["127.0.0.1"]
                    )
                )
                for _ in range(count)
            ]
