"""One process at a time has a SQLite file open, and any other is told where to go."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from meshcore.store.sqlite import SqliteStore

from ..support import refused
from .site import journal, write

HOLDER = """
import sys
from meshcore.store.contract import Commit
from meshcore.store.sqlite import SqliteStore

store = SqliteStore(sys.argv[1])
store.commit(Commit(1, b"confirmed"))
store.announce("http://127.0.0.1:7411")
print("open", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "mesh.db"


@pytest.fixture
def holder(path):
    command = [sys.executable, "-c", HOLDER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"open\n"
        yield process


def test_a_second_opener_in_the_same_process_disturbs_nothing(path):
    with closing(SqliteStore(path)) as store:
        for _ in range(2):
            with refused("store_unavailable", f"already open in process {os.getpid()}"):
                SqliteStore(path)
        write(store)
    with closing(SqliteStore(path)) as store:
        assert journal(store) == (0, [b"entry"])


def test_a_second_opener_is_told_whom_to_connect_to_by_any_path(path, holder, tmp_path, monkeypatch):
    (tmp_path / "link.db").symlink_to(path)
    (tmp_path / "folder").symlink_to(path.parent)
    monkeypatch.chdir(path.parent)
    for spelling in (path, tmp_path / "link.db", tmp_path / "folder" / "mesh.db", "../data/mesh.db"):
        with refused("store_unavailable", f"process {holder.pid}. Connect to it at http://127.0.0.1:7411"):
            SqliteStore(spelling)


def test_the_lock_dies_with_its_process(path, holder):
    holder.kill()
    holder.wait()
    with closing(SqliteStore(path)) as store:
        assert journal(store) == (0, [b"confirmed"])
        with refused("store_unavailable", f"process {os.getpid()}") as caught:
            SqliteStore(path)
    assert "7411" not in caught.value.detail
