"""Consistent copies of a SQLite store, taken while a server writes to it, and putting one back."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeAlias

import filelock

from ..model.refusals import Refusal
from . import sqlite_schema
from .contract import StoreError

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many pages are copied, and of how many."""

_PAGES_PER_STEP = 1_024
_COMPANIONS = ("-wal", "-shm")


def back_up(database: Path, backup: Path, progress: Progress | None = None) -> None:
    """Copy the database as of one commit, with everything that was confirmed before the call.

    The backup is a single file. It appears only once it is checked and synced, and never replaces another.
    """
    if backup.exists():
        raise Refusal("invalid_request", f"{backup} exists already. Choose another name, or remove it first.")
    with _checked_copy(database, backup, progress) as copy:
        copy.rename(backup)


def restore(backup: Path, database: Path, progress: Progress | None = None) -> Path | None:
    """Put a copy of `backup` at `database`, which must not be open. Returns where the old one was moved."""
    database = database.resolve()
    if backup.resolve() == database:
        raise Refusal("invalid_request", f"{backup} is the database itself. Name a backup of it.")
    database.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(f"{database}.lock", mode=0o600, blocking=False)
        with lock, _checked_copy(backup, database, progress) as copy:
            replaced = _set_aside(database)
            copy.replace(database)
    except filelock.Timeout:
        raise Refusal(
            "invalid_request", f"{database} is open. Stop its server first, with `meshcore stop`."
        ) from None
    return replaced


def _set_aside(database: Path) -> Path | None:
    """Its write-ahead log goes with it: left behind, that would be replayed into the restored file."""
    aside = database.with_name(f"{database.name}.replaced-{time.time_ns() // 10**6}")
    for suffix in _COMPANIONS:
        if (companion := Path(f"{database}{suffix}")).exists():
            companion.rename(f"{aside}{suffix}")
    if not database.exists():
        return None
    return database.rename(aside)


@contextmanager
def _checked_copy(source: Path, destination: Path, progress: Progress | None) -> Iterator[Path]:
    """A synced copy beside `destination`, for the block to rename."""
    if not source.is_file():
        raise Refusal("invalid_request", f"There is no file at {source}. Check the path.")
    if not destination.parent.is_dir():
        raise Refusal("invalid_request", f"There is no folder {destination.parent}. Create it first.")
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=f".{destination.name}.") as folder:
        copy = Path(folder, "copy")
        copy.touch(mode=0o600)
        try:
            _copy(source, copy, progress or (lambda done, total: None))
        except sqlite3.Error as error:
            raise StoreError(f"Cannot copy {source} to {destination}: {error}.", None) from error
        _sync(copy)
        yield copy
    _sync(destination.parent)


def _copy(source: Path, copy: Path, progress: Progress) -> None:
    # Read-only, so that this connection never checkpoints beside the server's.
    reading = sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)
    with closing(reading), closing(sqlite3.connect(copy, isolation_level=None)) as writing:
        reading.execute("BEGIN")  # One snapshot. Without it, each of the server's commits restarts the copy.
        if sqlite_schema.format_of(reading, source) == 0:
            raise StoreError(f"{source} is empty: it holds no mesh.", None)
        reading.backup(
            writing, pages=_PAGES_PER_STEP, progress=lambda _, left, total: progress(total - left, total)
        )
        reading.execute("COMMIT")
        writing.execute("PRAGMA journal_mode = DELETE")
        [(verdict,)] = writing.execute("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise StoreError(f"{source} is corrupt ({verdict}). Use an earlier backup.", None)


def _sync(path: Path) -> None:
    if os.name == "posix":  # Elsewhere a folder cannot be opened, and SQLite has synced the file.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
