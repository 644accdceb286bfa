import os
import signal
import threading

import psycopg
import pytest

from .postgres.server import programs, throwaway
from .support import missing


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees, or changes, the state of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("MESHCORE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MESHCORE_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def postgres():
    """A server for the whole run. Tests that stop one start their own."""
    if programs() is None:
        missing("PostgreSQL")
    with throwaway("-c fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def _reused_database(postgres):
    return postgres.new_database()


@pytest.fixture
def postgres_url(_reused_database):
    """A database with no mesh in it."""
    with psycopg.connect(_reused_database, autocommit=True) as db:
        db.execute("DROP SCHEMA IF EXISTS meshcore CASCADE")
    return _reused_database


def pytest_configure():
    # A run started in the background ignores SIGINT, and so would every process that a test starts.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.default_int_handler)
