"""Moving a whole mesh from SQLite to PostgreSQL. Both hold the same bytes, so rows go over unread."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import psycopg

from .contract import StoreError
from .ledger import Ledger
from .postgres import CYCLE_LOCK, PostgresStore
from .sqlite import SqliteStore
from .tables import LAYOUT

Progress = Callable[[str, int, int], None]
"""Called with the step, how many rows it has done, and how many there are."""

_REPORT_EVERY = 2_000
_COLUMNS = dict.fromkeys(LAYOUT, "scope, item, value") | {"blobs": "id, content"}


def copy_mesh(source: str | PathLike[str], url: str, progress: Progress = lambda *_: None) -> dict[str, int]:
    """Returns each table's rows. The target changes only if the copy reads back the same as the source."""
    if not Path(source).expanduser().is_file():
        raise StoreError(f"There is no file at {source}. Name the mesh's SQLite file.", None)
    # Holding the store keeps a server from opening it meanwhile.
    with closing(SqliteStore(source)) as store:
        _file_everything(store)
        PostgresStore(url).close()
        try:
            with (
                closing(sqlite3.connect(f"{store.path.as_uri()}?mode=ro", uri=True)) as old,
                psycopg.connect(url) as new,
            ):
                return _copy(old, new, progress)
        except (psycopg.Error, sqlite3.Error) as error:
            cause = str(error).partition("\n")[0]
            raise StoreError(f"The copy failed, and changed nothing: {cause}") from error


def _file_everything(store: SqliteStore) -> None:
    ledger = Ledger(store)
    ledger.begin()
    if commit := ledger.prepare(file_everything=True):
        store.commit(commit)


def _copy(old: sqlite3.Connection, new: psycopg.Connection[Any], progress: Progress) -> dict[str, int]:
    new.execute("SELECT pg_advisory_xact_lock(%s)", [CYCLE_LOCK])
    [(used,)] = new.execute("SELECT filed > 0 OR EXISTS (SELECT FROM meshcore.journal) FROM meshcore.head")
    if used:
        raise StoreError(
            "The database holds a mesh already. Copy into an empty one, before any node starts.", None
        )
    counts = {name: old.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in _COLUMNS}
    for name, count in counts.items():
        with new.cursor().copy(f"COPY meshcore.{name} FROM STDIN") as copy:
            for row in _reporting(_source_rows(old, name), f"Copying {name}", count, progress):
                copy.write_row(row)
    for name, count in counts.items():
        with new.cursor(name="compare", binary=True) as cursor:
            cursor.itersize = 10 if name == "blobs" else _REPORT_EVERY
            # Image ids are ASCII, and "C" sorts them as SQLite does.
            order = 'id COLLATE "C"' if name == "blobs" else "scope, item"
            cursor.execute(f"SELECT {_COLUMNS[name]} FROM meshcore.{name} ORDER BY {order}")
            copied = _digest(_reporting(cursor, f"Comparing {name}", count, progress))
        if copied != _digest(_source_rows(old, name)):
            raise StoreError(f"The table {name} read back differently, so the copy was undone.", None)
    new.execute("UPDATE meshcore.head SET filed = 1")
    return counts


def _source_rows(old: sqlite3.Connection, name: str) -> Iterator[tuple[Any, ...]]:
    if name == "blobs":
        return old.execute("SELECT id, content FROM blobs ORDER BY id")
    item = "item" if LAYOUT[name].item is int else "CAST(item AS BLOB)"
    return old.execute(f"SELECT CAST(scope AS BLOB), {item}, value FROM {name} ORDER BY scope, item")


def _reporting(rows: Iterable[Any], step: str, total: int, progress: Progress) -> Iterator[Any]:
    for done, row in enumerate(rows, 1):
        if done % _REPORT_EVERY == 0 or done == total:
            progress(step, done, total)
        yield row


def _digest(rows: Iterable[tuple[Any, ...]]) -> bytes:
    digest = sha256()
    for row in rows:
        for value in row:
            content = value if isinstance(value, bytes) else str(value).encode()
            digest.update(len(content).to_bytes(8) + content)
    return digest.digest()
