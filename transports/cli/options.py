"""Arguments that many commands share, and how their values are read."""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from meshcore.model.fields import parse_when
from meshcore.model.refusals import Refusal, invalid, too_large

from .quantities import parse_seconds

MAX_INPUT_BYTES = 2**20

As = Annotated[
    str | None, typer.Option("--as", envvar="MESHCORE_AS", metavar="HANDLE", help="Whom to act or look as.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="A message's id.")]
ThreadChannel = Annotated[
    str | None, typer.Option("--channel", metavar="ID", help="If the thread's name is in several.")
]
Unset = Annotated[
    list[str] | None, typer.Option("--unset", metavar="SETTING", help="Put a setting back to its default.")
]


def option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def names(values: list[str] | None) -> list[str] | None:
    """An option that may be repeated, or hold several names between commas. An empty one means none."""
    return None if not values else [name for value in values for name in value.replace(",", " ").split()]


def moment(text: str | None, field: str) -> datetime | None:
    """An RFC 3339 time, or a duration from now."""
    if text is None:
        return None
    try:
        return datetime.now(UTC) + timedelta(seconds=parse_seconds(text, field))
    except (Refusal, OverflowError):
        return parse_when(text, field)


def json_value(text: str | None, field: str) -> Any:
    """JSON itself, `@FILE`, or `-` for standard input."""
    if text is None:
        return None
    if text.startswith("@"):
        with Path(text[1:]).expanduser().open("rb") as file:
            text = read_text(file, field)
    elif text == "-":
        text = read_text(sys.stdin.buffer, field)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise invalid(field, f"must be JSON, or @FILE to read it from a file: {error}") from None


def read_text(source: BinaryIO, field: str) -> str:
    content = source.read(MAX_INPUT_BYTES + 1)
    if len(content) > MAX_INPUT_BYTES:
        raise too_large(field, "1 MiB of input")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise invalid(field, "is not UTF-8 text") from None
