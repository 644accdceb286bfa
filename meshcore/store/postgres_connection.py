"""Talking to PostgreSQL, with each request one call into libpq.

A cursor gives up the GIL half a dozen times for a statement, and must win it back from a busy event loop each
time, all while every other node waits for the lock. Nothing here outlives a transaction, so poolers work.
"""

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from struct import Struct
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult

from .contract import StoreError

ANSWER_SECONDS = 10
"""A database that is silent for this long is given up on, even if its machine keeps the connection alive."""

_DEFAULTS = {
    "application_name": "meshcore",
    "target_session_attrs": "read-write",  # Of several hosts, the primary.
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5_000,
}
_BYTEA, _BIGINT = 17, 20
_array_header = Struct("!5i").pack
_length = Struct("!i").pack
_number = Struct("!iq").pack


def parse_url(url: str) -> dict[str, Any]:
    """libpq's options. Its own complaints would quote the password, or the part that it took for a host."""
    with suppress(psycopg.Error, ValueError):
        given = conninfo_to_dict(url)
        host, port, database = (str(given.get(name, "")) for name in ("host", "port", "dbname"))
        if "@" not in host + database and not port.strip("0123456789,"):
            return _DEFAULTS | given
    raise StoreError(
        "That is not a valid PostgreSQL URL. Write postgresql://user@host:5432/database, and in a password"
        " write @ as %40, / as %2F and % as %25.",
        None,
    )


def connect(options: dict[str, Any]) -> psycopg.Connection[Any]:
    return psycopg.connect(autocommit=True, prepare_threshold=None, **options)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise _explain(error) from error


def array(values: Sequence[Any]) -> bytes:
    """A `bigint[]` or `bytea[]` in binary form, which psycopg builds many times more slowly."""
    if isinstance(values[0], int):
        return _array_header(1, 0, _BIGINT, len(values), 1) + b"".join([_number(8, each) for each in values])
    if isinstance(values[0], str):
        values = [each.encode() for each in values]
    elements = b"".join([_length(len(each)) + each for each in values])
    return _array_header(1, 0, _BYTEA, len(values), 1) + elements


class LockBusy(StoreError):
    """`lock_timeout` ran out."""


class Connection:
    def __init__(self, options: dict[str, Any]) -> None:
        with _explaining():
            self._db = connect(options)
        self._pq = self._db.pgconn
        self._request: object = None
        self._gave_up = False
        self._closing = threading.Event()
        threading.Thread(target=self._watch, name="meshcore watchdog", daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not self._db.closed

    @property
    def in_transaction(self) -> bool:
        return self.is_open and self._pq.transaction_status != pq.TransactionStatus.IDLE

    @contextmanager
    def transaction(self) -> Iterator[psycopg.Connection[Any]]:
        """For work that is in no hurry."""
        with _explaining(), self._db.transaction():
            yield self._db

    def run(self, sql: bytes, parameters: Sequence[bytes] | None = None) -> PGresult:
        """One statement, with binary parameters and results; or, with no `parameters`, a script."""
        self._request = object()
        try:
            if parameters is None:
                result = self._pq.exec_(sql)
            else:
                formats = [pq.Format.BINARY] * len(parameters)
                result = self._pq.exec_params(sql, parameters, None, formats, pq.Format.BINARY)
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
        except psycopg.Error as error:
            if self._gave_up:
                error.args = (f"it did not answer for {ANSWER_SECONDS} s",)
            raise _explain(error) from error
        finally:
            self._request = None
        return result

    def fileno(self) -> int:
        return self._pq.socket

    def receive(self) -> None:
        """Take in what has arrived, without waiting."""
        with _explaining():
            self._pq.consume_input()

    def notifications(self) -> list[bytes]:
        """The payloads that have been received since the last call."""
        return [each.extra for each in iter(self._pq.notifies, None)]

    def close(self) -> None:
        self._closing.set()
        self._db.close()

    def _watch(self) -> None:
        """libpq has no timeout of its own. Counting ticks keeps a pause of this process from being blamed."""
        seen, ticks = None, 0
        while not self._closing.wait(ANSWER_SECONDS / 5):
            request = self._request
            seen, ticks = request, ticks + 1 if request is not None and request is seen else 0
            if ticks == 5:
                self._gave_up = True
                with (
                    suppress(OSError, psycopg.Error),
                    socket.socket(fileno=socket.dup(self.fileno())) as wire,
                ):
                    wire.shutdown(socket.SHUT_RDWR)


def _explain(error: psycopg.Error) -> StoreError:
    cause = str(error).strip().partition("\n")[0].rstrip(". ")
    kind = LockBusy if isinstance(error, psycopg.errors.LockNotAvailable) else StoreError
    return kind(f"Cannot use PostgreSQL: {cause}. Nothing confirmed is lost.")
