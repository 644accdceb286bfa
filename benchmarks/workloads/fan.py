"""The fan: many senders, each awaiting every confirmation, to as many receivers that acknowledge.

A contender starts its receivers, has them call `arrived`, gives `run` its way to send, and returns `figures`.
"""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import anyio

from ..harness import Figures
from .letters import Letter, letters
from .timing import WrongResult, hide_from_collector, percentiles

WIDTH = 64
WARM_UP = 2  # untimed messages from each sender, which open its connection and wake its receiver
POLL_SECONDS = 0.001
STALL_SECONDS = 30


class Fan:
    """`each` timed messages from every sender: all to its own receiver or, if `spread`, to each in turn."""

    def __init__(self, each: int, *, width: int = WIDTH, spread: bool = False) -> None:
        self.width = width
        self._spread = spread
        self._letters = letters((WARM_UP + each) * width)
        self._warm_up, self._timed = self._letters[: WARM_UP * width], self._letters[WARM_UP * width :]
        self._sent_at = [0.0] * len(self._letters)
        self._arrived_at = [0.0] * len(self._letters)
        self._arrivals: list[int] = []
        self._altered = 0
        self._seconds = self._cpu_seconds = 0.0
        hide_from_collector()

    @property
    def arrivals(self) -> int:
        return len(self._arrivals)

    def sender_of(self, number: int) -> int:
        return number % self.width

    def receiver_of(self, number: int) -> int:
        return (number + self._spread * (number // self.width)) % self.width

    def arrived(self, text: str | None, data: Any, at: float | None = None) -> None:
        """A receiver's whole work. `at` is the `perf_counter` of a receiver in another process."""
        number = int(data["number"])
        self._arrived_at[number] = at or perf_counter()
        letter = self._letters[number]
        if text != letter.text or data != letter.data:
            self._altered += 1
        self._arrivals.append(number)

    async def run(
        self,
        send: Callable[[int, int, Letter], Awaitable[object]],
        acknowledged: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        """Await `send(sender, receiver, letter)` for every letter, from one task for each sender.

        The clock stops when all have arrived and `acknowledged()` says that no ack is outstanding.
        """

        async def send_all(sender: int, batch: list[Letter]) -> None:
            for letter in batch[sender :: self.width]:
                self._sent_at[letter.number] = perf_counter()
                await send(sender, self.receiver_of(letter.number), letter)

        for batch in self._warm_up, self._timed:
            with self._clock():
                async with anyio.create_task_group() as senders:
                    for sender in range(self.width):
                        senders.start_soon(send_all, sender, batch)
                for complete in self._polls(batch):
                    if complete and (acknowledged is None or await acknowledged()):
                        break
                    await anyio.sleep(POLL_SECONDS)

    def run_blocking(
        self, send: Callable[[int, int, Letter], object], acknowledged: Callable[[], bool]
    ) -> None:
        """As `run`, with a thread for each sender."""

        def send_all(sender: int, batch: list[Letter]) -> None:
            for letter in batch[sender :: self.width]:
                self._sent_at[letter.number] = perf_counter()
                send(sender, self.receiver_of(letter.number), letter)

        with ThreadPoolExecutor(self.width) as senders:
            for batch in self._warm_up, self._timed:
                with self._clock():
                    list(senders.map(send_all, range(self.width), [batch] * self.width))
                    for complete in self._polls(batch):
                        if complete and acknowledged():
                            break
                        time.sleep(POLL_SECONDS)

    def figures(self) -> Figures:
        """The figures of the run, provided that every message arrived once and unchanged."""
        counts = Counter(self._arrivals)
        lost, doubled = len(self._letters) - len(counts), self.arrivals - len(counts)
        if lost or doubled or self._altered:
            raise WrongResult(f"{lost} messages lost, {doubled} doubled and {self._altered} altered")
        return {
            "per_second": len(self._timed) / self._seconds,
            "cpu_us": self._cpu_seconds / len(self._timed) * 1e6,
            **percentiles(self._arrived_at[each.number] - self._sent_at[each.number] for each in self._timed),
        }

    @contextmanager
    def _clock(self) -> Iterator[None]:
        started, cpu_started = perf_counter(), time.process_time()
        yield
        self._seconds, self._cpu_seconds = perf_counter() - started, time.process_time() - cpu_started

    def _polls(self, batch: list[Letter]) -> Iterator[bool]:
        """Say, again and again, whether all of `batch` has arrived, until nothing has moved for too long."""
        expected = batch[-1].number + 1
        seen, moved_at = self.arrivals, perf_counter()
        while perf_counter() - moved_at < STALL_SECONDS:
            yield self.arrivals >= expected
            if self.arrivals > seen:
                seen, moved_at = self.arrivals, perf_counter()
        raise WrongResult(f"Stalled awaiting messages or acks: {self.arrivals} of {expected} have arrived")
