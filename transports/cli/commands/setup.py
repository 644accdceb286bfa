"""`meshcore setup`."""

import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

from meshcore.client.quoting import printable
from meshcore.model.refusals import Refusal, invalid

from ...mcp.setup import CLIENTS, Change, SetupError
from ..running import App

app = App()


@app.command()
def setup(
    client: Annotated[str, typer.Argument(metavar="claude|codex", help="The coding tool.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take meshcore out again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first, even on a terminal.")] = False,
    allow_tools: Annotated[
        bool,
        typer.Option(help="Let meshcore's tools run unasked, so that a woken session can answer by itself."),
    ] = True,
) -> None:
    """Add meshcore's MCP server and wake hooks to your settings for Claude Code or Codex."""
    chosen = CLIENTS.get(client.strip().lower())
    if chosen is None:
        raise invalid("client", f"must be {' or '.join(CLIENTS)}")
    changes = chosen.remove() if undo else chosen.add(_program(), allow_tools)
    try:
        if not _show(changes):
            print("Nothing to undo." if undo else "Already set up. Nothing to change.")
        elif dry_run:
            print("Nothing was changed.")
        elif yes or not sys.stdin.isatty() or typer.confirm("Make these changes?", default=True, abort=True):
            for change in changes:
                change.apply()
            print("Done. Sessions that are running need a restart.")
            if not undo:
                print(f"{chosen.next_steps}\nTo undo: meshcore setup {client.strip().lower()} --undo")
    except SetupError as error:
        raise Refusal("invalid_request", f"{error}. Nothing was changed.") from None


def _show(changes: list[Change]) -> bool:
    diffs = {change.path: lines for change in changes if (lines := change.diff())}
    for path, lines in diffs.items():
        typer.secho(printable(str(path)), bold=True)
        for line in lines:
            typer.secho(printable(line.expandtabs(4)), fg="green" if line.startswith("+") else "red")
        print()
    return bool(diffs)


def _program() -> str:
    """A full path, since a client's PATH need not have this environment on it."""
    found = shutil.which("meshcore", path=sysconfig.get_path("scripts")) or shutil.which("meshcore")
    if found is None:
        raise OSError("The `meshcore` program is not on PATH. Install the package, and try again.")
    return str(Path(found).absolute())
