"""asyncio's own ways of starting and stopping work."""

import asyncio
import threading

import pytest

from meshcore import open_mesh

from ..behaviour.scenes import colleagues, texts


def test_gathered_sends_keep_their_order():
    async def main():
        async with open_mesh(":memory:") as mesh:
            writer, reviewer = await colleagues(mesh)
            await asyncio.gather(*(writer.send("acme/reviewer", str(number)) for number in range(40)))
            return texts(await reviewer.read())

    assert asyncio.run(main()) == [str(number) for number in range(40)]


def test_cancelling_a_serve_task_releases_its_message():
    async def main():
        started = asyncio.Event()

        async def slow(message):
            started.set()
            await asyncio.Future()

        async with open_mesh(":memory:") as mesh:
            writer, reviewer = await colleagues(mesh)
            await writer.send("acme/reviewer", "job")
            server = asyncio.create_task(reviewer.serve(slow))
            await started.wait()
            server.cancel()
            with pytest.raises(asyncio.CancelledError):
                await server
            return [(message.text, message.attempt) for message in await reviewer.read()]

    assert asyncio.run(main()) == [("job", 2)]


def test_wait_for_ends_a_read_and_takes_nothing():
    async def main():
        async with open_mesh(":memory:") as mesh:
            writer, reviewer = await colleagues(mesh)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(reviewer.read(wait=60, reader="gone"), 0.01)
            await writer.send("acme/reviewer", "hello")
            return [message.attempt for message in await reviewer.read()]

    assert asyncio.run(main()) == [1]


def test_a_timeout_around_the_block_leaves_the_file_free_and_no_thread_behind(tmp_path):
    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as timeout, open_mesh(tmp_path / "mesh.db") as mesh:
                writer, _ = await colleagues(mesh)
                await writer.send("acme/reviewer", "hello")
                timeout.reschedule(0)
                await writer.read(wait=60)
        async with open_mesh(tmp_path / "mesh.db") as mesh:
            return texts(await (await mesh.agent("acme/reviewer")).read())

    before = set(threading.enumerate())
    assert asyncio.run(main()) == ["hello"]
    for thread in set(threading.enumerate()) - before:
        if thread.name == "meshcore":
            thread.join(10)
            assert not thread.is_alive()


def test_an_agent_used_from_another_loop_says_so():
    async def main():
        async with open_mesh(":memory:") as mesh:
            writer, _ = await colleagues(mesh)
            with pytest.raises(RuntimeError, match=r"meshcore\.blocking"):
                await asyncio.to_thread(asyncio.run, asyncio.wait_for(writer.send("acme", "hello"), 5))
            return await writer.conversations()

    assert asyncio.run(main()) == []
