"""Run meshcore beside its peers. A whole run also rewrites its tables in docs/performance.md."""

import argparse
import json
import os
import sys
from datetime import date
from pathlib import Path

from attrs import asdict

from .harness import machine
from .harness.publish import publish
from .harness.report import score, tables
from .harness.runner import run_suite
from .harness.suite import ROOT, load_suite, suite_names

RESULTS = ROOT / "benchmarks/results"
RUNS_TO_PUBLISH = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(suite_names())} (default: all)")
    add("--runs", type=int, metavar="N", help="trials of each contender (default: 3, or 1 with --quick)")
    add("--quick", action="store_true", help="small sizes, to see that everything runs")
    add("--only", action="append", metavar="TEXT", help="contenders with this in their name; may be repeated")
    add("--check", action="store_true", help="exit 1 if a target is missed or not measured")
    add("--scratch", type=Path, default=machine.SCRATCH, metavar="DIR", help="a folder on the disk to test")
    args = parser.parse_args()

    if unknown := set(args.suites) - set(suite_names()):
        parser.error(f"no suite called {', '.join(sorted(unknown))}: choose from {', '.join(suite_names())}")
    if args.runs is None:
        args.runs = 1 if args.quick else RUNS_TO_PUBLISH
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    args.suites = args.suites or suite_names()
    if not any(chosen(name, args.only) for name in args.suites):
        parser.error(f"no contender has {' or '.join(args.only)} in its name")
    args.scratch = args.scratch.resolve()
    args.scratch.mkdir(parents=True, exist_ok=True)
    if machine.filesystem(args.scratch) in {"tmpfs", "ramfs"}:
        parser.error(f"{args.scratch} is held in memory, where a sync is free: give --scratch a real disk")
    return args


def chosen(suite_name: str, only: list[str] | None) -> list[str]:
    names = load_suite(suite_name).contenders
    return [name for name in names if not only or any(text.lower() in name.lower() for text in only)]


def benchmark(name: str, args: argparse.Namespace) -> bool:
    """Run one suite, report it, and say whether it went well."""
    suite = load_suite(name)
    record = {
        "date": date.today().isoformat(),
        "hardware": machine.hardware(args.scratch),
        "versions": machine.versions(),
        "load_at_start": round(os.getloadavg()[0], 2),
        "quick": args.quick,
    }
    contenders = chosen(name, args.only)
    results = run_suite(name, suite, contenders, runs=args.runs, quick=args.quick, scratch=args.scratch)
    provenance = f"Median of {args.runs}, by `python -m benchmarks {name}` on {record['date']}."
    provenance += f"\n{record['hardware']}."
    print(f"\n{suite.title}\n\n{tables(suite, results)}\n\n{provenance}\n", flush=True)

    failed = any(result.failed for result in results.values())
    whole = args.runs >= RUNS_TO_PUBLISH and not (args.quick or args.only or failed)
    record["contenders"] = {contender: asdict(result) for contender, result in results.items()}
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / (f"{name}.json" if whole else f"{name}.partial.json")
    path.write_text(json.dumps(record, indent=2) + "\n")
    if whole:
        publish(name, suite, results, provenance)
    print(f"Wrote {path.relative_to(ROOT)}{' and docs/performance.md' * whole}\n", file=sys.stderr)

    verdicts = {score(each, suite, results).verdict for each in suite.targets if each.contender in results}
    return not failed and not (args.check and verdicts & {"missed", "not measured"})


def main() -> int:
    args = parse_arguments()
    went_well = [benchmark(name, args) for name in args.suites if chosen(name, args.only)]
    return 0 if all(went_well) else 1


if __name__ == "__main__":
    sys.exit(main())
