"""Checks payloads against the JSON Schemas that owners publish, within a fixed number of steps.

jsonschema decides whether a schema is well formed. Payloads are checked by closures compiled here,
because its own walk cannot be metered and is too slow for the commit cycle even on honest input.
`format` is an annotation, as in draft 2020-12.
"""

from __future__ import annotations

import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any
from urllib.parse import unquote

__all__ = ["payload_fault", "schema_fault"]

_MAX_BYTES = 32_768
_MAX_VALUES = 4_000
_MAX_SUBSCHEMAS = 1_000
_MAX_DEPTH = 64
_MAX_PATTERN_LENGTH = 1_000
_MAX_PATTERN_WEIGHT = 16_000  # RE2 instructions in one schema, roughly
_MAX_STEPS = 24_000
_QUICK_STEPS = 300
_MAX_NESTING = 280  # four subschemas for each level of the deepest payload

_Path = tuple[str | int, ...]
_Fault = tuple[Any, ...]  # the path to a value, then what is wrong with it
_Seen = set[Any] | None  # keys or indexes evaluated so far; None unless an unevaluated* keyword asks
_Check = Callable[["_Run", Any, _Seen], _Fault | None]

_NUMBER = (int, float)
_KINDS: tuple[type, ...] = (dict, list, str, int, float, bool, type(None))
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "object": ("an object", (dict,)),
    "array": ("an array", (list,)),
    "string": ("a string", (str,)),
    "number": ("a number", _NUMBER),
    "integer": ("an integer", _NUMBER),
    "boolean": ("true or false", (bool,)),
    "null": ("null", (type(None),)),
}
_BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[Any, Any], bool], str]] = {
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
_DIALECT = re.compile(r"https?://json-schema\.org/(?:(draft-0[467])/|draft/(?:2019-09|2020-12)/)?schema#?")


def schema_fault(schema: object) -> str | None:
    """Say why a schema cannot be published, or return None."""
    try:
        _check_size(schema)
        try:
            text = json.dumps(schema, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
        except (TypeError, ValueError):
            raise _BadSchema((), "must hold only JSON values, with no NaN or lone surrogate") from None
        if len(text) > _MAX_BYTES:
            raise _BadSchema((), f"is larger than {_MAX_BYTES:,} bytes")
        _Compiler(json.loads(text), vet=True).compile()
    except _BadSchema as bad:
        return _sentence("schema", *bad.args)
    return None


def payload_fault(schema_json: str, payload: object) -> str | None:
    """Name a field of the decoded JSON `payload` that does not fit a published schema, or return None."""
    try:
        try:
            fault = _Run(_QUICK_STEPS).check(_compiled(schema_json), payload, None)
        except _OverBudget:
            fault = _long_check(_compiled(schema_json), payload)
    except (_OverBudget, RecursionError):
        return f"data: is too costly to check against this schema (the budget is {_MAX_STEPS:,} steps)"
    return None if fault is None else _sentence("data", fault[:-1], fault[-1])


def _long_check(root: _Node, payload: object) -> _Fault | None:
    return _Run().check(root, payload, None)


# CPython keeps frames in 16 KiB chunks, and maps and unmaps one for every call that crosses an edge.
# A schema that puts its loop on an edge runs sixty times slower. An oversized frame gets a chunk with
# room for the whole check; that costs one mapping, which quick checks are spared.
_long_check.__code__ = _long_check.__code__.replace(co_stacksize=32_768)


@lru_cache(maxsize=256)
def _compiled(schema_json: str) -> _Node:
    return _Compiler(json.loads(schema_json), vet=False).compile()


class _BadSchema(Exception):
    """Carries a path into the schema and what is wrong there."""


class _OverBudget(Exception):
    pass


def _clip(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[:most] + "..."


def _shown(value: object) -> str:
    return _clip(json.dumps(value))


def _sentence(root: str, path: _Path, reason: str) -> str:
    parts = [
        f".{part}" if isinstance(part, str) and re.fullmatch(r"[\w$-]{1,60}", part) else f"[{_shown(part)}]"
        for part in path
    ]
    if len(parts) > 10:
        parts[3:-6] = ["[...]"]
    return f"{root}{''.join(parts)}: {reason}"


# Running a check


class _Node:
    """A compiled subschema: for each kind of JSON value, the checks that apply to it."""

    __slots__ = ("checks", "tracks")

    def __init__(self) -> None:
        self.checks: dict[type, tuple[_Check, ...]] = dict.fromkeys(_KINDS, ())
        self.tracks = False

    def add(self, kinds: Iterable[type], check: _Check) -> None:
        for kind in kinds:
            self.checks[kind] += (check,)


class _Run:
    """One payload's check. Whatever loops, here or in a keyword, pays for each turn."""

    __slots__ = ("budget", "nesting", "steps")

    def __init__(self, budget: int = _MAX_STEPS) -> None:
        self.budget = budget
        self.steps = self.nesting = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.budget:
            raise _OverBudget

    def check(self, node: _Node, value: Any, seen: _Seen) -> _Fault | None:
        checks = node.checks.get(type(value))
        if checks is None:
            return ("is not a JSON value",)
        self.steps += len(checks) or 1
        if self.steps > self.budget or self.nesting > _MAX_NESTING:
            raise _OverBudget
        if not checks:
            return None
        own: _Seen = set() if seen is not None or node.tracks else None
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


# Patterns

# These read owners' patterns, so their repeats are possessive: they cannot backtrack.
_ATOM = r"(?:\\[pP]\{\w+\}|\\[^QpP]|\\[pP][A-Z]|\[\^?+(?:\\.|[^\]\[\\])++\]|[^\\\[()|])"
_LOOKAHEAD = re.compile(rf"\^\(\?([=!])((?:{_ATOM}|\|)*+)\)(?![*+?{{])")
# Anchored, with no choice but where a last repeat ends: one path is live, however large the program.
_ONE_REPEAT = re.compile(rf"\^(?:(?![*+?{{]){_ATOM}(?:\{{\d+\}})?)++(?:[*+?]|\{{\d+,\d*\}})?\$?")


@lru_cache(maxsize=512)  # nothing else keeps a regex, so this bounds the memory of their automata
def _regex(source: str) -> tuple[Any, int]:
    """Compile with RE2. Also returns the most instructions that one byte of text can keep busy."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 192 * 1024
    spelled = re.sub(r"\\u([0-9a-fA-F]{4})|\\.", lambda m: rf"\x{{{m[1]}}}" if m[1] else m[0], source)
    try:
        regex = re2.compile(spelled.encode(), options)
    except re2.error as error:
        raise ValueError(_shown(error.args[0].decode(errors="replace"))) from None
    return regex, min(regex.programsize, 64) if _ONE_REPEAT.fullmatch(source) else regex.programsize


def _split_lookaheads(pattern: str) -> list[tuple[str, bool]]:
    """Regexes that a text must match (True) or must not.

    RE2 has no lookahead, but generators put some right after `^`, where each is simply another match.
    """
    parts, rest = [], pattern
    while found := _LOOKAHEAD.match(rest):
        parts.append((f"^(?:{found[2]})", found[1] == "="))
        rest = "^" + rest[found.end() :]
    depth = 0
    for mark in re.sub(_ATOM, "", rest) if parts else "":
        depth += (mark == "(") - (mark == ")")
        if mark == "|" and depth == 0:  # the lookaheads bind to the first alternative alone
            return [(pattern, True)]
    return [*parts, (rest, True)]


def _matches(run: _Run, parts: list[tuple[str, bool]], text: str) -> bool:
    data = text.encode(errors="surrogatepass")
    for source, wanted in parts:
        regex, width = _regex(source)
        run.spend(8 + (len(data) + 1) * width // 64)
        if (regex.search(data) is not None) != wanted:
            return False
    return True


# Vetting a schema


def _check_size(schema: object) -> None:
    level, count = [schema], 1
    for _ in range(_MAX_DEPTH + 1):
        groups = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list | tuple)
        ]
        if not groups:
            return
        count += sum(map(len, groups))
        if count > _MAX_VALUES:
            raise _BadSchema((), f"holds more than {_MAX_VALUES:,} values")
        level = [value for group in groups for value in group]
    raise _BadSchema((), f"is nested more than {_MAX_DEPTH} deep")


@cache
def _keyword_validators() -> dict[str, Any]:
    """The metaschema as one validator for each keyword. None descends: the compiler visits subschemas."""
    from jsonschema import Draft202012Validator
    from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]

    def inlined(rule: Any, resolver: Any) -> Any:
        if isinstance(rule, list):
            return [inlined(each, resolver) for each in rule]
        if not isinstance(rule, dict):
            return rule
        if "$dynamicRef" in rule:
            return True
        if "$ref" in rule:
            target = resolver.lookup(rule["$ref"])
            return inlined(target.contents, target.resolver)
        return {key: inlined(each, resolver) for key, each in rule.items()}

    rules: dict[str, Any] = {}
    for name in ("core", "applicator", "unevaluated", "validation"):
        found = REGISTRY.resolver().lookup(f"https://json-schema.org/draft/2020-12/meta/{name}")
        rules |= {key: inlined(rule, found.resolver) for key, rule in found.contents["properties"].items()}
    # Earlier drafts' spellings, and `type` without an anyOf that would go on past the first error.
    names = {"enum": [*_TYPES]}
    several = {"minItems": 1, "maxItems": len(_TYPES), "items": names}
    rules["type"] = {"if": {"type": "array"}, "then": several, "else": names}
    rules["$id"] = {"type": "string"}
    rules["definitions"] = {"type": "object"}
    rules["dependencies"] = {"type": "object"}
    return {key: Draft202012Validator(rule) for key, rule in rules.items() if rule is not True}


def _vet_keywords(schema: dict[str, Any], path: _Path) -> None:
    validators = _keyword_validators()
    for keyword, value in schema.items():
        if keyword in ("$dynamicRef", "$recursiveRef"):
            raise _BadSchema((*path, keyword), "is not supported; use $ref")
        if keyword not in validators or (keyword == "type" and isinstance(value, str) and value in _TYPES):
            continue
        if error := next(validators[keyword].iter_errors(value), None):
            raise _BadSchema((*path, keyword, *error.path), f"is not valid: {_clip(error.message, 140)}")


# Compiling a schema


class _Compiler:
    """Turns each subschema into a node, once. A queue stands in for recursion, as $ref chains can be long."""

    def __init__(self, root: Any, *, vet: bool) -> None:
        self.root, self.vet = root, vet
        self.nodes: dict[_Path, _Node] = {}
        self.queue: list[tuple[Any, _Path]] = []
        self.in_place: dict[_Path, list[_Path]] = {}  # which subschemas hand the same value to which
        self.patterns: dict[str, list[tuple[str, bool]]] = {}
        self.pattern_weight = 0
        self.setup = _Run()  # meters the work on enum and const values
        dialect = _DIALECT.fullmatch(str(root.get("$schema"))) if isinstance(root, dict) else None
        self.ref_hides_siblings = bool(dialect and dialect[1])

    def compile(self) -> _Node:
        root = self.node(self.root, ())
        for schema, path in self.queue:
            self.fill(self.nodes[path], schema, path)
        if self.vet:
            try:
                TopologicalSorter(self.in_place).prepare()
            except CycleError as cycle:
                raise _BadSchema(cycle.args[1][0], "refers back to itself in an endless $ref cycle") from None
        return root

    def node(self, schema: Any, path: _Path, *, in_place_of: _Path | None = None) -> _Node:
        if path not in self.nodes:
            if not isinstance(schema, dict | bool):
                raise _BadSchema(path, "must be a schema: an object, true or false")
            if len(self.nodes) == _MAX_SUBSCHEMAS:
                raise _BadSchema((), f"has more than {_MAX_SUBSCHEMAS:,} subschemas")
            self.nodes[path] = _Node()
            self.queue.append((schema, path))
        if in_place_of is not None:
            self.in_place.setdefault(in_place_of, []).append(path)
        return self.nodes[path]

    def child(
        self, schema: dict[str, Any], path: _Path, keyword: str, in_place: bool = False
    ) -> _Node | None:
        if keyword not in schema:
            return None
        return self.node(schema[keyword], (*path, keyword), in_place_of=path if in_place else None)

    def resolve(self, ref: str, path: _Path) -> tuple[Any, _Path]:
        target, at = self.root, []
        if ref != "#" and not ref.startswith("#/"):
            raise _BadSchema(path, f"{_shown(ref)} must be a local pointer, like #/$defs/name")
        for token in unquote(ref).split("/")[1:]:
            key: str | int = token.replace("~1", "/").replace("~0", "~")
            try:
                key = int(key) if isinstance(target, list) and token.isdecimal() else key
                target = target[key]
            except (LookupError, TypeError, ValueError):
                raise _BadSchema(path, f"{_shown(ref)} points to nothing") from None
            at.append(key)
        if not isinstance(target, dict | bool):
            raise _BadSchema(path, f"{_shown(ref)} points to something that is not a schema")
        return target, tuple(at)

    def pattern(self, source: str, path: _Path) -> list[tuple[str, bool]]:
        if source not in self.patterns:
            if len(source) > _MAX_PATTERN_LENGTH:
                raise _BadSchema(path, f"is a pattern of more than {_MAX_PATTERN_LENGTH:,} characters")
            self.patterns[source] = _split_lookaheads(source)
            for part, _ in self.patterns[source] if self.vet else ():
                # Unicode classes and counted repeats are slow to parse even when the program is small.
                repeats = sum(map(int, re.findall(r"(\d{1,4}),?\}", part)))
                self.weigh(100 + len(part) + repeats + 500 * part.lower().count(r"\p"), path)
                try:
                    self.weigh(_regex(part)[0].programsize, path)
                except ValueError as error:
                    raise _BadSchema(path, f"is not a pattern that RE2 can compile: {error}") from None
        return self.patterns[source]

    def weigh(self, weight: int, path: _Path) -> None:
        self.pattern_weight += weight
        if self.pattern_weight > _MAX_PATTERN_WEIGHT:
            limit = f"{_MAX_PATTERN_WEIGHT:,} instructions"
            raise _BadSchema(path, f"takes the patterns past {limit}; use maxLength for long repeats")

    def fill(self, node: _Node, schema: Any, path: _Path) -> None:
        if schema is False:
            node.add(_KINDS, lambda run, value, seen: ("is not allowed",))
        if isinstance(schema, bool):
            return
        if self.vet:
            self.vet_subschema(schema, path)
        if "$ref" in schema:
            target = self.node(*self.resolve(schema["$ref"], (*path, "$ref")), in_place_of=path)
            node.add(_KINDS, lambda run, value, seen: run.check(target, value, seen))
            if self.ref_hides_siblings:
                return
        for rule in sorted({_RULE_OF[keyword] for keyword in schema if keyword in _RULE_OF}):
            for kinds, check in _RULES[rule][0](self, schema, path):
                node.add(kinds, check)
        node.tracks = "unevaluatedProperties" in schema or "unevaluatedItems" in schema

    def vet_subschema(self, schema: dict[str, Any], path: _Path) -> None:
        _vet_keywords(schema, path)
        if not path and "$schema" in schema and not _DIALECT.fullmatch(schema["$schema"]):
            raise _BadSchema(("$schema",), "must name a JSON Schema draft from 4 to 2020-12")
        for keyword in ("$defs", "definitions"):
            for name, definition in schema.get(keyword, {}).items():
                self.node(definition, (*path, keyword, name))
        outer = self.root
        for key in path if "$ref" in schema else ():
            outer = outer[key]
            base = outer.get("$id") if isinstance(outer, dict) else None
            if isinstance(base, str) and not base.startswith("#"):
                raise _BadSchema((*path, "$ref"), "is not supported under a nested $id")

    def outline(self, branch: Any) -> dict[str, Any]:
        """A union's branch, or what it refers to, as a hint of the values it may accept. Not yet vetted."""
        if isinstance(branch, dict) and isinstance(branch.get("$ref"), str):
            try:
                branch = self.resolve(branch["$ref"], ())[0]
            except _BadSchema:
                return {}  # reported, with its place, when the branch itself is compiled
        return branch if isinstance(branch, dict) and "$ref" not in branch else {}


# Keywords. Each rule yields checks, with the kinds of value that they apply to.

_Checks = Iterator[tuple[Iterable[type], _Check]]


def _type_names(schema: dict[str, Any]) -> list[str]:
    named = schema.get("type", [*_TYPES])
    if isinstance(named, str):
        return [named] if named in _TYPES else []
    # Vetting allows no longer list, but a union looks at its branches before they are vetted.
    return [name for name in _TYPES if isinstance(named, list) and name in named[: len(_TYPES)]]


def _kinds_of(names: Iterable[str]) -> set[type]:
    return {kind for name in names for kind in _TYPES[name][1]}


def _must_be(names: Iterable[str]) -> _Fault:
    return ("must be " + " or ".join(_TYPES[name][0] for name in dict.fromkeys(names)),)


def _one_of(options: list[Any]) -> str:
    listed = ", ".join(map(_shown, options[:6])) + (", ..." if options[6:] else "")
    return _clip(f"must be {listed}" if len(options) == 1 else f"must be one of: {listed}", 160)


def _type(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    names = _type_names(schema)
    fault = _must_be(names)
    yield set(_KINDS) - _kinds_of(names), lambda run, value, seen: fault
    if "integer" in names and "number" not in names:
        yield (float,), lambda run, value, seen: None if value.is_integer() else fault


def _choices(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    def among(options: list[Any]) -> _Checks:
        texts = {option for option in options if isinstance(option, str)}
        try:
            others = {compiler.setup.identity(option) for option in options if not isinstance(option, str)}
        except _OverBudget:
            raise _BadSchema(path, "has too many large values in enum or const") from None
        fault = (_one_of(options),)
        kinds = {type(option) for option in options}
        kinds = (kinds | {*_NUMBER} if kinds & {*_NUMBER} else kinds) - {str}
        yield (str,), lambda run, value, seen: None if value in texts else fault
        yield kinds, lambda run, value, seen: None if run.identity(value) in others else fault
        yield set(_KINDS) - kinds - {str}, lambda run, value, seen: fault

    if "const" in schema:
        yield from among([schema["const"]])
    if "enum" in schema:
        yield from among(schema["enum"])


def _bounds(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    def bound(keyword: str) -> tuple[Iterable[type], _Check]:
        kinds, holds, reason = _BOUNDS[keyword]
        limit = schema[keyword]
        fault = (reason.format(_shown(limit)),)
        if kinds is _NUMBER:
            return kinds, lambda run, value, seen: None if holds(value, limit) else fault
        return kinds, lambda run, value, seen: None if holds(len(value), limit) else fault

    return (bound(keyword) for keyword in _BOUNDS if keyword in schema)


def _ratio(number: float) -> tuple[int, int]:
    """A number as it was written, so that 19.99 is a multiple of 0.01."""
    return (number, 1) if isinstance(number, int) else Decimal(repr(number)).as_integer_ratio()


def _multiple(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    top, bottom = _ratio(schema["multipleOf"])
    fault = (f"must be a multiple of {_shown(schema['multipleOf'])}",)

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        if isinstance(value, float) and not math.isfinite(value):
            return fault
        above, below = _ratio(value)
        above, below = above * bottom, below * top
        run.spend((6 if isinstance(value, float) else 1) + (above.bit_length() + below.bit_length()) // 32)
        return fault if above % below else None

    yield _NUMBER, check


def _pattern(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    parts = compiler.pattern(schema["pattern"], (*path, "pattern"))
    fault = (f"must match the pattern {_shown(schema['pattern'])}",)
    yield (str,), lambda run, value, seen: None if _matches(run, parts, value) else fault


def _required(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    names = schema["required"]

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        run.steps += len(names) // 6
        for name in names:
            if name not in value:
                return (name, "is required")
        return None

    yield (dict,), check


def _fields(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    known = {
        name: compiler.node(each, (*path, "properties", name))
        for name, each in schema.get("properties", {}).items()
    }
    patterned = []
    for source, each in schema.get("patternProperties", {}).items():
        at = (*path, "patternProperties", source)
        patterned.append((compiler.pattern(source, at), compiler.node(each, at)))
    others = compiler.child(schema, path, "additionalProperties")
    names = compiler.child(schema, path, "propertyNames")

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        run.steps += len(value) // 2
        for name, field in value.items():
            if names and (fault := run.check(names, name, None)):
                return (name, f"its name {fault[-1]}")
            nodes = [known[name]] if name in known else []
            for parts, node in patterned:
                if _matches(run, parts, name):
                    nodes.append(node)
            if others and not nodes:
                nodes.append(others)
            for node in nodes:
                if fault := run.check(node, field, None):
                    return (name, *fault)
            if nodes and seen is not None:
                seen.add(name)
        return None

    yield (dict,), check


def _dependents(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    rules = []
    for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
        for name, rule in schema.get(keyword, {}).items():
            if isinstance(rule, list) and keyword != "dependentSchemas":
                rule = {"required": rule}
            rules.append((name, compiler.node(rule, (*path, keyword, name), in_place_of=path)))

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        run.spend(len(rules) // 4)
        for name, node in rules:
            if name in value and (fault := run.check(node, value, seen)):
                return fault
        return None

    yield (dict,), check


def _items(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    old_tuple = isinstance(schema.get("items"), list)
    head, tail = ("items", "additionalItems") if old_tuple else ("prefixItems", "items")
    first = [compiler.node(each, (*path, head, index)) for index, each in enumerate(schema.get(head, ()))]
    rest = compiler.child(schema, path, tail)

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        for index, item in enumerate(value):
            node = first[index] if index < len(first) else rest
            if node is None:
                break
            if fault := run.check(node, item, None):
                return (index, *fault)
            if seen is not None:
                seen.add(index)
        return None

    yield (list,), check


def _contains(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    node = compiler.node(schema["contains"], (*path, "contains"))
    least, most = schema.get("minContains", 1), schema.get("maxContains", math.inf)
    too_few = (f"must have at least {_shown(least)} item(s) of the kind under `contains`",)
    too_many = (f"must have at most {_shown(most)} item(s) of the kind under `contains`",)

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        run.steps += 1
        found = [index for index, item in enumerate(value) if not run.check(node, item, None)]
        if seen is not None:
            seen.update(found)
        return too_few if len(found) < least else too_many if len(found) > most else None

    yield (list,), check


def _unique(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        firsts: dict[str, int] = {}
        for index, item in enumerate(value):
            if firsts.setdefault(run.identity(item), index) != index:
                return (index, "repeats an earlier item")
        return None

    if schema["uniqueItems"]:
        yield (list,), check


def _logic(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    every = [
        compiler.node(each, (*path, "allOf", index), in_place_of=path)
        for index, each in enumerate(schema.get("allOf", ()))
    ]
    banned, test, then, otherwise = (
        compiler.child(schema, path, k, True) for k in ("not", "if", "then", "else")
    )

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        for node in every:
            if fault := run.check(node, value, seen):
                return fault
        if banned and not run.check(banned, value, None):
            return ("has a form that the schema rules out",)
        branch = test and (otherwise if run.check(test, value, seen) else then)
        return run.check(branch, value, seen) if branch else None

    yield _KINDS, check


def _tag_of(outline: dict[str, Any], field: str) -> str | None:
    """The one string that a branch allows in `field`, if there is such."""
    fields = outline.get("properties")
    rule = fields.get(field) if isinstance(fields, dict) else None
    tag = rule.get("const") if isinstance(rule, dict) and "$ref" not in rule else None
    return tag if isinstance(tag, str) else None


def _union(compiler: _Compiler, keyword: str, branches: list[Any], path: _Path) -> _Check:
    """Tries only the branches that a value's type and tag leave open, so the fault is to the point."""
    nodes = [compiler.node(each, (*path, keyword, i), in_place_of=path) for i, each in enumerate(branches)]
    outlines = [compiler.outline(each) for each in branches]
    names = [_type_names(outline) for outline in outlines]
    wrong_type = _must_be(name for each in names for name in each)
    by_kind: dict[type, list[_Node]] = {}
    for node, each in zip(nodes, names, strict=True):
        for kind in _kinds_of(each):
            by_kind.setdefault(kind, []).append(node)

    objects = [
        (n, outline) for n, outline, each in zip(nodes, outlines, names, strict=True) if "object" in each
    ]
    fields = objects[0][1].get("properties") if len(objects) > 1 else None
    by_tag: dict[str | None, list[_Node]] = {}
    tag_field = None
    for field in islice(fields, 32) if isinstance(fields, dict) else ():
        if all(_tag_of(outline, field) is not None for _, outline in objects):
            by_tag, tag_field = {}, field
            for node, outline in objects:
                by_tag.setdefault(_tag_of(outline, field), []).append(node)
            if len(by_tag) > 1:
                break
    wrong_tag = (tag_field, _one_of(list(by_tag)))

    def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
        candidates = by_kind.get(type(value), ())
        if by_tag and type(value) is dict and tag_field in value:
            tag = value[tag_field]
            if type(tag) is not str or tag not in by_tag:
                return wrong_tag
            candidates = by_tag[tag]
        deepest, fits = None, False
        for node in candidates:
            if fault := run.check(node, value, seen):
                deepest = fault if deepest is None or len(fault) > len(deepest) else deepest
            elif keyword == "anyOf" and seen is None:
                return None
            elif keyword == "oneOf" and fits:
                return ("fits more than one of the forms under `oneOf`",)
            else:
                fits = True
        return None if fits else deepest or wrong_type

    return check


def _unions(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    return ((_KINDS, _union(compiler, k, schema[k], path)) for k in ("anyOf", "oneOf") if k in schema)


def _unevaluated(compiler: _Compiler, schema: dict[str, Any], path: _Path) -> _Checks:
    def leftovers(node: _Node) -> _Check:
        def check(run: _Run, value: Any, seen: _Seen) -> _Fault | None:
            assert seen is not None
            run.steps += len(value) // 4
            for key in value if isinstance(value, dict) else range(len(value)):
                if key not in seen and (fault := run.check(node, value[key], None)):
                    return (key, *fault)
                seen.add(key)
            return None

        return check

    for kind, keyword in ((dict, "unevaluatedProperties"), (list, "unevaluatedItems")):
        if node := compiler.child(schema, path, keyword):
            yield (kind,), leftovers(node)


# In the order in which they run: cheap ones first, and last those that depend on all the others.
_RULES: list[tuple[Callable[[_Compiler, dict[str, Any], _Path], _Checks], Iterable[str]]] = [
    (_type, ["type"]),
    (_choices, ["const", "enum"]),
    (_bounds, _BOUNDS),
    (_multiple, ["multipleOf"]),
    (_pattern, ["pattern"]),
    (_required, ["required"]),
    (_fields, ["properties", "patternProperties", "additionalProperties", "propertyNames"]),
    (_dependents, ["dependentRequired", "dependentSchemas", "dependencies"]),
    (_items, ["prefixItems", "items"]),
    (_contains, ["contains"]),
    (_unique, ["uniqueItems"]),
    (_logic, ["allOf", "not", "if"]),
    (_unions, ["anyOf", "oneOf"]),
    (_unevaluated, ["unevaluatedProperties", "unevaluatedItems"]),
]
_RULE_OF = {keyword: index for index, (_, keywords) in enumerate(_RULES) for keyword in keywords}
