"""The format on PostgreSQL. Everything lives in the schema `meshcore`.

Keys and values are `bytea`: `text` cannot hold NUL, and would sort by the database's locale.
"""

from collections.abc import Callable
from typing import Any

import psycopg

from .contract import StoreError
from .tables import LAYOUT

MIGRATION_LOCK = int.from_bytes(b"meshfmt")


def _create(db: psycopg.Connection[Any]) -> None:
    db.execute("CREATE TABLE meshcore.head (format integer NOT NULL, filed bigint NOT NULL)")
    db.execute("INSERT INTO meshcore.head VALUES (0, 0)")
    db.execute("CREATE TABLE meshcore.journal (position bigint PRIMARY KEY, entry bytea NOT NULL)")
    db.execute("CREATE TABLE meshcore.blobs (id text PRIMARY KEY, content bytea NOT NULL)")
    # Compressing would happen under the lock, for rows that live a few seconds or are compressed already.
    db.execute("ALTER TABLE meshcore.journal ALTER entry SET STORAGE EXTERNAL")
    db.execute("ALTER TABLE meshcore.blobs ALTER content SET STORAGE EXTERNAL")
    for name in LAYOUT:
        db.execute(
            f"CREATE TABLE meshcore.{name} (scope bytea, item {item_type(name)}, value bytea NOT NULL,"
            " PRIMARY KEY (scope, item))"
        )


MIGRATIONS: list[Callable[[psycopg.Connection[Any]], None]] = [_create]
"""The step at index n takes a database from format n to n + 1. A released step never changes."""


def item_type(table: str) -> str:
    return "bigint" if LAYOUT[table].item is int else "bytea"


def migrate(db: psycopg.Connection[Any]) -> None:
    """Nodes that start together take turns here, and all but the first find nothing to do."""
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        version = _format_of(db)
        if version == len(MIGRATIONS):
            return
        for step in MIGRATIONS[version:]:
            step(db)
        db.execute("UPDATE meshcore.head SET format = %s", [len(MIGRATIONS)])


def _format_of(db: psycopg.Connection[Any]) -> int:
    tables = {name for (name,) in db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'meshcore'")}
    if not tables:
        # Asked first, since even IF NOT EXISTS needs a right that the owner of a ready schema may lack.
        if not db.execute("SELECT FROM pg_namespace WHERE nspname = 'meshcore'").rowcount:
            db.execute("CREATE SCHEMA meshcore")
        return 0
    if not tables >= {"head", "journal"}:
        raise StoreError("The schema `meshcore` holds another program's tables. Use another database.", None)
    [(version,)] = db.execute("SELECT format FROM meshcore.head")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The database has format {version}, from a newer meshcore; this one reads up to format"
            f" {len(MIGRATIONS)}. Upgrade meshcore.",
            None,
        )
    return int(version)
