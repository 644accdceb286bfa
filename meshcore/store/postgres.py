"""A store that any number of nodes share. Each cycle holds one lock, so writes are serial and need no
election; the journal is the feed from which every node learns what the others did."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
import trio
from psycopg.conninfo import conninfo_to_dict

from . import postgres_schema
from .contract import Begun, Commit, Item, Key, StoreError, Waits
from .postgres_schema import item_type

CYCLE_LOCK = int.from_bytes(b"mesh")
FROZEN_SECONDS = 3
"""A node that has held the lock this long is cut off by the next one that wants it."""
POLL_SECONDS = 0.25
"""Notifications are only a hint: a pooler drops them, and so does a broken connection."""

# Without these, a database that vanishes from the network would hold a cycle up for a quarter of an hour.
_CONNECTION_DEFAULTS = {
    "application_name": "meshcore",
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5_000,
}
# Settings are local to the transaction, so that they hold behind a pooler too. Every query has an index,
# but a plan made while its table was empty would go on scanning it.
_BEGIN = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('lock_timeout', '1s', true), set_config('enable_seqscan', 'off', true),
        set_config('jit', 'off', true),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true);
    SELECT pg_advisory_xact_lock({CYCLE_LOCK});
    SELECT extract(epoch FROM clock_timestamp())::float8, filed, format,
        array(SELECT entry FROM meshcore.journal WHERE position > greatest({{0}}, filed) ORDER BY position)
    FROM meshcore.head
"""
_LOCK_HOLDER = f"""
    SELECT pid, virtualtransaction FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = {CYCLE_LOCK}
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class PostgresStore:
    shared = True
    waits = Waits.ALWAYS

    def __init__(self, url: str, *, clock: Callable[[], float] | None = None) -> None:
        """Time is the database's, so that nodes agree on it, unless a test gives a `clock`."""
        self._clock = clock
        self._listener: psycopg.Connection[Any] | None = None
        self._own_pid = 0
        try:
            self._options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # Its message would repeat the password.
            detail = "That is not a valid PostgreSQL URL. Write postgresql://user:password@host/database."
            raise StoreError(detail, None) from None
        with self._explaining():
            self._db = self._connect()
            try:
                postgres_schema.migrate(self._db)
            except BaseException:
                self._db.close()
                raise

    def begin(self, position: int) -> Begun:
        with self._explaining():
            if self._db.closed:
                self._db = self._connect()
            cursor = self._lock(position)
            while cursor.nextset():
                pass
            [(now, filed, format, entries)] = cursor.fetchall()
        if format != len(postgres_schema.MIGRATIONS):
            raise StoreError("A newer meshcore has upgraded the database. Upgrade this node.")
        return Begun(now if self._clock is None else self._clock(), filed, entries)

    def get(self, table: str, keys: Sequence[Key]) -> list[bytes | None]:
        if not keys:
            return []
        sql = (
            f"SELECT (SELECT value FROM meshcore.{table} WHERE scope = s AND item = i)"
            f" FROM unnest(%b::bytea[], %b::{item_type(table)}[]) WITH ORDINALITY AS key(s, i, n) ORDER BY n"
        )
        return [value for (value,) in self._query(sql, _columns(keys))]

    def scan(self, table: str, scope: str, after: Item, limit: int) -> list[tuple[Item, bytes]]:
        sql = (
            f"SELECT item, value FROM meshcore.{table} WHERE scope = %b AND item > %b ORDER BY item LIMIT %b"
        )
        rows = self._query(sql, [scope.encode(), _stored(after), limit])
        return rows if isinstance(after, int) else [(item.decode(), value) for item, value in rows]

    def blob(self, id: str) -> bytes | None:
        rows = self._query("SELECT content FROM meshcore.blobs WHERE id = %s", [id])
        return rows[0][0] if rows else None

    def commit(self, commit: Commit) -> None:
        execute = self._db.execute
        with self._explaining():
            execute("INSERT INTO meshcore.journal VALUES (%b, %b)", [commit.position, commit.entry])
            for table, puts in commit.puts.items():
                execute(
                    f"INSERT INTO meshcore.{table}"
                    f" SELECT * FROM unnest(%b::bytea[], %b::{item_type(table)}[], %b::bytea[])"
                    " ON CONFLICT (scope, item) DO UPDATE SET value = excluded.value",
                    _columns(puts),
                )
            for table, deletes in commit.deletes.items():
                execute(
                    f"DELETE FROM meshcore.{table} WHERE ctid = ANY(array("
                    f"SELECT (SELECT ctid FROM meshcore.{table} WHERE scope = s AND item = i)"
                    f" FROM unnest(%b::bytea[], %b::{item_type(table)}[]) AS key(s, i)))",
                    _columns(deletes),
                )
            for id, content in commit.blobs.items():
                if content is None:
                    execute("DELETE FROM meshcore.blobs WHERE id = %s", [id])
                else:
                    execute("INSERT INTO meshcore.blobs VALUES (%s, %b)", [id, content])
            if commit.filed is not None:
                execute("DELETE FROM meshcore.journal WHERE position <= %s", [commit.filed])
                execute("UPDATE meshcore.head SET filed = greatest(filed, %s)", [commit.filed])
            execute("NOTIFY meshcore; COMMIT", prepare=False)

    def rollback(self) -> None:
        # Sent past psycopg, which would forget its prepared statements at every idle cycle.
        with suppress(psycopg.Error):
            if self._db.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                self._db.pgconn.exec_(b"ROLLBACK")

    async def wait_for_others(self, position: int) -> None:
        with trio.move_on_after(POLL_SECONDS):
            try:
                if self._listener is None or self._listener.closed:
                    with trio.CancelScope(shield=True):
                        self._listener = await trio.to_thread.run_sync(self._listen)
                    return
                while not self._others_notified(self._listener):
                    await trio.lowlevel.wait_readable(self._listener.fileno())
                return
            except psycopg.Error:
                if self._listener is not None:
                    self._listener.close()
            await trio.sleep_forever()

    def announce(self, url: str) -> None:
        pass

    def close(self) -> None:
        self._db.close()
        if self._listener is not None:
            self._listener.close()

    def _connect(self) -> psycopg.Connection[Any]:
        db = psycopg.connect(autocommit=True, prepare_threshold=1, **self._options)
        self._own_pid = db.info.backend_pid
        return db

    def _listen(self) -> psycopg.Connection[Any]:
        listener = psycopg.connect(autocommit=True, **self._options)
        listener.execute("LISTEN meshcore")
        return listener

    def _others_notified(self, listener: psycopg.Connection[Any]) -> bool:
        listener.pgconn.consume_input()
        return bool({hint.be_pid for hint in iter(listener.pgconn.notifies, None)} - {self._own_pid})

    def _lock(self, position: int) -> psycopg.Cursor[Any]:
        holders: list[Any] = []
        for _ in range(3 * FROZEN_SECONDS):
            with suppress(psycopg.errors.LockNotAvailable):
                return self._db.execute(_BEGIN.format(position), prepare=False)
            self.rollback()
            # The same transaction at every look, a second apart, belongs to a node that is frozen.
            holders.append(self._db.execute(_LOCK_HOLDER).fetchone())
            if holders[-1] is not None and holders[-FROZEN_SECONDS:] == [holders[-1]] * FROZEN_SECONDS:
                self._db.execute("SELECT pg_terminate_backend(%s)", [holders[-1][0]])
        raise StoreError("Another node holds the database's lock and cannot be cut off. Retry in a moment.")

    def _query(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        with self._explaining():
            return self._db.execute(sql, parameters, binary=True).fetchall()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rstrip(". ")
            raise StoreError(f"Cannot use PostgreSQL: {cause}. Nothing confirmed is lost.") from error


def _stored(item: Item | bytes) -> int | bytes:
    return item.encode() if isinstance(item, str) else item


def _columns(rows: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    return [[_stored(value) for value in column] for column in zip(*rows, strict=True)]
