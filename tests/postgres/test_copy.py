"""`meshcore copy`."""

import sqlite3
from contextlib import closing

import pytest
import trio

from meshcore import Limits, open_mesh
from meshcore.store import copying, postgres_schema
from meshcore.store.copying import copy_mesh
from meshcore.store.postgres import PostgresStore
from meshcore.store.sqlite import SqliteStore

from ..behaviour.scenes import PNG, drain, notices, texts
from ..cli.rig import meshcore
from ..store.site import write
from ..support import refused
from .rig import Clock, nodes, sql

WRITER, READER = "acme/writer", "acme/reader"
AWKWARD = "NUL \0, backslash \\x00, tab \t, line \r\n\\.\n and \U0001f600"


@pytest.fixture
def file(tmp_path):
    async def fill():
        async with open_mesh(tmp_path / "mesh.db") as mesh:
            writer = await mesh.agent(WRITER)
            await mesh.agent(READER)
            await writer.send(READER, "Pending", images=[await writer.upload(PNG)])

    trio.run(fill)
    return tmp_path / "mesh.db"


def is_unused(url):
    with closing(PostgresStore(url)) as store:
        return store.begin(-1)[1:] == (0, []) and store.scan("participants", "", "", 1) == []


async def test_a_mesh_carries_on_where_it_was(tmp_path, postgres_url):
    clock, file = Clock(), tmp_path / "mesh.db"
    async with open_mesh(SqliteStore(file, clock=clock), limits=Limits(participant_per_minute=6)) as mesh:
        writer, reader = await mesh.agent(WRITER), await mesh.agent(READER, confirm=["payment"])
        token, revoked = await mesh.token(READER), await mesh.token(READER)
        await mesh.revoke(revoked)
        done = await writer.send(READER, "Done")
        await drain(reader)
        await writer.send(READER, "Leased")
        await reader.read(reader="first")
        image = await writer.upload(PNG)
        odd = await writer.send(READER, AWKWARD, data={"\0": 2**70}, images=[image], client_id="a\0b")
        await writer.send(READER, "Held", type="payment")
        await writer.send(READER, "Expiring", correlation_id="c", deadline="2030-03-17T17:47:30Z")
        history = await writer.history(done.channel)

    copy_mesh(file, postgres_url)

    async with nodes(postgres_url, clock=clock, participant_per_minute=6) as [one, other]:
        writer, reader = await one.agent(WRITER), await other.sign_in(token)
        with refused("unauthorized"):
            await one.sign_in(revoked)
        assert await writer.history(done.channel) == history
        again = await writer.send(READER, AWKWARD, data={"\0": 2**70}, images=[image], client_id="a\0b")
        assert (again.id, again.duplicate) == (odd.id, True)
        assert (await writer.send(READER, "New")).seq == 6
        with refused("rate_limited"):
            await writer.send(READER, "One too many")
        assert (await reader.image(image)).content == PNG
        assert [letter.message.text for letter in await (await one.account("acme")).held()] == ["Held"]
        clock.now += 61
        assert [notice.type for notice in await notices(writer)] == ["request.timeout"]
        mail = await reader.read(reader="second")
        assert [(each.text, each.attempt) for each in mail] == [("Leased", 2), (AWKWARD, 1), ("New", 1)]


async def test_what_a_crash_left_in_the_journal_is_copied(tmp_path, postgres_url):
    async with open_mesh(tmp_path / "mesh.db") as mesh:
        await mesh.agent(READER)
        await (await mesh.agent(WRITER)).send(READER, "Not filed yet")
        with (
            closing(sqlite3.connect(tmp_path / "mesh.db")) as live,
            closing(sqlite3.connect(tmp_path / "crashed.db")) as crashed,
        ):
            live.backup(crashed)
            assert crashed.execute("SELECT count(*) FROM messages").fetchall() == [(0,)]
    copy_mesh(tmp_path / "crashed.db", postgres_url)
    async with open_mesh(postgres_url) as mesh:
        assert texts(await drain(await mesh.agent(READER))) == ["Not filed yet"]


def test_progress_rises_to_the_total(tmp_path, postgres_url):
    with closing(SqliteStore(tmp_path / "mesh.db")) as store:
        write(store, puts={"mail": [("lane", n, b"x") for n in range(1, 4_501)]}, filed=1)
    reports = []
    assert (
        copy_mesh(tmp_path / "mesh.db", postgres_url, lambda *report: reports.append(report))["mail"] == 4_500
    )
    assert reports == [(done, 9_000) for done in (2_000, 4_000, 6_000, 8_000, 9_000)]


@pytest.mark.parametrize("fault", ["NEW.value := 'altered'; RETURN NEW", "RETURN NULL"])
def test_a_copy_that_reads_back_differently_is_undone(file, postgres, fault):
    url = postgres.new_database()
    PostgresStore(url).close()
    sql(
        url,
        f"CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {fault}; END $$;"
        " CREATE TRIGGER spoil BEFORE INSERT ON meshcore.mail FOR EACH ROW EXECUTE FUNCTION spoil()",
    )
    with refused("store_unavailable", "mail read back differently"):
        copy_mesh(file, url)
    assert is_unused(url)


@pytest.mark.parametrize("at_row", [1, 2, 9])
def test_an_interrupted_copy_leaves_nothing_and_can_be_run_again(file, postgres_url, monkeypatch, at_row):
    def interrupt(done, total):
        if done == at_row:
            raise KeyboardInterrupt

    monkeypatch.setattr(copying, "_REPORT_EVERY", 1)
    with pytest.raises(KeyboardInterrupt):
        copy_mesh(file, postgres_url, interrupt)
    assert is_unused(postgres_url)
    assert copy_mesh(file, postgres_url)["mail"] == 1


def test_a_node_cannot_start_in_the_middle_of_a_copy(file, postgres_url, monkeypatch):
    attempts = []

    def start_a_node(done, total):
        monkeypatch.setattr(postgres_schema, "MIGRATION_WAIT_SECONDS", 0.05)
        with refused("store_unavailable", "copied into") as caught:
            PostgresStore(postgres_url)
        attempts.append(caught)

    assert copy_mesh(file, postgres_url, start_a_node)["mail"] == 1
    assert attempts


def test_a_second_copy_is_refused(file, postgres_url):
    copy_mesh(file, postgres_url)
    with refused("store_unavailable", "holds a mesh already"):
        copy_mesh(file, postgres_url)


async def test_a_database_that_a_node_has_used_is_refused(file, postgres_url):
    async with open_mesh(postgres_url) as mesh:
        with refused("store_unavailable", "holds a mesh already"):
            await trio.to_thread.run_sync(copy_mesh, file, postgres_url)
        assert await mesh.agents() == []


async def test_a_source_that_is_being_served_is_refused(file, postgres_url):
    async with open_mesh(file):
        with refused("store_unavailable", "already open in process"):
            copy_mesh(file, postgres_url)
    assert is_unused(postgres_url)


@pytest.mark.parametrize(("content", "saying"), [(None, "no mesh"), (b"", "no mesh"), (b"x" * 999, "not a")])
def test_a_source_that_is_no_mesh_is_refused_and_left_alone(tmp_path, postgres_url, content, saying):
    file = tmp_path / "other.db"
    if content is not None:
        file.write_bytes(content)
    with refused("store_unavailable", saying):
        copy_mesh(file, postgres_url)
    assert (file.read_bytes() if file.exists() else None) == content


def test_without_psycopg_the_command_names_the_extra(file, postgres_url, tmp_path):
    (tmp_path / "psycopg.py").write_text("raise ModuleNotFoundError('psycopg')")
    done = meshcore(tmp_path, "copy", file, postgres_url, status=1, PYTHONPATH=str(tmp_path))
    assert "`postgres` extra" in done.stderr


def test_the_command_reports_what_it_copied_and_never_the_password(file, postgres_url, tmp_path):
    url = postgres_url.replace("@", ":hunter2@")
    swapped = meshcore(tmp_path, "copy", url, file, status=1)
    unreachable = meshcore(tmp_path, "copy", file, url + "_absent", status=1)
    copied = meshcore(tmp_path, "copy", file, url)
    assert "meshcore copy FILE URL" in swapped.stderr
    assert "does not exist" in unreachable.stderr
    assert " ".join(copied.stdout.split()).startswith("participants 3 messages 1 pending 1 images 1 Copied")
    assert not any("hunter2" in done.stdout + done.stderr for done in (swapped, unreachable, copied))
