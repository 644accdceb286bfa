"""Getting an idle session's attention, by whichever way its client offers.

It follows the state of the mailbox rather than events, so mail that came while nothing was listening is
announced as soon as something is. What is worth a wake, and how often, is in `rules.waking`.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import NoReturn, TypeAlias

import trio

from meshcore.model.refusals import Refusal
from meshcore.model.waking import AwaitWake, Unread
from meshcore.rules.waking import Pace

Route: TypeAlias = Callable[[int], Awaitable[None]]
"""Tells the client that so many messages are waiting."""

BUSY_SECONDS = 60
"""An interrupted turn reports no end, so one that shows no life for this long is taken to be over."""
_LOOK_SECONDS = 2
_RETRY_SECONDS = 1


class Waker:
    def __init__(self, call: Callable[[AwaitWake], Awaitable[Unread]]) -> None:
        self._call = call
        self._unread = Unread()
        self._pace = Pace()
        self._changed = trio.Event()
        self._watcher: trio.MemorySendChannel[int] | None = None
        self._queue: Route | None = None
        self._channel: Route | None = None
        self._unheard = False
        """The last wake went by the channel alone, which clients drop in silence unless told to listen."""
        self._busy_until = -inf
        self._mentioned: set[str] = set()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._follow)
            nursery.start_soon(self._announce)

    def use_channel(self, route: Route) -> None:
        """The last resort, for when no hook offers a way."""
        self._channel = route
        self._changed.set()

    def use_queue(self, route: Route) -> None:
        """A way to start a turn. It is used only between turns: a queued wake cannot be taken back."""
        self._queue = route
        self._changed.set()

    async def watch(self) -> int:
        """Wait for the next wake, and return its count; or 0, once a newer watcher has taken over."""
        if self._watcher is not None:
            self._watcher.close()
        mine, wakes = trio.open_memory_channel[int](1)
        self._watcher = mine
        self._changed.set()
        try:
            return await anext(wakes, 0)
        finally:
            if self._watcher is mine:
                self._watcher = None

    async def in_turn(self, *, starting: bool = False) -> int:
        """The count to mention to a model that is at work, or 0. It starts no turn, so it is no wake."""
        self._busy_until = trio.current_time() + BUSY_SECONDS
        if starting:
            self._mentioned.clear()
        if self._mentioned.issuperset(self._unread.causes):
            return 0
        self._mentioned = set((await self._look()).causes)
        return len(self._mentioned)

    async def at_turn_end(self) -> int:
        """The count to keep the turn going with, or 0 to let it end."""
        count = await self._take_wake()
        self._busy_until = trio.current_time() + BUSY_SECONDS if count else -inf
        self._changed.set()
        return count

    async def _follow(self) -> NoReturn:
        known: list[str] = []
        while True:
            try:
                self._unread = await self._call(AwaitWake(known, wait=60))
                known = self._unread.causes
                self._changed.set()
            except Refusal:
                known = []
                await trio.sleep(_RETRY_SECONDS)

    async def _announce(self) -> NoReturn:
        while True:
            self._changed = trio.Event()
            with trio.move_on_at(self._next_chance()):
                await self._changed.wait()
            if self._next_chance() > trio.current_time():
                continue
            watcher, route = self._watcher, self._queue or self._channel
            if watcher is not None:
                if (count := await self._take_wake()) and self._watcher is not None:
                    self._watcher.send_nowait(count)
                    self._watcher = None
            elif route is not None and (count := await self._take_wake(by_hook=route is self._queue)):
                await route(count)

    def _next_chance(self) -> float:
        if self._watcher is not None:
            return self._due_at(by_hook=True)
        if self._queue is not None:
            return max(self._due_at(by_hook=True), self._busy_until)
        return inf if self._channel is None else self._due_at(by_hook=False)

    def _due_at(self, *, by_hook: bool) -> float:
        return -inf if by_hook and self._unheard and self._unread.causes else self._pace.due_at(self._unread)

    async def _take_wake(self, *, by_hook: bool = True) -> int:
        if not self._unread.causes:
            return 0
        unread, now = await self._look(), trio.current_time()
        if self._due_at(by_hook=by_hook) > now:
            return 0
        if self._pace.due_at(unread) <= now:  # Otherwise it is the channel's wake, going a second way.
            self._pace.record(unread, now)
        self._unheard, self._mentioned = not by_hook, set(unread.causes)
        return len(unread.causes)

    async def _look(self) -> Unread:
        """A last look before speaking, since a waiting read may have taken the mail meanwhile."""
        with trio.move_on_after(_LOOK_SECONDS), suppress(Refusal):
            self._unread = await self._call(AwaitWake())
            return self._unread
        self._unread = Unread()  # No use in waking a session that cannot read. `_follow` will look again.
        return self._unread
