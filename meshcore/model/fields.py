"""Checked attrs fields. A value with a bad field cannot be built, so it never reaches a commit cycle.

Each field's `metadata["schema"]` holds its bounds as JSON Schema keywords.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, TypeAlias

import attrs

from .handles import parse_handle
from .refusals import invalid, too_large

When: TypeAlias = datetime | str
"""A datetime with a zone, or RFC 3339 text with an offset."""
Amount: TypeAlias = Decimal | int | float | str

MAX_IDS = 1_000
_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(value: Any) -> Any:
    """The str, int or float inside a subclass, such as numpy's or tomlkit's. The store encodes no subclass."""
    if isinstance(value, str):
        return str.__str__(value)
    return float(value) if isinstance(value, float) else int(value)


def check_text(value: object, field: str, longest: int) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= longest:
        raise invalid(field, f"must be text of 1 to {longest:,} characters")
    if not value.isascii() and _SURROGATE.search(value):
        raise invalid(field, "holds a lone surrogate, which is not valid Unicode")
    return value if type(value) is str else plain(value)


def check_whole(value: object, field: str, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise invalid(field, f"must be a whole number from {least:,} to {most:,}")
    return value


def check_flag(value: object, field: str) -> bool:
    if not isinstance(value, bool):
        raise invalid(field, "must be true or false")
    return value


def check_list(value: object, field: str, most: int) -> list[Any]:
    if not isinstance(value, list | tuple | set | frozenset):
        raise invalid(field, "must be a list")
    if len(value) > most:
        raise too_large(field, f"{most:,} entries")
    return list(value)


def parse_when(value: object, field: str) -> datetime:
    try:
        moment = datetime.fromisoformat(value.strip().upper()) if isinstance(value, str) else value
        if isinstance(moment, datetime) and moment.utcoffset() is not None and 1970 < moment.year < 9999:
            return moment.astimezone(UTC)
    except ValueError:
        pass
    raise invalid(field, "must be an RFC 3339 time with an offset, such as 2030-01-31T17:00:00Z")


def parse_amount(value: object, field: str) -> Decimal:
    try:
        amount = Decimal(str(value)) if isinstance(value, Decimal | int | float | str) else None
        if amount is not None and 0 <= amount < 10**18 and abs(int(amount.as_tuple().exponent)) <= 30:
            return amount.copy_abs()
    except (InvalidOperation, ValueError):
        pass
    raise invalid(field, "must be a decimal such as 0.25, from 0 to 10^18, with at most 30 places")


def checked(check: Callable[[Any, str], Any], default: Any, nullable: bool = False, **schema: Any) -> Any:
    """A field whose value is `check(value, name)`. It takes None if it is nullable, or that is its default."""

    def convert(value: Any, field: "attrs.Attribute[Any]") -> Any:
        return None if value is None and (nullable or default is None) else check(value, field.name)

    converter: Any = attrs.Converter(convert, takes_field=True)
    return attrs.field(default=default, converter=converter, metadata={"schema": schema})


def text(default: Any = attrs.NOTHING, longest: int = 256) -> Any:
    return checked(lambda v, name: check_text(v, name, longest), default, minLength=1, maxLength=longest)


def whole(default: Any = attrs.NOTHING, least: int = 0, most: int = 2**53, nullable: bool = False) -> Any:
    return checked(
        lambda v, name: check_whole(v, name, least, most), default, nullable, minimum=least, maximum=most
    )


def seconds(default: Any = 0, most: float = 10**9, nullable: bool = False) -> Any:
    def check(value: Any, name: str) -> Any:
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
            raise invalid(name, f"must be a number of seconds from 0 to {most:,}")
        return plain(value)

    return checked(check, default, nullable, minimum=0, maximum=most)


def flag(default: Any = False) -> Any:
    return checked(check_flag, default)


def handle(default: Any = attrs.NOTHING) -> Any:
    return checked(parse_handle, default)


def choice(*options: str, default: Any = attrs.NOTHING) -> Any:
    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value.strip().lower() not in options:
            raise invalid(name, "must be one of " + ", ".join(options))
        return value.strip().lower()

    return checked(check, default, enum=list(options))


def id_list(default: Any = attrs.NOTHING) -> Any:
    def check(value: Any, name: str) -> list[str]:
        return [check_text(id, name, 256) for id in check_list(value, name, MAX_IDS)]

    return checked(check, default, maxItems=MAX_IDS)
