"""The vocabulary of a suite: contenders that return figures, and targets for those figures."""

import importlib
import inspect
import pkgutil
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal, TypeVar, cast

import anyio
from attrs import Factory, frozen

from .. import suites

ROOT = Path(__file__).parents[2]

Figures = dict[str, float]
Loop = Literal["trio", "asyncio", "uvloop"]


class Unavailable(Exception):
    """A contender cannot run on this machine. The message says what to install."""


@frozen
class Trial:
    """One run of one contender, in a process of its own."""

    folder: Path  # empty, on a real disk, and removed afterwards
    quick: bool

    def size(self, full: int) -> int:
        """`full`, or a twentieth of it under --quick."""
        return max(1, full // 20) if self.quick else full


Measure = Callable[[Trial], Figures | Awaitable[Figures]]
M = TypeVar("M", bound=Measure)


@frozen
class Metric:
    """A column of the table."""

    key: str
    heading: str
    better: Literal["higher", "lower"] = "lower"


@frozen
class Target:
    """What a contender must reach, and what it aims for.

    With `against`, these are ratios to the best of the contenders named there, and above 1 is always better.
    Without it, they are figures in the metric's own unit.
    """

    contender: str
    metric: str
    must: float | None = None
    goal: float | None = None
    against: Sequence[str] = ()


@frozen
class Contender:
    """A row of the table."""

    name: str
    measure: Measure
    loop: Loop
    note: str

    def run(self, trial: Trial) -> Figures:
        if not inspect.iscoroutinefunction(self.measure):
            return cast(Figures, self.measure(trial))
        measure = cast(Callable[[Trial], Awaitable[Figures]], self.measure)
        if self.loop == "uvloop":
            return anyio.run(measure, trial, backend_options={"use_uvloop": True})
        return anyio.run(measure, trial, backend=self.loop)


@frozen
class Suite:
    title: str
    about: str
    metrics: Sequence[Metric]
    targets: Sequence[Target] = ()
    plot: bool = False  # draw the first metric as bars
    timeout_seconds: float = 300  # for each trial
    contenders: dict[str, Contender] = Factory(dict)

    def contender(self, name: str, *, loop: Loop = "trio", note: str = "") -> Callable[[M], M]:
        """Register a function from a `Trial` to its figures. An async one runs on `loop`."""

        def register(measure: M) -> M:
            self.contenders[name] = Contender(name, measure, loop, note)
            return measure

        return register

    def borrow(self, other: "Suite", *names: str) -> None:
        """Run some of another suite's contenders here too, so that ratios come from one run."""
        self.contenders.update({name: other.contenders[name] for name in names})

    def metric(self, key: str) -> Metric:
        return {metric.key: metric for metric in self.metrics}[key]


def suite_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(suites.__path__) if module.name[0] != "_"]


def load_suite(name: str) -> Suite:
    suite: Suite = importlib.import_module(f"{suites.__name__}.{name}").suite
    known = {*suite.contenders, *(metric.key for metric in suite.metrics)}
    for target in suite.targets:
        if unknown := {target.contender, target.metric, *target.against} - known:
            raise ValueError(f"A target of {name} names no contender or metric of it: {sorted(unknown)}")
    return suite
