"""A store that keeps nothing on disk, for tests and simulations."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from heapq import nsmallest
from typing import Any

import trio

from .contract import Begun, Commit, Item, Key, Waits


def trio_wall_clock(start: float | None = None) -> Callable[[], float]:
    """Wall time that moves with trio's clock, so that a mock clock drives the whole mesh."""
    offset: float | None = None

    def now() -> float:
        nonlocal offset
        if offset is None:
            offset = (time.time() if start is None else start) - trio.current_time()
        return offset + trio.current_time()

    return now


class MemoryStore:
    """It outlives a mesh, so opening it again is a restart. If `shared`, several nodes can use it at once."""

    waits = Waits.NEVER

    def __init__(self, *, shared: bool = False, clock: Callable[[], float] | None = None) -> None:
        self.shared = shared
        self.clock = clock or trio_wall_clock()
        self._filed = 0
        self._journal: list[bytes] = []
        self._rows: defaultdict[tuple[str, str], dict[Any, bytes]] = defaultdict(dict)
        self._blobs: dict[str, bytes] = {}
        self._grown = trio.Event()

    def begin(self, position: int) -> Begun:
        # No lock: a cycle on this store never awaits, so none can overlap.
        return Begun(self.clock(), self._filed, self._journal[max(0, position - self._filed) :])

    def get(self, table: str, keys: Sequence[Key]) -> list[bytes | None]:
        return [self._rows.get((table, scope), {}).get(item) for scope, item in keys]

    def scan(self, table: str, scope: str, after: Item, limit: int) -> list[tuple[Item, bytes]]:
        rows = self._rows.get((table, scope), {})
        return [(item, rows[item]) for item in nsmallest(limit, (item for item in rows if item > after))]

    def blob(self, id: str) -> bytes | None:
        return self._blobs.get(id)

    def commit(self, commit: Commit) -> None:
        self._journal.append(commit.entry)
        for table, puts in commit.puts.items():
            for scope, item, value in puts:
                self._rows[table, scope][item] = value
        for table, deletes in commit.deletes.items():
            for scope, item in deletes:
                self._rows.get((table, scope), {}).pop(item, None)
        for id, content in commit.blobs.items():
            if content is None:
                self._blobs.pop(id, None)
            else:
                self._blobs[id] = content
        if commit.filed is not None and commit.filed > self._filed:
            del self._journal[: commit.filed - self._filed]
            self._filed = commit.filed
        if self.shared:
            self._grown.set()
            self._grown = trio.Event()

    def rollback(self) -> None:
        pass

    async def wait_for_others(self, position: int) -> None:
        while self._filed + len(self._journal) <= position:
            await self._grown.wait()

    def announce(self, url: str) -> None:
        pass

    def close(self) -> None:
        pass
