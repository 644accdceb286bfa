"""Whether a schema is small enough, and well formed."""

import json
import re
from functools import cache
from typing import Any

from .faults import BadSchema, Path, clip
from .values import TYPES

MAX_BYTES = 32_768
MAX_VALUES = 4_000
MAX_DEPTH = 64

DIALECT = re.compile(r"https?://json-schema\.org/(?:(draft-0[467])/|draft/(?:2019-09|2020-12)/)?schema#?")


def as_json(schema: object) -> Any:
    """The schema as it will read back once stored, provided that it is within the limits."""
    _check_size(schema)
    try:
        text = json.dumps(schema, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError):
        raise BadSchema((), "must hold only JSON values, with no NaN or lone surrogate") from None
    if len(text) > MAX_BYTES:
        raise BadSchema((), f"is larger than {MAX_BYTES:,} bytes")
    return json.loads(text)


def vet_subschema(root: Any, schema: dict[str, Any], path: Path) -> None:
    _vet_keywords(schema, path)
    if not path and "$schema" in schema and not DIALECT.fullmatch(schema["$schema"]):
        raise BadSchema(("$schema",), "must name a JSON Schema draft from 4 to 2020-12")
    outer = root
    for key in path if "$ref" in schema else ():
        outer = outer[key]
        base = outer.get("$id") if isinstance(outer, dict) else None
        if isinstance(base, str) and not base.startswith("#"):
            raise BadSchema((*path, "$ref"), "is not supported under a nested $id")


def _check_size(schema: object) -> None:
    level, count = [schema], 1
    for _ in range(MAX_DEPTH + 1):
        groups = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list | tuple)
        ]
        if not groups:
            return
        count += sum(map(len, groups))
        if count > MAX_VALUES:
            raise BadSchema((), f"holds more than {MAX_VALUES:,} values")
        level = [value for group in groups for value in group]
    raise BadSchema((), f"is nested more than {MAX_DEPTH} deep")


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
    names = {"enum": [*TYPES]}
    several = {"minItems": 1, "maxItems": len(TYPES), "items": names}
    rules["type"] = {"if": {"type": "array"}, "then": several, "else": names}
    rules["$id"] = {"type": "string"}
    rules["definitions"] = {"type": "object"}
    rules["dependencies"] = {"type": "object"}
    return {key: Draft202012Validator(rule) for key, rule in rules.items() if rule is not True}


def _vet_keywords(schema: dict[str, Any], path: Path) -> None:
    validators = _keyword_validators()
    for keyword, value in schema.items():
        if keyword in ("$dynamicRef", "$recursiveRef"):
            raise BadSchema((*path, keyword), "is not supported; use $ref")
        if keyword not in validators or (keyword == "type" and isinstance(value, str) and value in TYPES):
            continue
        if error := next(validators[keyword].iter_errors(value), None):
            raise BadSchema((*path, keyword, *error.path), f"is not valid: {clip(error.message, 140)}")
