"""Backing up a running server, and restoring it."""

import sqlite3
from contextlib import closing

import trio

from meshcore import connect, open_mesh
from meshcore.store import backup

from ..support import refused
from .rig import UNLIMITED, served


def test_a_backup_restores_over_a_crashed_server(run, tmp_path, monkeypatch):
    with served(tmp_path / "home") as server:
        monkeypatch.setenv("MESHCORE_HOME", str(server.home))
        run("agent", "add", "acme/writer")
        run("agent", "add", "acme/reviewer")
        run("send", "--as", "acme/writer", "acme/reviewer", "before")
        (folder := tmp_path / "100% of #1?").mkdir()
        run("backup", folder)
        [copy] = folder.iterdir()
        assert copy.stat().st_mode & 0o077 == 0
        run("send", "--as", "acme/writer", "acme/reviewer", "after")
        assert "exists already" in run("backup", copy, status=1).err
        assert "Stop its server" in run("restore", copy, status=1).err

        server.kill()
        replaced = run("restore", copy).out.split()[-1].rstrip(".")
        server.start()
        assert [m["text"] for m in run("read", "--as", "acme/reviewer", "--json").json] == ["before"]
    assert trio.run(texts_in, replaced) == ["before", "after"]


async def texts_in(file):
    async with open_mesh(file) as mesh:
        owner = await mesh.account("acme")
        return [record["text"] async for record in owner.export() if record["record"] == "message"]


async def test_a_backup_is_one_snapshot_while_the_server_commits(tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_PAGES_PER_STEP", 2)
    with served(tmp_path / "home", *UNLIMITED) as server:
        async with connect(server.url, server.token) as operator:
            await operator.configure("acme/writer")
            async with connect(server.url, await operator.token("acme/writer")) as writer:
                await writer.send("acme", "confirmed")
                steps = []

                def commit_between_steps(done, total):
                    steps.append(done)
                    trio.from_thread.run(writer.send, "acme", "meanwhile")

                copy = tmp_path / "copy.db"
                await trio.to_thread.run_sync(
                    backup.back_up, server.home / "mesh.db", copy, commit_between_steps
                )
    assert len(steps) > 3 and steps == sorted(set(steps))
    assert await texts_in(copy) == ["confirmed"]


async def test_what_is_not_a_sound_backup_changes_nothing(tmp_path):
    database = tmp_path / "mesh.db"
    async with open_mesh(database) as mesh:
        await (await mesh.agent("acme/writer")).send("acme", "kept")
    whole = database.read_bytes()
    with closing(sqlite3.connect(tmp_path / "foreign")) as foreign:
        foreign.execute("CREATE TABLE theirs (x)")
    damaged = whole[:8192] + b"\xff" * 8192 + whole[16384:]
    for name, content in {
        "empty": b"",
        "text": b"x" * 999,
        "cut": whole[: len(whole) // 2],
        "bad": damaged,
    }.items():
        (tmp_path / name).write_bytes(content)
    for name in ("empty", "text", "cut", "bad", "foreign", "missing", "mesh.db"):
        with refused("invalid_request" if name in ("missing", "mesh.db") else "store_unavailable", name):
            backup.restore(tmp_path / name, database)
    assert database.read_bytes() == whole
    assert not [*tmp_path.glob(".*"), *tmp_path.glob("*replaced*")]


def test_other_stores_are_pointed_elsewhere(run, tmp_path, nowhere):
    complaint = run("backup", tmp_path, "--db", f"postgresql://me:hunter2@{nowhere}/mesh", status=1).err
    assert "pg_dump" in complaint and "hunter2" not in complaint
    assert "not this home's server" in run("backup", tmp_path, MESHCORE_URL=f"http://{nowhere}", status=1).err
