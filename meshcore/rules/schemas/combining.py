"""Keywords that put one value to several subschemas."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

from .faults import BadSchema, Fault, Path, one_of
from .running import KINDS, Check, Checks, Node, Run, Seen
from .values import kinds_of, must_be, type_names

if TYPE_CHECKING:
    from .compiler import Compiler


def logic(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    every = [
        compiler.node(each, (*path, "allOf", index), in_place_of=path)
        for index, each in enumerate(schema.get("allOf", ()))
    ]
    banned, test, then, otherwise = (
        compiler.child(schema, path, k, True) for k in ("not", "if", "then", "else")
    )

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
        for node in every:
            if fault := run.check(node, value, seen):
                return fault
        if banned and not run.check(banned, value, None):
            return ("has a form that the schema rules out",)
        branch = test and (otherwise if run.check(test, value, seen) else then)
        return run.check(branch, value, seen) if branch else None

    yield KINDS, check


def _outline(compiler: Compiler, branch: Any) -> dict[str, Any]:
    """A union's branch, or what it refers to, as a hint of the values it may accept. Not yet vetted."""
    if isinstance(branch, dict) and isinstance(branch.get("$ref"), str):
        try:
            branch = compiler.resolve(branch["$ref"], ())[0]
        except BadSchema:
            return {}  # reported, with its place, when the branch itself is compiled
    return branch if isinstance(branch, dict) and "$ref" not in branch else {}


def _tag_of(outline: dict[str, Any], field: str) -> str | None:
    """The one string that a branch allows in `field`, if there is such."""
    fields = outline.get("properties")
    rule = fields.get(field) if isinstance(fields, dict) else None
    tag = rule.get("const") if isinstance(rule, dict) and "$ref" not in rule else None
    return tag if isinstance(tag, str) else None


def _union(compiler: Compiler, keyword: str, branches: list[Any], path: Path) -> Check:
    """Tries only the branches that a value's type and tag leave open, so the fault is to the point."""
    nodes = [compiler.node(each, (*path, keyword, i), in_place_of=path) for i, each in enumerate(branches)]
    outlines = [_outline(compiler, each) for each in branches]
    names = [type_names(outline) for outline in outlines]
    wrong_type = must_be(name for each in names for name in each)
    by_kind: dict[type, list[Node]] = {}
    for node, each in zip(nodes, names, strict=True):
        for kind in kinds_of(each):
            by_kind.setdefault(kind, []).append(node)

    objects = [
        (n, outline) for n, outline, each in zip(nodes, outlines, names, strict=True) if "object" in each
    ]
    fields = objects[0][1].get("properties") if len(objects) > 1 else None
    by_tag: dict[str | None, list[Node]] = {}
    tag_field = None
    for field in islice(fields, 32) if isinstance(fields, dict) else ():
        if all(_tag_of(outline, field) is not None for _, outline in objects):
            by_tag, tag_field = {}, field
            for node, outline in objects:
                by_tag.setdefault(_tag_of(outline, field), []).append(node)
            if len(by_tag) > 1:
                break
    wrong_tag = (tag_field, one_of(list(by_tag)))

    def check(run: Run, value: Any, seen: Seen) -> Fault | None:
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


def unions(compiler: Compiler, schema: dict[str, Any], path: Path) -> Checks:
    return ((KINDS, _union(compiler, k, schema[k], path)) for k in ("anyOf", "oneOf") if k in schema)
