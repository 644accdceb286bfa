"""A disk that really refuses writes: the kernel caps the size of a child process's files."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import trio

from meshcore import Limits, open_mesh

from ..support import refused

LIMITS = Limits(participant_per_minute=None, account_per_minute=None, capacity=None)


@contextmanager
def no_room_past(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


async def send(writer, number):
    return await writer.send("acme/reader", "x" * 10_000, data=number, client_id=str(number))


async def fill_up(writer, start):
    """Gives the number of the first message that did not fit."""
    with refused("store_unavailable", "space") as caught:
        for number in count(start):
            await send(writer, number)
    assert caught.value.retry_after
    return number


async def live_through_a_full_disk(path, full=no_room_past):
    async with open_mesh(path, limits=LIMITS) as mesh:
        writer, _ = await mesh.agent("acme/writer"), await mesh.agent("acme/reader")
        first = await send(writer, 0)
        with full(1_000_000):
            sent = await fill_up(writer, 1)
            assert sent > 10
            assert [message.data for message in await writer.history(first.channel, last=200)] == [
                *range(sent)
            ]
        assert (await send(writer, sent)).seq == sent + 1, "it must recover with no restart"
        assert mesh.node.trouble is None

    with full(2_000_000):  # This time it is closed while the disk is still full.
        async with open_mesh(path, limits=LIMITS) as mesh:
            sent = await fill_up(await mesh.agent("acme/writer"), sent + 1)

    async with open_mesh(path, limits=LIMITS) as mesh:
        reader = await mesh.agent("acme/reader")
        assert [message.data for message in await reader.read(limit=1000)] == [*range(sent)]


def test_a_full_disk_is_explained_loses_nothing_and_passes(tmp_path):
    command = [sys.executable, "-m", __name__, tmp_path / "mesh.db"]
    child = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=100
    )
    assert child.returncode == 0, child.stderr
    assert "The store failed" in child.stderr


if __name__ == "__main__":
    trio.run(live_through_a_full_disk, sys.argv[1])
