from functools import cached_property

from meshcore.store.memory import MemoryStore
from meshcore.store.sqlite import SqliteStore

from ..site import Site


class Memory(Site):
    name = "memory"
    shared = True

    @cached_property
    def _store(self):
        return MemoryStore(shared=True, clock=self.now)

    def connect(self):
        return self._store


class Sqlite(Site):
    name = "sqlite"

    def connect(self):
        return SqliteStore(self.folder / "mesh.db", clock=self.now)
