"""Keywords for an object's fields and an array's items."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from .faults import Fault, Path, shown
from .patterns import matches
from .running import Check, Checks, Node, Run, Seen

if TYPE_CHECKING:
    from .compiler import Compiler


def required(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    names = schema["required"]

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
        run.steps += len(names) // 6
        for name in names:
            if name not in value:
                return (name, "is required")
        return None

    yield (dict,), check


def fields(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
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

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
        run.steps += len(value) // 2
        for name, field in value.items():
            if names and (fault := run.check(names, name, None)):
                return (name, f"its name {fault[-1]}")
            nodes = [known[name]] if name in known else []
            for parts, node in patterned:
                if matches(run, parts, name):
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


def dependents(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    rules = []
    for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
        for name, rule in schema.get(keyword, {}).items():
            if isinstance(rule, list) and keyword != "dependentSchemas":
                rule = {"required": rule}
            rules.append((name, compiler.node(rule, (*path, keyword, name), in_place_of=path)))

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
        run.spend(len(rules) // 4)
        for name, node in rules:
            if name in value and (fault := run.check(node, value, seen)):
                return fault
        return None

    yield (dict,), check


def items(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    old_tuple = isinstance(schema.get("items"), list)
    head, tail = ("items", "additionalItems") if old_tuple else ("prefixItems", "items")
    first = [compiler.node(each, (*path, head, index)) for index, each in enumerate(schema.get(head, ()))]
    rest = compiler.child(schema, path, tail)

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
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


def contains(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    node = compiler.node(schema["contains"], (*path, "contains"))
    least, most = schema.get("minContains", 1), schema.get("maxContains", math.inf)
    too_few = (f"must have at least {shown(least)} item(s) of the kind under `contains`",)
    too_many = (f"must have at most {shown(most)} item(s) of the kind under `contains`",)

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
        run.steps += 1
        found = [index for index, item in enumerate(value) if not run.check(node, item, None)]
        if seen is not None:
            seen.update(found)
        return too_few if len(found) < least else too_many if len(found) > most else None

    yield (list,), check


def unique(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
        firsts: dict[str, int] = {}
        for index, item in enumerate(value):
            if firsts.setdefault(run.identity(item), index) != index:
                return (index, "repeats an earlier item")
        return None

    if schema["uniqueItems"]:
        yield (list,), check


def unevaluated(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    def leftovers(node: Node) -> Check:
        def check(run: Run, value: Any, seen: Seen) -> Fault | None:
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
