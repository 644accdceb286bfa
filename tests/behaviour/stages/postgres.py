from contextlib import asynccontextmanager
from functools import cached_property

from meshcore.store.postgres import PostgresStore

from ..stage import Stage


class Postgres(Stage):
    name = "postgres"

    @cached_property
    def _url(self):
        return self.request.getfixturevalue("postgres_url")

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
