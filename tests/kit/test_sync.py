"""Sync precedes confirmation, as the kernel sees it. Killing a process cannot show this: its writes survive."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support import missing

SENDS = 40
PROGRAM = f"""
import os, sys, trio
from meshcore import open_mesh
from meshcore.store import sqlite

sqlite._PRAGMAS += tuple(sys.argv[2:])

async def send(writer, number):
    await trio.sleep(number % 10 / 500)
    await writer.send("acme/reviewer", f"letter-{{number}}-")
    os.write(1, f"confirmed letter-{{number}}-".encode())

async def main():
    async with open_mesh(sys.argv[1]) as mesh:
        writer, reviewer = await mesh.agent("acme/writer"), await mesh.agent("acme/reviewer")
        async with trio.open_nursery() as nursery:
            for number in range({SENDS}):
                nursery.start_soon(send, writer, number)
        await reviewer.ack(*[message.id for message in await reviewer.read()])
        os.write(1, b"confirmed acknowledged")

trio.run(main)
"""
MARK = re.compile(r"letter-\d+-|acknowledged")


def confirmations(tmp_path, *pragmas):
    """For each thing confirmed: had a write of it to the log been followed by a completed sync?"""
    if sys.platform != "linux":
        pytest.skip("strace is for Linux")
    if not shutil.which("strace"):
        missing("strace")
    trace, calls = tmp_path / "trace", "write,pwrite64,fsync,fdatasync"
    # -z prints a call only once it has returned with success, so the order is that of completion.
    strace = ["strace", "-f", "-z", "-y", "-s", "65536", "-e", f"trace={calls}", "-o", trace]
    subprocess.run([*strace, sys.executable, "-c", PROGRAM, tmp_path / "mesh.db", *pragmas], check=True)
    written, synced, found = "", "", {}
    for call, file, rest in re.findall(r"^\d+ +(\w+)\(\d+<([^>]*)>(.*)", trace.read_text(), re.MULTILINE):
        if file.endswith("mesh.db-wal") and call.endswith("sync"):
            synced = written
        elif file.endswith("mesh.db-wal"):
            written += rest
        elif '"confirmed ' in rest:
            mark = MARK.search(rest)[0]
            found[mark] = mark in synced
    assert len(found) == SENDS + 1
    return found


def test_every_send_and_ack_is_synced_before_it_is_confirmed(tmp_path):
    assert [mark for mark, synced in confirmations(tmp_path).items() if not synced] == []


def test_the_trace_shows_it_when_sync_is_weakened(tmp_path):
    assert not any(confirmations(tmp_path, "synchronous = NORMAL").values())
