"""From a tool's signature to its JSON Schema, and from what a client really sends to its arguments."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from ...model.refusals import invalid

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_EXPECTED = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_OTHER_NAMES = {"payload": "data"}


class Parameter(NamedTuple):
    kind: Any
    required: bool
    choices: tuple[str, ...] = ()


@cache
def parameters(tool: Callable[..., Any]) -> dict[str, Parameter]:
    found = {}
    for name, parameter in list(inspect.signature(tool).parameters.items())[1:]:
        hint, required = parameter.annotation, parameter.default is parameter.empty
        if isinstance(hint, UnionType):
            hint = get_args(hint)[0]
        if get_origin(hint) is Literal:
            found[name] = Parameter(str, required, get_args(hint))
        else:
            found[name] = Parameter(get_origin(hint) or hint, required)
    return found


def schema(tool: Callable[..., Any]) -> dict[str, Any]:
    """One plain type for each argument: several clients mishandle unions and empty schemas."""
    properties: dict[str, Any] = {}
    for name, parameter in parameters(tool).items():
        properties[name] = {"type": _JSON_TYPES[parameter.kind]}
        if parameter.kind is list:
            properties[name]["items"] = {"type": "string"}
        if parameter.choices:
            properties[name]["enum"] = list(parameter.choices)
    required = [name for name, parameter in parameters(tool).items() if parameter.required]
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def understand(tool: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Clients send numbers and objects as strings, and models fill unused arguments with blanks."""
    expected, arguments = parameters(tool), {}
    for spelling, value in given.items():
        name = _OTHER_NAMES.get(spelling, spelling)
        if name not in expected:
            takes = ", ".join(expected) or "none"
            raise invalid(
                ascii(spelling[:40])[1:-1], f"is not an argument of {tool.__name__}, which takes {takes}"
            )
        is_blank = isinstance(value, str) and not value.strip() and name != "text"
        if value is None or is_blank:
            continue
        if name in arguments:
            raise invalid("payload", "is another name for `data`; give only one of them")
        arguments[name] = _convert(name, value, expected[name])
    for name, parameter in expected.items():
        if parameter.required and name not in arguments:
            raise invalid(name, "is required")
    return arguments


def _convert(name: str, value: Any, parameter: Parameter) -> Any:
    kind = parameter.kind
    if kind is dict:
        # Any JSON value is data. Only an object or a list is taken to have been turned into a string.
        parsed = _parsed(value)
        return parsed if isinstance(parsed, dict | list) else value
    if kind is list:
        ids = _parsed(value)
        ids = ids.replace(",", " ").split() if isinstance(ids, str) else ids
        if not isinstance(ids, list) or not all(isinstance(id, str) for id in ids):
            raise invalid(name, "must be a list of message ids")
        return ids
    if parameter.choices:
        if (choice := str(value).strip().lower()) not in parameter.choices:
            raise invalid(name, "must be one of " + ", ".join(parameter.choices))
        return choice
    if kind is str:
        value = str(value) if type(value) in (int, float) else value
    elif isinstance(value, str):
        value = _parsed(value.lower())
    if kind is int and type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not kind and (kind, type(value)) != (float, int):
        raise invalid(name, f"must be {_EXPECTED[kind]}")
    return value


def _parsed(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
