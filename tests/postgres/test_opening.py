"""Opening a database: who migrates, what is refused, and what a refusal may say."""

import socket
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import psycopg
import pytest

from meshcore import Refusal, open_mesh
from meshcore.store import postgres_schema
from meshcore.store.postgres import PostgresStore

from ..store.site import journal, write
from ..support import refused
from .rig import sql


@pytest.fixture
def empty_url(postgres):
    return postgres.new_database()


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def name_in(url):
    return url.rpartition("/")[2]


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_nodes_that_start_together_migrate_once(empty_url, monkeypatch, isolation):
    sql(empty_url, f"ALTER DATABASE {name_in(empty_url)} SET default_transaction_isolation = '{isolation}'")
    runs, gate = [], Barrier(6)
    monkeypatch.setattr(postgres_schema, "MIGRATIONS", [*postgres_schema.MIGRATIONS, runs.append])

    def start(_):
        gate.wait()
        with closing(PostgresStore(empty_url)) as store:
            return write(store)

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(start, range(6))) == [1, 2, 3, 4, 5, 6]
    assert len(runs) == 1


def test_a_migration_that_fails_leaves_nothing(empty_url, monkeypatch):
    steps = [*postgres_schema.MIGRATIONS, lambda db: db.execute("SELECT 1 / 0")]
    monkeypatch.setattr(postgres_schema, "MIGRATIONS", steps)
    with refused("store_unavailable", "division by zero"):
        PostgresStore(empty_url)
    assert sql(empty_url, "SELECT FROM pg_namespace WHERE nspname = 'meshcore'") == []


def test_a_node_does_not_wait_for_ever_for_a_migration(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres_schema, "MIGRATION_WAIT_SECONDS", 0.05)
    with psycopg.connect(postgres_url) as other:
        postgres_schema.migrate(other)
        with refused("store_unavailable", "being upgraded or copied into"):
            PostgresStore(postgres_url)


def test_a_newer_format_stops_nodes_that_start_and_nodes_that_run(empty_url):
    with closing(PostgresStore(empty_url)) as running:
        sql(empty_url, "UPDATE meshcore.head SET format = format + 1")
        with refused("store_unavailable", "Upgrade meshcore"):
            PostgresStore(empty_url)
        with refused("store_unavailable", "Upgrade this node"):
            running.begin(0)


@pytest.mark.parametrize("tables", [["invoices"], ["head", "journal"]])
def test_another_programs_schema_is_left_alone(empty_url, tables):
    sql(empty_url, "CREATE SCHEMA meshcore " + " ".join(f"CREATE TABLE {name} (n int)" for name in tables))
    with refused("store_unavailable", "another program's tables"):
        PostgresStore(empty_url)
    assert len(sql(empty_url, "SELECT FROM pg_tables WHERE schemaname = 'meshcore'")) == len(tables)


def test_a_role_needs_only_a_schema_of_its_own(empty_url):
    sql(empty_url, "CREATE ROLE modest LOGIN; CREATE TABLE public.messages (theirs int)")
    url = empty_url.replace("postgres@", "modest@")
    with refused("store_unavailable", "permission denied"):
        PostgresStore(url)
    sql(empty_url, "CREATE SCHEMA meshcore AUTHORIZATION modest")
    with closing(PostgresStore(url)) as store:
        write(store, b"1", puts={"messages": [("channel", 1, b"ours")]})
        assert journal(store) == (0, [b"1"])


@pytest.mark.parametrize(("theirs", "ours"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_synced_whatever_the_default(postgres_url, theirs, ours):
    with closing(PostgresStore(f"{postgres_url}?options=-csynchronous_commit%3D{theirs}")) as store:
        store.begin(0)
        assert store._db.run(b"SHOW synchronous_commit").get_value(0, 0).decode() == ours


def test_of_several_hosts_one_that_is_down_is_passed_over(postgres_url, closed_port):
    with closing(PostgresStore(postgres_url.replace("@", f"@127.0.0.1:{closed_port},"))) as store:
        assert write(store) == 1


@pytest.mark.parametrize(
    ("url", "saying"),
    [
        ("postgresql://postgres:hunter2@127.0.0.1:CLOSED/mesh", "refused"),
        ("postgresql://postgres:hunter2@127.0.0.1:PORT/absent", '"absent" does not exist'),
        ("postgresql://nobody@127.0.0.1:PORT/postgres?password=hunter2", '"nobody" does not exist'),
        ("postgresql://postgres:x@hunter2@127.0.0.1:PORT/postgres", "%40"),
        ("postgresql://localhost:hunter2/x@127.0.0.1:PORT/postgres", "%2F"),
        ("postgresql://localhost:CLOSED/hunter2@127.0.0.1:PORT/postgres", "%2F"),
        ("postgresql://postgres:hunter2%@127.0.0.1:PORT/postgres", "%25"),
        ("postgresql://postgres:hunter2@127.0.0.1:PORT/postgres?nonsense=1", "not a valid"),
        ("postgresql://postgres:hunter2@[::1/postgres", "not a valid"),
        ("postgresql://postgres:hunter2%ff@127.0.0.1:PORT/postgres", "not a valid"),
        ("postgresql+psycopg://postgres:hunter2@127.0.0.1:PORT/postgres", "postgresql:// URL"),
    ],
)
async def test_a_refusal_names_the_cause_and_never_the_password(postgres, closed_port, url, saying):
    with pytest.raises(Refusal) as caught:
        async with open_mesh(url.replace("PORT", str(postgres.port)).replace("CLOSED", str(closed_port))):
            pass
    assert saying in caught.value.detail
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


async def test_without_psycopg_the_extra_is_named(monkeypatch, postgres_url):
    for name in [name for name in sys.modules if name.startswith("meshcore.store.postgres")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with refused("store_unavailable", "`postgres` extra"):
        async with open_mesh(postgres_url):
            pass
