"""Everything that commands print. Other parties' text is escaped here, and never read as markup."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar

import attrs
import typer
from rich.cells import cell_len, chop_cells

from meshcore.client.quoting import printable
from meshcore.model.convert import converter
from meshcore.model.messages import Message

T = TypeVar("T")

_GUTTER = "  │ "


def say(line: str = "", **style: Any) -> None:
    """`style` is for `typer.style`, and applies on a terminal only."""
    typer.echo(typer.style(printable(line), **style) if style else printable(line))


def note(line: str) -> None:
    """A remark for the person, which a pipe does not get."""
    typer.echo(printable(line), err=True)


def json_line(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False))


def plain(value: Any) -> Any:
    """The JSON-shaped form of a value."""
    return converter.unstructure(value)


def show_json(value: Any) -> None:
    text = json.dumps(plain(value), ensure_ascii=False, indent=2)
    typer.echo("\n".join(printable(line) for line in text.split("\n")))


def show_list(
    items: Sequence[T], columns: Mapping[str, Callable[[T], Any]], *, as_json: bool, empty: str
) -> None:
    """A table that never cuts or wraps a cell, so that ids can be copied from it."""
    if as_json:
        show_json(list(items))
    elif not items:
        note(empty)
    else:
        rows = [
            [*map(str.upper, columns)],
            *([cell(get(item)) for get in columns.values()] for item in items),
        ]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        heading, *lines = (
            "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
            for row in rows
        )
        say(heading.rstrip(), bold=True)
        typer.echo("\n".join(line.rstrip() for line in lines))


def show_record(record: Any, *, as_json: bool) -> None:
    if as_json:
        show_json(record)
    else:
        show_fields(attrs.asdict(record))


def show_fields(values: Mapping[str, Any]) -> None:
    width = max(map(len, values))
    for name, value in values.items():
        say(f"{name:<{width}}  {cell(value)}")


def cell(value: Any) -> str:
    match value:
        case None | [] | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case list():
            return ", ".join(map(cell, value))
        case str() | int() | float() | Decimal():
            return printable(str(value))
    return json_line(value) if value else "-"


def brief(text: str | None, longest: int = 60) -> str | None:
    return text if text is None or len(text) <= longest else text[: longest - 1] + "…"


def show_messages(messages: Iterable[Message], *, as_json: bool, empty: str) -> None:
    messages = list(messages)
    if as_json:
        show_json(messages)
    elif not messages:
        note(empty)
    else:
        for message in messages:
            show_message(message)


def show_message(message: Message, to: str | None = None, after: Iterable[str] = ()) -> None:
    """Only the mesh's own values stand at the left edge, so no content can pose as another message."""
    marks = [
        cell(message.sent_at),
        message.id,
        *["from your owner"] * message.from_owner,
        *[f"attempt {message.attempt}"] * (message.attempt > 1),
    ]
    who = message.sender if to is None else f"{message.sender} → {to}"
    typer.echo(
        typer.style(printable(who), fg="cyan", bold=True) + typer.style("  " + "  ".join(marks), dim=True)
    )
    if message.text is not None:
        for line in message.text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            _indented(_GUTTER, line.expandtabs(4))
    details = {
        "type": message.type,
        "data": None if message.data is None else json_line(message.data),
        "images": ", ".join(message.images) or None,
        "reply_to": message.reply_to,
    }
    for line in [*(f"{name}: {value}" for name, value in details.items() if value is not None), *after]:
        _indented("  ", line)
    say()


def _indented(margin: str, line: str) -> None:
    """A terminal would wrap a long line back to the left edge, so it is wrapped here."""
    pieces = [printable(line)]
    if sys.stdout.isatty():
        pieces = chop_cells(pieces[0], max(8, shutil.get_terminal_size().columns - len(_GUTTER))) or [""]
    typer.echo("\n".join([margin + pieces[0], *(margin.ljust(len(_GUTTER)) + piece for piece in pieces[1:])]))


@contextmanager
def progress(doing: str, unit: str, *, wanted: bool = True) -> Iterator[Callable[[int, int | None], None]]:
    """Gives `report(done, total)`, which draws a bar on standard error if that is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = doing, BarColumn(), f"{{task.completed:,}} {unit}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
