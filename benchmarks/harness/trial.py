"""One trial, in this process: `python -m benchmarks.harness.trial SUITE CONTENDER`.

The runner starts this once per trial. It is also the command to put under a profiler.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from .machine import SCRATCH
from .suite import Contender, Trial, Unavailable, load_suite


def outcome_of(contender: Contender, trial: Trial) -> dict[str, Any]:
    try:
        return {"figures": contender.run(trial)}
    except Unavailable as error:
        return {"skipped": str(error)}
    except ModuleNotFoundError as error:
        if str(error.name).startswith(("meshcore", "benchmarks")):
            raise
        return {"skipped": f"{error.name} is not installed: run benchmarks/setup.sh"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("contender")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--scratch", type=Path, default=SCRATCH)
    parser.add_argument("--output", type=argparse.FileType("w"), default="-")
    args = parser.parse_args()

    contenders = load_suite(args.suite).contenders
    if args.contender not in contenders:
        parser.error(f"the contenders of {args.suite} are {list(contenders)}")
    args.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        outcome = outcome_of(contenders[args.contender], Trial(Path(folder), args.quick))
    print(json.dumps(outcome), file=args.output, flush=True)


if __name__ == "__main__":
    main()
