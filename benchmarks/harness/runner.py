"""Run a suite's contenders in turn, each trial in a fresh process."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from attrs import Factory, define

from .suite import ROOT, Figures, Suite


@define
class Result:
    """Every trial of one contender, or why there are none."""

    trials: list[Figures] = Factory(list)
    skipped: str | None = None
    failed: str | None = None

    def values(self, key: str) -> list[float]:
        return [] if self.failed else [figures[key] for figures in self.trials if key in figures]

    def median(self, key: str) -> float | None:
        return statistics.median(values) if (values := self.values(key)) else None


Results = dict[str, Result]


class TrialFailed(Exception):
    pass


def run_suite(
    name: str, suite: Suite, contenders: Sequence[str], *, runs: int, quick: bool, scratch: Path
) -> Results:
    """Interleave the contenders, so that a slow minute of the machine falls on all of them alike."""
    results = {contender: Result() for contender in contenders}
    for run in range(1, runs + 1):
        for contender, result in results.items():
            if result.skipped or result.failed:
                continue
            print(f"{name} {run}/{runs}: {contender}", file=sys.stderr)
            try:
                _run_trial([name, contender, *["--quick"] * quick], result, scratch, suite.timeout_seconds)
            except TrialFailed as error:
                result.failed = str(error)
    return results


def _run_trial(arguments: list[str], result: Result, scratch: Path, timeout_seconds: float) -> None:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        output, log = Path(folder, "outcome.json"), Path(folder, "log")
        arguments = [*arguments, "--scratch", folder, "--output", str(output)]
        try:
            _run_module("benchmarks.harness.trial", arguments, log, timeout_seconds)
        except TrialFailed:
            print(log.read_text(errors="replace")[-6000:], file=sys.stderr)
            raise
        outcome = json.loads(output.read_text())
    result.skipped = outcome.get("skipped")
    if not result.skipped:
        result.trials.append(outcome["figures"])


def _run_module(module: str, arguments: list[str], log: Path, timeout_seconds: float) -> None:
    with log.open("wb") as sink:
        command = [sys.executable, "-m", module, *arguments]
        process = subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, process_group=0
        )
    try:
        if code := process.wait(timeout_seconds):
            raise TrialFailed(f"exit code {code}")
    except subprocess.TimeoutExpired:
        raise TrialFailed(f"not finished after {timeout_seconds:g} s") from None
    finally:
        # The group holds the trial's servers, which must not outlive a crash, a timeout or Ctrl-C.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
