from functools import cached_property

from meshcore.store import ledger
from meshcore.store.memory import MemoryStore
from meshcore.store.sqlite import SqliteStore

from ..stage import Stage


class Memory(Stage):
    name = "memory"

    @cached_property
    def _store(self):
        return MemoryStore(clock=self.now)

    def store(self):
        return self._store


class Sqlite(Stage):
    name = "sqlite"

    def store(self):
        return SqliteStore(self.folder / "mesh.db", clock=self.now)


class Forgetful(Memory):
    """Every actor retires after every cycle, and rows are filed almost at once."""

    name = "forgetful"

    def node(self, **limits):
        self.request.getfixturevalue("monkeypatch").setattr(ledger, "SEAL_AT_ROWS", 5)
        return super().node(**limits, idle_seconds=0)
