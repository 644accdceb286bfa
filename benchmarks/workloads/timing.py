"""Small tools that the workloads share."""

import gc
from collections.abc import Iterable

from ..harness import Figures


class WrongResult(Exception):
    """A contender lost, doubled or altered a message, so its figures mean nothing."""


def percentiles(seconds: Iterable[float]) -> Figures:
    ordered = sorted(seconds)
    return {f"p{rank}_ms": ordered[len(ordered) * rank // 100] * 1000 for rank in (50, 99)}


def hide_from_collector() -> None:
    """Keep the benchmark's own payloads from lengthening a contender's garbage collections."""
    gc.collect()
    gc.freeze()
