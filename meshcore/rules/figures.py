"""Answer latency, kept as a histogram of bounded size. Each bucket is a tenth wider than the last."""

from math import ceil, log

_SHORTEST_SECONDS = 0.0001
_GROWTH = 1.1


def count_latency(buckets: dict[int, int], seconds: float) -> None:
    bucket = round(log(max(seconds / _SHORTEST_SECONDS, 1), _GROWTH))
    buckets[bucket] = buckets.get(bucket, 0) + 1


def histogram(buckets: dict[int, int]) -> list[tuple[float, int]]:
    return [(round(_SHORTEST_SECONDS * _GROWTH**bucket, 6), n) for bucket, n in sorted(buckets.items())]


def percentile(buckets: dict[int, int], fraction: float) -> float | None:
    rank = ceil(sum(buckets.values()) * fraction)
    for seconds, count in histogram(buckets):
        rank -= count
        if rank <= 0:
            return seconds
    return None
