"""Checks payloads against the JSON Schemas that owners publish, within a fixed number of steps.

jsonschema decides whether a schema is well formed. Payloads are checked by closures compiled here,
because its own walk cannot be metered and is too slow for the commit cycle even on honest input.
`format` is an annotation, as in draft 2020-12.
"""

import json
from functools import lru_cache

from .compiler import Compiler
from .faults import BadSchema, Fault, sentence
from .running import MAX_STEPS, Node, OverBudget, Run
from .vetting import as_json

__all__ = ["payload_fault", "schema_fault"]

_QUICK_STEPS = 300


def schema_fault(schema: object) -> str | None:
    """Say why a schema cannot be published, or return None."""
    try:
        Compiler(as_json(schema), vet=True).compile()
    except BadSchema as bad:
        return sentence("schema", *bad.args)
    return None


def payload_fault(schema_json: str, payload: object) -> str | None:
    """Name a field of the decoded JSON `payload` that does not fit a published schema, or return None."""
    try:
        try:
            fault = Run(_QUICK_STEPS).check(_compiled(schema_json), payload, None)
        except OverBudget:
            fault = _long_check(_compiled(schema_json), payload)
    except (OverBudget, RecursionError):
        return f"data: is too costly to check against this schema (the budget is {MAX_STEPS:,} steps)"
    return None if fault is None else sentence("data", fault[:-1], fault[-1])


def _long_check(root: Node, payload: object) -> Fault | None:
    return Run().check(root, payload, None)


# CPython keeps frames in 16 KiB chunks, and maps and unmaps one for every call that crosses an edge.
# A schema that puts its loop on an edge runs sixty times slower. An oversized frame gets a chunk with
# room for the whole check; that costs one mapping, which quick checks are spared.
_long_check.__code__ = _long_check.__code__.replace(co_stacksize=32_768)


@lru_cache(maxsize=256)
def _compiled(schema_json: str) -> Node:
    return Compiler(json.loads(schema_json), vet=False).compile()
