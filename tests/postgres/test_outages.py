"""The database goes away, falls silent or loses its last commits; a node stops while it holds the lock."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trio

from meshcore import connect
from meshcore.client.outbox import patiently
from meshcore.model.queries import WhoAmI
from meshcore.store import postgres, postgres_connection
from meshcore.store.contract import Commit
from meshcore.store.postgres import PostgresStore

from ..behaviour.scenes import drain, texts
from ..store.site import journal, write
from ..support import refused, serving
from .rig import nodes, sql, until

WRITER, READER = "acme/writer", "acme/reader"
THE_NODES = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'meshcore'"


@pytest.mark.parametrize("mode", ["immediate", "fast"])
async def test_calls_are_refused_while_the_database_is_away_and_nodes_recover(own_postgres, mode, caplog):
    heard = []
    async with nodes(own_postgres.new_database().replace("@", ":hunter2@")) as [one, other]:
        writer, reader = await one.agent(WRITER), await other.agent(READER, queue=False)
        async with serving(reader, heard.append):
            first = await writer.send(READER, "Before", client_id="before")
            await until(lambda: heard)
            await trio.to_thread.run_sync(own_postgres.stop, mode)
            try:
                with refused("store_unavailable", "PostgreSQL") as caught:
                    await writer.send(READER, "During")
                await until(lambda: other.node.trouble)
            finally:
                await trio.to_thread.run_sync(own_postgres.start)
            await until(lambda: one.node.trouble is other.node.trouble is None)
            assert (await writer.send(READER, "Before", client_id="before")).id == first.id
            assert (await writer.send(READER, "After")).delivery.connected
            await until(lambda: len(heard) == 2)
    assert texts(heard) == ["Before", "After"]
    assert caught.value.retry_after
    assert "working again" in caplog.text
    assert "hunter2" not in caplog.text + caught.value.detail


async def test_clients_leave_a_node_that_alone_has_lost_the_database(postgres_url):
    sql(postgres_url, "CREATE ROLE stranded SUPERUSER LOGIN")
    async with (
        nodes(postgres_url, 1) as [healthy],
        nodes(postgres_url.replace("postgres@", "stranded@"), 1) as [stranded],
        stranded.serve_http("127.0.0.1:0") as first,
        healthy.serve_http("127.0.0.1:0") as second,
    ):
        writer, token = await healthy.agent(WRITER), await healthy.token((await healthy.agent(READER)).handle)
        async with connect([first, second], token) as reader, serving(reader, lambda message: "Heard"):
            sql(postgres_url, "ALTER ROLE stranded NOLOGIN")
            sql(postgres_url, f"SELECT pg_terminate_backend(pid) {THE_NODES} AND usename = 'stranded'")
            assert (await writer.ask(READER, "Hello?", timeout=20)).text == "Heard"


async def test_a_mesh_closes_while_the_database_is_away(own_postgres):
    try:
        async with nodes(own_postgres.new_database(), 1) as [mesh]:
            await trio.to_thread.run_sync(own_postgres.stop)
            await until(lambda: mesh.node.trouble)
    finally:
        own_postgres.start()
    with refused("store_unavailable", "closed"):
        await mesh.agent(WRITER)


async def test_nodes_listen_again_after_their_connections_are_cut(postgres_url):
    def listeners():
        return {pid for (pid,) in sql(postgres_url, f"SELECT pid {THE_NODES} AND query = 'LISTEN meshcore'")}

    async with nodes(postgres_url) as [one, other]:
        writer, reader = await one.agent(WRITER), await other.agent(READER)
        await writer.send(READER, "Before")
        await until(lambda: len(listeners()) == 2)
        cut = listeners()
        sql(postgres_url, f"SELECT pg_terminate_backend(pid) {THE_NODES}")
        await until(lambda: len(listeners() - cut) == 2)
        for agent in (writer, reader):
            await patiently(agent.link, WhoAmI())
        await writer.send(READER, "After")
        assert texts(await drain(reader)) == ["Before", "After"]


async def test_mail_crosses_nodes_without_notifications(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres_connection.Connection, "notifications", lambda self: [])
    async with nodes(postgres_url) as [one, other]:
        writer, reader = await one.agent(WRITER), await other.agent(READER)
        async with serving(reader, lambda message: "Heard"):
            assert (await writer.ask(READER, "Hello?")).text == "Heard"


async def test_a_notification_ends_the_wait_unless_the_commit_is_known(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres, "POLL_SECONDS", 600)
    with closing(PostgresStore(postgres_url)) as one, closing(PostgresStore(postgres_url)) as other:
        await one.wait_for_others(0)
        write(other)
        await one.wait_for_others(0)
        write(one)
        with trio.move_on_after(0.1) as waiting:
            await one.wait_for_others(2)
        assert waiting.cancelled_caught


def test_a_database_that_falls_silent_is_given_up_on(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres_connection, "ANSWER_SECONDS", 0.5)
    with closing(PostgresStore(postgres_url)) as store:
        backend = int(store._db.run(b"SELECT pg_backend_pid()").get_value(0, 0))
        os.kill(backend, signal.SIGSTOP)
        try:
            with refused("store_unavailable", "did not answer"):
                store.begin(0)
        finally:
            os.kill(backend, signal.SIGCONT)
        monkeypatch.undo()
        store.rollback()
        assert write(store) == 1


def test_a_node_that_keeps_the_lock_is_cut_off_and_cannot_commit(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres, "FROZEN_SECONDS", 0.5)
    with closing(PostgresStore(postgres_url)) as frozen, closing(PostgresStore(postgres_url)) as other:
        frozen.begin(0)
        other.begin(0)
        with refused("store_unavailable"):
            frozen.commit(Commit(1, b"stale"))
        other.commit(Commit(1, b"fresh"))
        frozen.rollback()
        assert journal(frozen) == (0, [b"fresh"])


@pytest.mark.parametrize("requests", [[b"SELECT pg_sleep(1.5)"], [b"SELECT pg_sleep(0.05)"] * 30])
def test_a_node_that_is_only_slow_keeps_the_lock(postgres_url, monkeypatch, requests):
    monkeypatch.setattr(postgres, "FROZEN_SECONDS", 0.7)
    with closing(PostgresStore(postgres_url)) as slow, closing(PostgresStore(postgres_url)) as other:
        slow.begin(0)
        with ThreadPoolExecutor(1) as thread:
            waiting = thread.submit(journal, other)
            for request in requests:
                slow._db.run(request)
            slow.commit(Commit(1, b"in the end"))
        assert waiting.result() == (0, [b"in the end"])


def test_a_node_that_is_ahead_of_the_database_reads_it_afresh(postgres_url):
    with closing(PostgresStore(postgres_url)) as store:
        write(store, b"kept")
        write(store, b"lost in a failover")
        sql(postgres_url, "DELETE FROM meshcore.journal WHERE position = 2")
        with refused("store_unavailable", "replaced"):
            store.begin(2)
        store.rollback()
        assert journal(store) == (0, [b"kept"])


def test_a_node_that_finds_another_server_reads_it_afresh(own_postgres):
    with closing(PostgresStore(own_postgres.new_database())) as store:
        write(store)
        own_postgres.stop("fast")
        own_postgres.start()
        store.close()  # So that it meets no error, as behind a pooler.
        with refused("store_unavailable", "replaced"):
            store.begin(1)
        store.rollback()
        assert journal(store, 1) == (0, [])
