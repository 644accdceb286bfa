"""`meshcore backup` and `meshcore restore`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from meshcore.model.refusals import Refusal
from meshcore.store import backup as backups

from .. import local, output
from ..options import option

Database = Annotated[str | None, option("[default: the one that this home's server last used]", "PATH")]


def backup(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The copy to make, or a folder for one named by the time.")
    ],
    db: Database = None,
) -> None:
    """Copy the database, consistently, without stopping or holding up its server."""
    file = file.expanduser()
    if file.is_dir():
        file /= f"mesh-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"
    database = _database(db)
    with output.progress("Copying", "pages") as report:
        backups.back_up(database, file, report)
    output.say(f"Backed up {database} to {file} ({file.stat().st_size / 2**20:,.1f} MiB).")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Made by `meshcore backup`.")],
    db: Database = None,
) -> None:
    """Put a backup in the database's place, keeping the old one beside it. Stop the server first."""
    database = _database(db)
    with output.progress("Copying", "pages") as report:
        replaced = backups.restore(file.expanduser(), database, report)
    output.say(f"Restored {file} to {database}.")
    if replaced:
        output.say(f"What was there is now {replaced}.")
    output.note("Tokens that were revoked since the backup work again: see `meshcore token list`.")


def _database(db: str | None) -> Path:
    from .. import config

    if db is None and (url := local.setting("MESHCORE_URL")):
        server = local.running_server()
        if server is None or not local.is_same_url(url, server.url):
            raise Refusal(
                "invalid_request",
                "MESHCORE_URL is not this home's server. Run this where that server runs, or give --db.",
            )
    name = db or local.read_record(local.LAST_START).get("db") or config.load(None).db
    if config.is_remote_or_memory(name):
        advice = (
            "is in memory, and has no file"
            if name == ":memory:"
            else "is PostgreSQL: use pg_dump and pg_restore"
        )
        raise Refusal("invalid_request", f"This store {advice}.")
    return Path(name).expanduser()
