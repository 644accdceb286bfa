"""Values to and from JSON-shaped data, strictly: nothing is coerced, and an error names its field."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar, get_origin

import attrs
import cattrs
import cattrs.cols
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
from cattrs.strategies import configure_union_passthrough
from cattrs.v import format_exception

from .commands import Command, Send
from .fields import parse_when
from .refusals import Refusal
from .settings import Admits

T = TypeVar("T")

_EXPECTED = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class _Mismatch(ValueError):
    pass


def _exactly(kind: type, *also: type) -> Callable[[Any, Any], Any]:
    def structure(value: Any, _: Any) -> Any:
        if type(value) is not kind and type(value) not in also:
            raise _Mismatch(f"must be {_EXPECTED[kind]}")
        return value

    return structure


def _only_from(shape: type, expected: str, hook: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """cattrs would take a string for a list of its letters, or for an object with no fields."""

    def structure(value: Any, kind: Any) -> Any:
        if not isinstance(value, shape):
            raise _Mismatch(f"must be {expected}")
        return hook(value, kind)

    return structure


def _bare(kind: Any) -> Any:
    return get_origin(kind) or kind


def make_converter(*, forbid_extra_keys: bool) -> cattrs.Converter:
    made = cattrs.Converter(forbid_extra_keys=forbid_extra_keys)
    configure_union_passthrough(str | bool | int | float | None, made)
    for kind in (str, int, bool):
        made.register_structure_hook(kind, _exactly(kind))
    made.register_structure_hook(float, _exactly(float, int))
    made.register_structure_hook(Decimal, lambda value, _: Decimal(str(value)))
    made.register_unstructure_hook(Decimal, str)
    made.register_structure_hook(datetime, lambda value, _: parse_when(value, "time"))
    made.register_unstructure_hook(datetime, datetime.isoformat)
    made.register_structure_hook(bytes, lambda value, _: b64decode(value, validate=True))
    made.register_unstructure_hook(bytes, lambda value: b64encode(value).decode())
    made.register_unstructure_hook(Admits, lambda value: value)

    def structure_list(kind: Any) -> Callable[[Any, Any], Any]:
        return _only_from(list, "a list", cattrs.cols.list_structure_factory(kind, made))

    def structure_attrs(kind: Any) -> Callable[[Any, Any], Any]:
        # Fields that check themselves get the value as it came: their own refusals read better.
        as_given: dict[str, Any] = {
            field.name: override(struct_hook=lambda value, _: value)
            for field in attrs.fields(_bare(kind))
            if field.init and ("schema" in field.metadata or kind is Send)
        }
        return _only_from(dict, "an object", make_dict_structure_fn(kind, made, **as_given))

    made.register_structure_hook_factory(lambda kind: _bare(kind) is list, structure_list)
    made.register_structure_hook_factory(lambda kind: attrs.has(_bare(kind)), structure_attrs)
    made.register_unstructure_hook_factory(
        lambda kind: isinstance(kind, type) and issubclass(kind, Command),
        lambda kind: make_dict_unstructure_fn(kind, made, _cattrs_omit_if_default=True),
    )
    return made


converter = make_converter(forbid_extra_keys=True)


def structure(
    value: Any,
    kind: type[T],
    *,
    code: str = "invalid_request",
    root: str = "",
    by: cattrs.Converter = converter,
) -> T:
    """Build a `kind` from JSON-shaped data, or raise a Refusal that names the field at fault."""
    try:
        return by.structure(value, kind)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, Refusal) and code == "invalid_request":
            raise cause from None
        problem, _, path = cattrs.transform_error(error, "", _describe)[0].rpartition(" @ ")
        raise Refusal(code, f"`{(root + path).lstrip('.') or 'body'}` {problem[:300]}.") from None


def _describe(error: BaseException, kind: type | None) -> str:
    if isinstance(error, _Mismatch):
        return str(error)
    if isinstance(error, KeyError):
        return "is required"
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        # ascii() keeps a hostile name printable.
        return "has an unknown field: " + ", ".join(sorted(ascii(name[:40]) for name in error.extra_fields))
    if isinstance(error, ValueError | TypeError) and kind is None:
        return f"is not valid: {error.args[0] if error.args else 'a check failed'}"
    return f"is not valid: {format_exception(error, kind)}"
