"""What a load test found."""

from collections import Counter, defaultdict
from math import ceil
from typing import Self, TypeAlias

import attrs

from meshcore.testing import Violation

Samples: TypeAlias = dict[int, float]
"""For each message's number, the seconds since it was due to be sent."""

MAX_POINTS = 120
MAX_VIOLATIONS = 100


@attrs.frozen
class Percentiles:
    p50_ms: float
    p90_ms: float
    p99_ms: float
    max_ms: float

    @classmethod
    def of(cls, seconds: list[float]) -> Self | None:
        if not seconds:
            return None
        ranked = sorted(seconds)
        return cls(*(round(1000 * ranked[ceil(share * len(ranked)) - 1], 3) for share in (0.5, 0.9, 0.99, 1)))


@attrs.frozen
class Point:
    """The messages that were due in one slice of the run."""

    second: float
    delivered: int
    latency: Percentiles | None


@attrs.define
class Tally:
    confirmed: Samples = attrs.field(factory=dict)
    delivered: Samples = attrs.field(factory=dict)
    acknowledged: set[int] = attrs.field(factory=set)
    refused: Counter[str] = attrs.field(factory=Counter)
    offered: int = 0
    in_flight: int = 0
    shed: int = 0
    retries: int = 0
    redelivered: int = 0
    last_ack_second: float = 0


@attrs.frozen
class Report:
    rate: float
    seconds: float
    offered: int
    sent: int
    """Confirmed by a receipt."""
    acknowledged: int
    refused: dict[str, int]
    unanswered: int
    """Sends that had neither a receipt nor a refusal when time ran out."""
    shed: int
    """Sends that were never made, because too many were unanswered."""
    retries: int
    redelivered: int
    acknowledged_per_second: float
    latencies: dict[str, Percentiles | None]
    """From when a message was due, to its receipt (`send`) and to its first `delivery`."""
    violation_count: int
    violations: list[Violation]
    series: list[Point]

    @classmethod
    def of(cls, tally: Tally, rate: float, seconds: float, violations: list[Violation]) -> Self:
        step = ceil(seconds / MAX_POINTS) if seconds > 5 else 0.25
        slices: defaultdict[float, list[float]] = defaultdict(list)
        for number, latency in tally.delivered.items():
            slices[number / rate // step].append(latency)
        return cls(
            rate=rate,
            seconds=seconds,
            offered=tally.offered,
            sent=len(tally.confirmed),
            acknowledged=len(tally.acknowledged),
            refused=dict(tally.refused),
            unanswered=tally.offered - len(tally.confirmed) - tally.refused.total() - tally.shed,
            shed=tally.shed,
            retries=tally.retries,
            redelivered=tally.redelivered,
            acknowledged_per_second=round(len(tally.acknowledged) / max(seconds, tally.last_ack_second), 1),
            latencies={
                "send": Percentiles.of(list(tally.confirmed.values())),
                "delivery": Percentiles.of(list(tally.delivered.values())),
            },
            violation_count=len(violations),
            violations=violations[:MAX_VIOLATIONS],
            series=[
                Point(n * step, len(slices[n]), Percentiles.of(slices[n]))
                for n in range(ceil(seconds / step))
            ],
        )
