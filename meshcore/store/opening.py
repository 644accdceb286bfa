"""Choose a store from what the user named."""

import os
from typing import TypeAlias

from .contract import Store, StoreError
from .memory import MemoryStore
from .sqlite import SqliteStore

Location: TypeAlias = str | os.PathLike[str] | Store


def open_store(location: Location) -> Store:
    """A path, ":memory:", a postgresql:// URL, or a store that is open already. It may block."""
    if isinstance(location, Store):
        return location
    name = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if name == ":memory:":
        return MemoryStore()
    if name.startswith(("postgresql://", "postgres://")):
        try:
            from .postgres import PostgresStore
        except ModuleNotFoundError as error:
            raise StoreError(
                "PostgreSQL needs psycopg. Install meshcore with its `postgres` extra.", None
            ) from error
        return PostgresStore(name)
    if "://" in name or "\0" in name or not name.strip():
        raise StoreError('A store is a file\'s path, ":memory:" or a postgresql:// URL.', None)
    return SqliteStore(name)
