"""Calls that are waiting on this node, each parked under the key of what it waits for.

Nothing here is stored. A key is a participant's id for its mail, a channel's id for its history, or a tuple.
"""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf

from .calls import Call


class Waiting:
    def __init__(self) -> None:
        self.parked: dict[Hashable, dict[Call, None]] = {}
        self.stirred: dict[Hashable, None] = {}
        """Keys whose calls must run again in this cycle. A dict, since order must not vary between runs."""
        self.sated: dict[Hashable, Hashable] = {}
        """For a key, the crowd that has had all there is since it was last stirred."""
        self._alarms: dict[Hashable, float] = {}
        self._due: list[tuple[float, int, Hashable]] = []
        self._tickets = count()

    def __iter__(self) -> Iterator[Call]:
        return iter([call for calls in self.parked.values() for call in calls])

    @property
    def next_alarm(self) -> float:
        return self._due[0][0] if self._due else inf

    def park(self, call: Call, key: Hashable, alarm: float) -> None:
        if call.key != key:
            self.unpark(call)
            call.key = key
            self.parked.setdefault(key, {})[call] = None
        if alarm < self._alarms.get(key, inf):
            self._alarms[key] = alarm
            heappush(self._due, (alarm, next(self._tickets), key))
            if len(self._due) > 1_000 + 2 * len(self._alarms):
                self._due = [entry for entry in self._due if self._alarms.get(entry[2]) == entry[0]]
                heapify(self._due)

    def unpark(self, call: Call) -> None:
        if call.key is not None:
            calls = self.parked[call.key]
            del calls[call]
            if not calls:
                del self.parked[call.key]
                self._alarms.pop(call.key, None)
            call.key = None

    def stir(self, key: Hashable) -> None:
        if key in self.parked:
            self.stirred[key] = None
            self.sated.pop(key, None)

    def stir_all(self) -> None:
        self.stirred, self.sated = dict.fromkeys(self.parked), {}

    def ring(self, now: float) -> None:
        while self._due and self._due[0][0] <= now:
            alarm, _, key = heappop(self._due)
            if self._alarms.get(key) == alarm:
                del self._alarms[key]
                self.stir(key)
