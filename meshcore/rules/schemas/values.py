"""Keywords that judge a value by itself."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from .faults import BadSchema, Fault, Path, one_of, shown
from .patterns import matches
from .running import KINDS, Check, Checks, OverBudget, Run, Seen

if TYPE_CHECKING:
    from .compiler import Compiler

_NUMBER = (int, float)
TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "object": ("an object", (dict,)),
    "array": ("an array", (list,)),
    "string": ("a string", (str,)),
    "number": ("a number", _NUMBER),
    "integer": ("an integer", _NUMBER),
    "boolean": ("true or false", (bool,)),
    "null": ("null", (type(None),)),
}
BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[Any, Any], bool], str]] = {
    "minimum": (_NUMBER, operator.ge, "must be at least {}"),
    "maximum": (_NUMBER, operator.le, "must be at most {}"),
    "exclusiveMinimum": (_NUMBER, operator.gt, "must be more than {}"),
    "exclusiveMaximum": (_NUMBER, operator.lt, "must be less than {}"),
    "minLength": ((str,), operator.ge, "must have a length of at least {}"),
    "maxLength": ((str,), operator.le, "must have a length of at most {}"),
    "minItems": ((list,), operator.ge, "must have at least {} item(s)"),
    "maxItems": ((list,), operator.le, "must have at most {} item(s)"),
    "minProperties": ((dict,), operator.ge, "must have at least {} field(s)"),
    "maxProperties": ((dict,), operator.le, "must have at most {} field(s)"),
}


def type_names(schema: dict[str, Any]) -> list[str]:
    named = schema.get("type", [*TYPES])
    if isinstance(named, str):
        return [named] if named in TYPES else []
    # Vetting allows no longer list, but a union looks at its branches before they are vetted.
    return [name for name in TYPES if isinstance(named, list) and name in named[: len(TYPES)]]


def kinds_of(names: Iterable[str]) -> set[type]:
    return {kind for name in names for kind in TYPES[name][1]}


def must_be(names: Iterable[str]) -> Fault:
    return ("must be " + " or ".join(TYPES[name][0] for name in dict.fromkeys(names)),)


def types(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    names = type_names(schema)
    fault = must_be(names)
    yield set(KINDS) - kinds_of(names), lambda run, value, seen: fault
    if "integer" in names and "number" not in names:
        yield (float,), lambda run, value, seen: None if value.is_integer() else fault


def choices(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    def among(options: list[Any]) -> Checks:
        texts = {option for option in options if isinstance(option, str)}
        try:
            others = {compiler.setup.identity(option) for option in options if not isinstance(option, str)}
        except OverBudget:
            raise BadSchema(path, "has too many large values in enum or const") from None
        fault = (one_of(options),)
        kinds = {type(option) for option in options}
        kinds = (kinds | {*_NUMBER} if kinds & {*_NUMBER} else kinds) - {str}
        yield (str,), lambda run, value, seen: None if value in texts else fault
        yield kinds, lambda run, value, seen: None if run.identity(value) in others else fault
        yield set(KINDS) - kinds - {str}, lambda run, value, seen: fault

    if "const" in schema:
        yield from among([schema["const"]])
    if "enum" in schema:
        yield from among(schema["enum"])


def bounds(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    def bound(keyword: str) -> tuple[Iterable[type], Check]:
        kinds, holds, reason = BOUNDS[keyword]
        limit = schema[keyword]
        fault = (reason.format(shown(limit)),)
        if kinds is _NUMBER:
            return kinds, lambda run, value, seen: None if holds(value, limit) else fault
        return kinds, lambda run, value, seen: None if holds(len(value), limit) else fault

    return (bound(keyword) for keyword in BOUNDS if keyword in schema)


def _ratio(number: float) -> tuple[int, int]:
    """A number as it was written, so that 19.99 is a multiple of 0.01."""
    return (number, 1) if isinstance(number, int) else Decimal(repr(number)).as_integer_ratio()


def multiple(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    top, bottom = _ratio(schema["multipleOf"])
    fault = (f"must be a multiple of {shown(schema['multipleOf'])}",)

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
        if isinstance(value, float) and not math.isfinite(value):
            return fault
        above, below = _ratio(value)
        above, below = above * bottom, below * top
        run.spend((6 if isinstance(value, float) else 1) + (above.bit_length() + below.bit_length()) // 32)
        return fault if above % below else None

    yield _NUMBER, check


def pattern(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    parts = compiler.pattern(schema["pattern"], (*path, "pattern"))
    fault = (f"must match the pattern {shown(schema['pattern'])}",)
    yield (str,), lambda run, value, seen: None if matches(run, parts, value) else fault
