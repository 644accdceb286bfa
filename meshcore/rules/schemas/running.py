"""A compiled schema, and the metered run of one payload through it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .faults import Fault

MAX_STEPS = 24_000
MAX_NESTING = 280  # four subschemas for each level of the deepest payload

Seen = set[Any] | None  # keys or indexes evaluated so far; None unless an unevaluated* keyword asks
Check = Callable[["Run", Any, Seen], Fault | None]
Checks = Iterator[tuple[Iterable[type], Check]]  # each with the kinds of value that it applies to

KINDS: tuple[type, ...] = (dict, list, str, int, float, bool, type(None))


class OverBudget(Exception):
    pass


class Node:
    """A compiled subschema: for each kind of JSON value, the checks that apply to it."""

    __slots__ = ("checks", "tracks")

    def __init__(self) -> None:
        self.checks: dict[type, tuple[Check, ...]] = dict.fromkeys(KINDS, ())
        self.tracks = False

    def add(self, kinds: Iterable[type], check: Check) -> None:
        for kind in kinds:
            self.checks[kind] += (check,)


class Run:
    """One payload's check. Whatever loops, here or in a keyword, pays for each turn."""

    __slots__ = ("budget", "nesting", "steps")

    def __init__(self, budget: int = MAX_STEPS) -> None:
        self.budget = budget
        self.steps = self.nesting = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.budget:
            raise OverBudget

    def check(self, node: Node, value: Any, seen: Seen) -> Fault | None:
        checks = node.checks.get(type(value))
        if checks is None:
            return ("is not a JSON value",)
        self.steps += len(checks) or 1
        if self.steps > self.budget or self.nesting > MAX_NESTING:
            raise OverBudget
        if not checks:
            return None
        own: Seen = set() if seen is not None or node.tracks else None
        self.nesting += 1
        for check in checks:
            if fault := check(self, value, own):
                self.nesting -= 1
                return fault
        self.nesting -= 1
        if own and seen is not None:
            self.spend(1 + len(own) // 8)
            seen |= own
        return None

    def identity(self, value: Any) -> str:
        """Text that is equal for equal JSON values. Unlike numbers, text has no predictable hash."""
        if isinstance(value, list):
            self.spend(2)
            text = f"[{','.join([self.identity(item) for item in value])}]"
        elif isinstance(value, dict):
            self.spend(3 + len(value))
            text = f"{{{','.join(sorted([f'{key!r}:{self.identity(value[key])}' for key in value]))}}}"
        elif type(value) is float:
            self.spend(1)
            text = hex(int(value)) if value.is_integer() else value.hex()
        else:
            text = hex(value) if type(value) is int else repr(value)
        self.spend(1 + len(text) // 64)
        return text
