"""The format on PostgreSQL. Everything lives in the schema `meshcore`.

Keys and values are `bytea`: `text` cannot hold NUL, and would sort by the database's locale.
"""

from collections.abc import Callable
from typing import Any

import psycopg

from .contract import StoreError
from .tables import LAYOUT

CYCLE_LOCK = int.from_bytes(b"mesh")
MIGRATION_LOCK = int.from_bytes(b"meshfmt")
MIGRATION_WAIT_SECONDS = 30

# A function keeps its plans without any state in the session, which a pooler would lose. The first row tells
# where things stand, and each further one has an entry.
_BEGIN_CYCLE = f"""
    CREATE FUNCTION meshcore.begin_cycle(known bigint)
    RETURNS TABLE (now_us bigint, started_us bigint, format integer, filed bigint, head bigint, entry bytea)
    LANGUAGE plpgsql AS $$ BEGIN
        -- Every query has an index, but a plan made while its table was empty would go on scanning it.
        PERFORM set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
            set_config('lock_timeout', '1s', true),
            set_config('idle_in_transaction_session_timeout', '30s', true),
            set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true);
        PERFORM pg_advisory_xact_lock({CYCLE_LOCK});
        now_us := 1e6 * extract(epoch FROM clock_timestamp());
        started_us := 1e6 * extract(epoch FROM pg_postmaster_start_time());
        SELECT h.format, h.filed, greatest(h.filed, (SELECT max(position) FROM meshcore.journal))
            INTO STRICT format, filed, head FROM meshcore.head h;
        RETURN NEXT;
        FOR entry IN SELECT j.entry FROM meshcore.journal j
            WHERE position > greatest(known, filed) ORDER BY position
        LOOP
            RETURN NEXT;
        END LOOP;
    END $$
"""


def _create(db: psycopg.Connection[Any]) -> None:
    db.execute("CREATE TABLE meshcore.head (format integer NOT NULL, filed bigint NOT NULL)")
    db.execute("INSERT INTO meshcore.head VALUES (0, 0)")
    db.execute("CREATE TABLE meshcore.journal (position bigint PRIMARY KEY, entry bytea NOT NULL)")
    db.execute("CREATE TABLE meshcore.blobs (id text PRIMARY KEY, content bytea NOT NULL)")
    # Compressing would happen under the lock, for rows that live a few seconds or are compressed already.
    db.execute("ALTER TABLE meshcore.journal ALTER entry SET STORAGE EXTERNAL")
    db.execute("ALTER TABLE meshcore.blobs ALTER content SET STORAGE EXTERNAL")
    db.execute(_BEGIN_CYCLE)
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
    """First thing in a transaction. Nodes that start together take turns, and only one finds work to do."""
    db.execute(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
        f" SET LOCAL lock_timeout = '{MIGRATION_WAIT_SECONDS}s';"
        " SET LOCAL idle_in_transaction_session_timeout = '10s'"  # Or a frozen node would let none start.
    )
    try:
        db.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
    except psycopg.errors.LockNotAvailable:
        raise StoreError("The database is being upgraded or copied into. Retry when that is done.") from None
    version = _format_of(db)
    if version < len(MIGRATIONS):
        db.execute("SELECT pg_advisory_xact_lock(%s)", [CYCLE_LOCK])  # Older nodes may still be running.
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
    if not tables >= {"head", "journal", "blobs"}:
        raise StoreError("The schema `meshcore` holds another program's tables. Use another database.", None)
    [(version,)] = db.execute("SELECT format FROM meshcore.head")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The database has format {version}, from a newer meshcore; this one reads up to format"
            f" {len(MIGRATIONS)}. Upgrade meshcore.",
            None,
        )
    return int(version)
