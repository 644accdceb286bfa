"""Simulate mixed traffic under one seed after another."""

import argparse
import sys
import time
from collections import Counter
from typing import Any

from meshcore.testing import events, run_mixed_traffic

from .rig import conclude


def run(seeds: range) -> dict[str, Any]:
    began, failed = time.process_time(), list[int]()
    seen, injected = Counter[str](), Counter[str]()
    for done, seed in enumerate(seeds, 1):
        result = run_mixed_traffic(seed)
        if result.failed:
            failed.append(seed)
            print(result.report(), file=sys.stderr)
        seen.update(type(event).__name__ for event in result.history.events)
        injected.update(fault.kind for fault in result.history.of(events.Fault))
        if done % 1_000 == 0:
            print(f"{done:,} seeds, {len(failed)} failed", file=sys.stderr)
    return {
        "seeds": len(seeds),
        "messages": seen["Stored"],
        "deliveries": seen["Delivered"],
        "injected": dict(injected),
        "cpu_seconds": round(time.process_time() - began),
        "faults": failed,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    conclude(run(range(options.first, options.first + options.seeds)))
