"""persist-queue: a `SQLiteAckQueue` for each inbox, in a file of its own so that their syncs overlap."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from persistqueue import Empty, SQLiteAckQueue

from ..harness import Figures
from ..workloads.fan import Fan
from ..workloads.letters import Letter
from ..workloads.round_trip import Echo, round_trip_blocking


class Inbox:
    def __init__(self, path: Path) -> None:
        self._queue = SQLiteAckQueue(str(path), multithreading=True)
        self.acks = 0

    def put(self, key: str, text: str, data: Any) -> None:
        self._queue.put((key, text, data))

    def handle_one(self, handler: Callable[[str, str, Any], Any]) -> Any:
        item = None
        while item is None:
            # A `get` can miss the wake-up of a simultaneous `put`; a short timeout bounds what that costs.
            with suppress(Empty):
                item = self._queue.get(timeout=0.1, raw=True)
        result = handler(*item["data"])
        self._queue.ack(id=item["pqid"])
        self.acks += 1
        return result

    def serve_in_thread(self, handler: Callable[[str, str, Any], Any]) -> None:
        def serve() -> None:
            while True:
                self.handle_one(handler)

        Thread(target=serve, daemon=True).start()


def fan(folder: Path, each: int) -> Figures:
    workload = Fan(each)
    inboxes = [Inbox(folder / str(index)) for index in range(workload.width)]
    for inbox in inboxes:
        inbox.serve_in_thread(lambda key, text, data: workload.arrived(text, data))
    workload.run_blocking(
        lambda sender, receiver, letter: inboxes[receiver].put(letter.key, letter.text, letter.data),
        lambda: sum(inbox.acks for inbox in inboxes) == workload.arrivals,
    )
    return workload.figures()


def ask_and_answer(folder: Path, count: int) -> Figures:
    requests, replies = Inbox(folder / "requests"), Inbox(folder / "replies")

    def ask(letter: Letter) -> Echo:
        requests.put(letter.key, letter.text, letter.data)
        echo: Echo = replies.handle_one(lambda key, text, data: (text, data))
        return echo

    requests.serve_in_thread(replies.put)
    return round_trip_blocking(ask, count)
