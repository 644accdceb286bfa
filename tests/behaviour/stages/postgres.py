from contextlib import asynccontextmanager
from functools import cache, cached_property

import psycopg

from meshcore.store.postgres import PostgresStore
from meshcore.store.tables import LAYOUT

from ..stage import Stage

EMPTY_EVERYTHING = "UPDATE meshcore.head SET filed = 0;" + "".join(
    f"DELETE FROM meshcore.{table};" for table in (*LAYOUT, "journal", "blobs")
)


@cache
def migrated_database(server):
    """Emptying its tables for each test costs far less than creating them."""
    url = server.new_database()
    PostgresStore(url).close()
    return url


class Postgres(Stage):
    name = "postgres"

    @cached_property
    def _url(self):
        url = migrated_database(self.request.getfixturevalue("postgres"))
        with psycopg.connect(url) as db:
            db.execute(EMPTY_EVERYTHING)
        return url

    def store(self):
        return PostgresStore(self._url, clock=self.now)


class TwoNodes(Postgres):
    """Participants are placed on alternate nodes, so most messages cross from one to the other."""

    name = "two_nodes"

    @asynccontextmanager
    async def open(self, **limits):
        async with self.node(**limits) as one, self.node(**limits) as other:
            yield Alternating(one, other)


class Alternating:
    def __init__(self, *meshes):
        self._meshes = meshes
        self._placed = 0

    def __getattr__(self, name):
        self._placed += name in ("agent", "session", "account", "sign_in")
        return getattr(self._meshes[self._placed % 2], name)
