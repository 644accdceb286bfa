"""Running a scenario under one seed after another."""

import logging
import os
import random
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import attrs
import trio
import trio.testing
from trio._core import _run as scheduler

from ..model.limits import Limits
from .checker import Violation, check
from .cluster import Cluster
from .faults import Dice, Faults
from .history import History
from .simulation import NotDrained, Simulation
from .timeline import timeline

Scenario: TypeAlias = Callable[[Simulation], Awaitable[object]]

SEED_VARIABLE = "MESHCORE_SEED"
MAX_NODES = 16


@attrs.frozen
class Run:
    """How one seed went."""

    seed: int
    history: History = attrs.field(repr=False)
    violations: list[Violation]
    error: BaseException | None
    """What the scenario raised, or an `assert` in a handler."""

    @property
    def failed(self) -> bool:
        return bool(self.violations) or self.error is not None

    def report(self) -> str:
        causes = [str(violation) for violation in self.violations[:5]]
        if self.error is not None:
            causes.insert(0, f"{type(self.error).__name__}: {self.error}")
        story = timeline(self.history, self.violations[0].message_ids if self.violations else ())
        verdict = f"Seed {self.seed} {'failed' if self.failed else 'passed'}."
        return "\n".join([f"{verdict} To run it alone, set {SEED_VARIABLE}={self.seed}.", *causes, "", story])


class SimulationFailed(AssertionError):
    def __init__(self, run: Run) -> None:
        super().__init__(run.report())
        self.run = run


def simulate(
    scenario: Scenario,
    *,
    seeds: int | Iterable[int] = 100,
    nodes: int = 1,
    faults: Faults | None = None,
    limits: Limits | None = None,
    time_limit: float = 7_200,
) -> None:
    """Run `async def scenario(sim)` under each seed, and raise `SimulationFailed` at the first to fail.

    `seeds` is how many, or which. `time_limit` is in virtual seconds.
    """
    __tracebackhide__ = True
    chosen = list(range(seeds) if isinstance(seeds, int) else seeds)
    if not chosen:
        raise ValueError("`seeds` is empty, so nothing would be tested.")
    if only := os.environ.get(SEED_VARIABLE, "").strip():
        chosen = [int(only)]
    for seed in chosen:
        run = run_seed(scenario, seed, nodes=nodes, faults=faults, limits=limits, time_limit=time_limit)
        if run.failed:
            raise SimulationFailed(run) from run.error


def run_seed(
    scenario: Scenario,
    seed: int,
    *,
    nodes: int = 1,
    faults: Faults | None = None,
    limits: Limits | None = None,
    time_limit: float = 7_200,
) -> Run:
    """One run, failed or not. The same arguments always give the same history."""
    if not 1 <= nodes <= MAX_NODES:
        raise ValueError(f"`nodes` must be from 1 to {MAX_NODES}.")
    if trio.lowlevel.in_trio_run():
        raise RuntimeError(
            "A simulation has its own event loop. Start it from a plain `def`, not an `async def`."
        )
    dice = Dice(seed)
    dice.load(faults or Faults())
    clock = trio.testing.MockClock(autojump_threshold=0)
    with _seeded(seed), _actor_crashes() as crashes:
        history, error = trio.run(_play, scenario, nodes, limits or Limits(), dice, time_limit, clock=clock)
    violations = check(history, limits or Limits()) if history.audited else []
    return Run(seed, history, violations, crashes[0] if crashes else error)


async def _play(
    scenario: Scenario, nodes: int, limits: Limits, dice: Dice, time_limit: float
) -> tuple[History, BaseException | None]:
    error: BaseException | None = None
    try:
        async with trio.open_nursery() as nursery:
            cluster = Cluster(nodes, limits, dice, nursery)
            await trio.testing.wait_all_tasks_blocked()
            simulation = Simulation(cluster)
            with trio.move_on_after(time_limit) as patience:
                try:
                    await scenario(simulation)
                    await simulation.settle()
                except* Exception as group:
                    error = group
                # A scenario that fails may be a victim of a broken promise, so there is an audit all the same.
                dice.load(Faults.only())
                cut_short = error is not None and not isinstance(_first(error), NotDrained)
                await cluster.history.audit(drained=() if cut_short else simulation.readers)
            if patience.cancelled_caught:
                raise TimeoutError(f"The scenario was still waiting after {time_limit:g} virtual seconds.")
            nursery.cancel_scope.cancel()
    except* (KeyboardInterrupt, SystemExit):
        raise
    except* BaseException as group:  # pytest's own failures are not Exceptions.
        error = error or group
    return cluster.history, _first(error)


def _first(error: BaseException | None) -> BaseException | None:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Fix trio's order of tasks, by the switch that it keeps for Hypothesis, and the `random` module."""
    was = scheduler._ALLOW_DETERMINISTIC_SCHEDULING, scheduler._r.getstate(), random.getstate()
    vars(scheduler)["_ALLOW_DETERMINISTIC_SCHEDULING"] = True
    scheduler._r.seed(seed)
    random.seed(f"scenario {seed}")
    try:
        yield
    finally:
        vars(scheduler)["_ALLOW_DETERMINISTIC_SCHEDULING"] = was[0]
        scheduler._r.setstate(was[1])
        random.setstate(was[2])


@contextmanager
def _actor_crashes() -> Iterator[list[BaseException]]:
    """The mesh would log every injected fault. Keep only what it should never have to log."""
    crashes: list[BaseException] = []

    def sift(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and record.exc_info and record.exc_info[1]:
            crashes.append(record.exc_info[1])
        return False

    log = logging.getLogger("meshcore")
    log.addFilter(sift)
    try:
        yield crashes
    finally:
        log.removeFilter(sift)
