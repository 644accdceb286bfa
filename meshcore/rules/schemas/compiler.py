"""Turns a schema into nodes that a payload can be run through."""

from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from . import combining, containers, patterns, values
from .faults import BadSchema, Path, shown
from .running import KINDS, Checks, Node, Run
from .vetting import DIALECT, vet_subschema

MAX_SUBSCHEMAS = 1_000


class Compiler:
    """Turns each subschema into a node, once. A queue stands in for recursion, as $ref chains can be long."""

    def __init__(self, root: Any, *, vet: bool) -> None:
        self.root, self.vet = root, vet
        self.nodes: dict[Path, Node] = {}
        self.queue: list[tuple[Any, Path]] = []
        self.in_place: dict[Path, list[Path]] = {}  # which subschemas hand the same value to which
        self.patterns: dict[str, patterns.Pattern] = {}
        self.scales = patterns.Scales()
        self.setup = Run()  # meters the work on enum and const values
        dialect = DIALECT.fullmatch(str(root.get("$schema"))) if isinstance(root, dict) else None
        self.ref_hides_siblings = bool(dialect and dialect[1])

    def compile(self) -> Node:
        root = self.node(self.root, ())
        for schema, path in self.queue:
            self.fill(self.nodes[path], schema, path)
        if self.vet:
            try:
                TopologicalSorter(self.in_place).prepare()
            except CycleError as cycle:
                raise BadSchema(cycle.args[1][0], "refers back to itself in an endless $ref cycle") from None
        return root

    def node(self, schema: Any, path: Path, *, in_place_of: Path | None = None) -> Node:
        if path not in self.nodes:
            if not isinstance(schema, dict | bool):
                raise BadSchema(path, "must be a schema: an object, true or false")
            if len(self.nodes) == MAX_SUBSCHEMAS:
                raise BadSchema((), f"has more than {MAX_SUBSCHEMAS:,} subschemas")
            self.nodes[path] = Node()
            self.queue.append((schema, path))
        if in_place_of is not None:
            self.in_place.setdefault(in_place_of, []).append(path)
        return self.nodes[path]

    def child(self, schema: dict[str, Any], path: Path, keyword: str, in_place: bool = False) -> Node | None:
        if keyword not in schema:
            return None
        return self.node(schema[keyword], (*path, keyword), in_place_of=path if in_place else None)

    def resolve(self, ref: str, path: Path) -> tuple[Any, Path]:
        target, at = self.root, []
        if ref != "#" and not ref.startswith("#/"):
            raise BadSchema(path, f"{shown(ref)} must be a local pointer, like #/$defs/name")
        for token in unquote(ref).split("/")[1:]:
            key: str | int = token.replace("~1", "/").replace("~0", "~")
            try:
                key = int(key) if isinstance(target, list) and token.isdecimal() else key
                target = target[key]
            except (LookupError, TypeError, ValueError):
                raise BadSchema(path, f"{shown(ref)} points to nothing") from None
            at.append(key)
        if not isinstance(target, dict | bool):
            raise BadSchema(path, f"{shown(ref)} points to something that is not a schema")
        return target, tuple(at)

    def pattern(self, source: str, path: Path) -> patterns.Pattern:
        if source not in self.patterns:
            if self.vet:
                self.scales.vet(source, path)
            self.patterns[source] = patterns.split_lookaheads(source)
        return self.patterns[source]

    def fill(self, node: Node, schema: Any, path: Path) -> None:
        if schema is False:
            node.add(KINDS, lambda run, value, seen: ("is not allowed",))
        if isinstance(schema, bool):
            return
        if self.vet:
            vet_subschema(self.root, schema, path)
            for keyword in ("$defs", "definitions"):
                for name, definition in schema.get(keyword, {}).items():
                    self.node(definition, (*path, keyword, name))
        if "$ref" in schema:
            target = self.node(*self.resolve(schema["$ref"], (*path, "$ref")), in_place_of=path)
            node.add(KINDS, lambda run, value, seen: run.check(target, value, seen))
            if self.ref_hides_siblings:
                return
        for rule in sorted({RULE_OF[keyword] for keyword in schema if keyword in RULE_OF}):
            for kinds, check in _RULES[rule][0](self, schema, path):
                node.add(kinds, check)
        node.tracks = "unevaluatedProperties" in schema or "unevaluatedItems" in schema


# In the order in which they run: cheap ones first, and last those that depend on all the others.
_RULES: list[tuple[Callable[[Compiler, dict[str, Any], Path], Checks], Iterable[str]]] = [
    (values.types, ["type"]),
    (values.choices, ["const", "enum"]),
    (values.bounds, values.BOUNDS),
    (values.multiple, ["multipleOf"]),
    (values.pattern, ["pattern"]),
    (containers.required, ["required"]),
    (containers.fields, ["properties", "patternProperties", "additionalProperties", "propertyNames"]),
    (containers.dependents, ["dependentRequired", "dependentSchemas", "dependencies"]),
    (containers.items, ["prefixItems", "items"]),
    (containers.contains, ["contains"]),
    (containers.unique, ["uniqueItems"]),
    (combining.logic, ["allOf", "not", "if"]),
    (combining.unions, ["anyOf", "oneOf"]),
    (containers.unevaluated, ["unevaluatedProperties", "unevaluatedItems"]),
]
RULE_OF = {keyword: index for index, (_, keywords) in enumerate(_RULES) for keyword in keywords}
