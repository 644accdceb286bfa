"""Real processes on SQLite, ended with SIGKILL. KILLS=200 gives a long run."""

import json
import os
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing
from random import Random

import pytest
import trio

from meshcore import open_mesh
from meshcore.store import ledger

from ..support import serving
from . import victims
from .rig import together

KILLS = int(os.environ.get("KILLS", 6))


def kill_under_load(random, *arguments):
    """Gives all that the process reported before it died."""
    with victims.start(victims.busy, *arguments) as process:
        try:
            lines = [process.stdout.readline() for _ in range(random.randint(1, 400))]
            time.sleep(random.random() / 100)  # A report follows a commit, and the kill should not.
        finally:
            process.kill()
        lines += process.stdout
    assert process.returncode == -signal.SIGKILL and all(lines)
    return [json.loads(line) for line in lines]


def died_while_filing(path):
    """Looks at a copy, so that recovery is left to the next process."""
    for suffix in ("", "-wal"):
        shutil.copy(f"{path}{suffix}", f"{path}.copy{suffix}")
    with closing(sqlite3.connect(f"{path}.copy")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return any(json.loads(entry)[-1] for (entry,) in db.execute("SELECT entry FROM journal"))


@pytest.mark.timeout(20 * KILLS)
@pytest.mark.parametrize("seal_at_rows", [ledger.SEAL_AT_ROWS, 600])
async def test_nothing_confirmed_is_lost_or_repeated(tmp_path, seal_at_rows):
    path, random = str(tmp_path / "mesh.db"), Random(seal_at_rows)
    confirmed, read, acknowledged = dict.fromkeys(victims.WRITERS, 0), set(), set()
    kills, filings_to_meet = 0, 2 if seal_at_rows == 600 else 0
    while kills < KILLS or filings_to_meet > 0:
        for event, *subjects in kill_under_load(random, path, seal_at_rows, confirmed):
            if event == "sent":
                confirmed[subjects[0]] += 1
            elif event == "read":
                assert acknowledged.isdisjoint(subjects), "an acknowledged message came back"
                read.update(subjects)
            else:
                acknowledged.update(subjects)
        kills += 1
        filings_to_meet -= died_while_filing(path)
    assert acknowledged and all(confirmed.values())

    async with open_mesh(path, limits=victims.BUSY) as mesh:
        reader, server = await mesh.agent("acme/reader"), await mesh.agent("acme/server")
        while left := {message.id for message in await reader.read()}:
            assert acknowledged.isdisjoint(left), "an acknowledged message came back"
            read |= left
            await reader.ack(*left)
        async with serving(server, victims.echo):
            while (await server.whoami()).backlog:
                await trio.sleep(0.01)
        for handle, receipts in confirmed.items():
            writer = await mesh.agent(handle)
            messages = [row async for row in writer.export() if row["record"] == "message"]
            assert [message["seq"] for message in messages] == [*range(1, len(messages) + 1)]
            sent = [message for message in messages if message["sender"] == handle]
            numbers = [message["data"] for message in sent]
            assert numbers in (
                [*range(receipts)],
                [*range(receipts + 1)],
            )  # The last may have been in flight.
            statuses = await together(*(writer.status(message["id"]) for message in sent))
            assert set(statuses) == {"acknowledged"}
            if victims.recipient_of(handle) == "acme/reader":
                assert {message["id"] for message in sent} <= read
            else:
                assert [m["data"]["handled"] for m in messages if m["sender"] != handle] == numbers


async def test_a_message_that_kills_its_process_dies_alone(tmp_path):
    path, texts = str(tmp_path / "mesh.db"), ["innocent 1", "poison", "innocent 2", "innocent 3"]
    async with open_mesh(path) as mesh:
        await mesh.agent("acme/server")
        for writer, text in zip(victims.WRITERS, texts, strict=False):
            await (await mesh.agent(writer)).send("acme/server", text)
        await (await mesh.agent(victims.WRITERS[1])).send("acme/server", "behind the poison")

    endings, starts = [], Counter()
    for crowd in (len(texts), 1, 1, 1):
        with victims.start(victims.poisoned, path, crowd) as process:
            starts.update(json.loads(line)[0] for line in process.stdout)
        endings.append(process.returncode)

    # The first death is nobody's fault. The next two are the poison's two failures.
    assert endings == [-signal.SIGKILL] * 3 + [0]
    assert starts["poison"] == 3 and all(starts[text] >= 2 for text in texts) and starts["behind the poison"]
    async with open_mesh(path) as mesh:
        server, sender = await mesh.agent("acme/server"), await mesh.agent(victims.WRITERS[1])
        assert [letter.message.text for letter in await server.dead_letters()] == ["poison"]
        assert (await server.whoami()).backlog == 0
        assert [notice.type for notice in await sender.read(notices=True)] == ["message.dead"]
