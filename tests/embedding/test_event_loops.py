"""One Agent API, on asyncio and on trio. Each test runs on both."""

import asyncio
import contextvars
import functools
import threading

import anyio
import pytest

from meshcore import Refusal, StoreError, open_mesh

from ..behaviour.scenes import colleagues, texts
from ..support import refused

pytestmark = pytest.mark.parametrize("backend", ["asyncio", "trio"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mesh.db"


def on_backend(test):
    @functools.wraps(test)
    def run(backend, **fixtures):
        async def bounded():
            with anyio.fail_after(60):
                await test(backend, **fixtures)

        anyio.run(bounded, backend=backend)

    return run


async def until_connected(agent):
    while not (await agent.whoami()).connected:
        await anyio.lowlevel.checkpoint()


@on_backend
async def test_agents_converse(backend, path):
    async def review(message):
        return f"{message.text}: looks good"

    async with open_mesh(path) as mesh, anyio.create_task_group() as tasks:
        writer, reviewer = await colleagues(mesh)
        tasks.start_soon(reviewer.serve, review)
        assert (await writer.ask("acme/reviewer", "fix-login")).text == "fix-login: looks good"
        tasks.cancel_scope.cancel()


@on_backend
async def test_timeouts_end_reads_and_asks(backend):
    async with open_mesh(":memory:") as mesh:
        writer, _ = await colleagues(mesh)
        assert await writer.read(wait=0.01) == []
        with refused("request_expired"):
            await writer.ask("acme/reviewer", "Anybody?", timeout=0.01)
        with pytest.raises(TimeoutError), anyio.fail_after(0.01):
            await writer.read(wait=60)
        assert not (await writer.whoami()).connected


@on_backend
async def test_a_read_that_is_cancelled_at_any_moment_loses_nothing(backend, path):
    async def read():
        returned.extend(await reviewer.read(wait=60, reader="hasty"))

    async with open_mesh(path) as mesh:
        writer, reviewer = await colleagues(mesh)
        for steps in range(30):
            returned = []
            sent = await writer.send("acme/reviewer", "hello")
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(read)
                for _ in range(steps):
                    await anyio.lowlevel.checkpoint()
                tasks.cancel_scope.cancel()
            [message] = returned or await reviewer.read(wait=10)
            assert (message.id, message.attempt) == (sent.id, 1)
            await message.ack()


@on_backend
async def test_the_answer_to_a_cancelled_ask_stays_in_the_mailbox(backend):
    async with open_mesh(":memory:") as mesh:
        writer, reviewer = await colleagues(mesh)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(writer.ask, "acme/reviewer", "Well?")
            [question] = await reviewer.read(wait=10)
            tasks.cancel_scope.cancel()
        await question.reply("Late")
        assert texts(await writer.read(wait=10)) == ["Late"]


@on_backend
async def test_exceptions_leave_the_block_as_themselves(backend, path):
    with pytest.raises(KeyError):
        async with open_mesh(path):
            raise KeyError("mine")
    with refused("participant_not_found"):
        async with open_mesh(path) as mesh:
            await (await mesh.agent("acme/writer")).send("acme/nobody", "hello")


@on_backend
async def test_a_users_own_exception_group_is_left_alone(backend):
    with pytest.raises(ExceptionGroup, match="mine") as caught:
        async with open_mesh(":memory:"):
            raise ExceptionGroup("mine", [KeyError("same"), KeyError("same")])
    assert len(caught.value.exceptions) == 2


@on_backend
async def test_a_cancelled_block_closes_the_file_and_keeps_what_was_confirmed(backend, path):
    with anyio.CancelScope() as scope:
        async with open_mesh(path) as mesh:
            writer, _ = await colleagues(mesh)
            await writer.send("acme/reviewer", "hello")
            scope.cancel()
            await anyio.sleep_forever()
    async with open_mesh(path) as mesh:
        assert texts(await (await mesh.agent("acme/reviewer")).read()) == ["hello"]


@on_backend
async def test_a_file_has_one_opener_at_a_time(backend, path):
    async with open_mesh(path) as mesh:
        with pytest.raises(StoreError, match=r"mesh\.db"):
            async with open_mesh(path):
                pass
        assert (await mesh.agent("acme/writer")).handle == "acme/writer"


@on_backend
async def test_closing_ends_waiting_calls_and_refuses_new_ones(backend):
    ended = []

    async def wait(call):
        with pytest.raises(Refusal, match="closed"):
            await call()
        ended.append(call)

    async with anyio.create_task_group() as tasks, open_mesh(":memory:") as mesh:
        writer, reviewer = await colleagues(mesh)
        tasks.start_soon(wait, lambda: writer.read(wait=60))
        tasks.start_soon(wait, lambda: reviewer.serve(print))
        await until_connected(writer)
        await until_connected(reviewer)
    await wait(lambda: writer.send("acme/reviewer", "hello"))
    assert len(ended) == 3


@on_backend
async def test_a_finished_handlers_ack_lands_before_the_mesh_closes(backend, path):
    async def last_job(message):
        tasks.cancel_scope.cancel()
        return "Done" if message.text == "with a reply" else None

    for text in ("with a reply", "with none"):
        async with open_mesh(path) as mesh, anyio.create_task_group() as tasks:
            writer, reviewer = await colleagues(mesh)
            await writer.send("acme/reviewer", text)
            tasks.start_soon(reviewer.serve, last_job)
    async with open_mesh(path) as mesh:
        writer, reviewer = await colleagues(mesh)
        assert (await reviewer.read(), texts(await writer.read())) == ([], ["Done"])


@on_backend
async def test_plain_functions_run_side_by_side_in_threads_with_the_callers_context(backend):
    everybody, tenant = threading.Barrier(50, timeout=30), contextvars.ContextVar("tenant")

    def blocking_handler(message):
        everybody.wait()
        return tenant.get()

    async def ask():
        answers.append((await writer.ask("acme/reviewer", "hello")).text)

    answers = []
    tenant.set("acme")
    async with open_mesh(":memory:") as mesh, anyio.create_task_group() as server:
        writer, reviewer = await colleagues(mesh)
        server.start_soon(lambda: reviewer.serve(blocking_handler, ordered=False, concurrency=50))
        async with anyio.create_task_group() as askers:
            for _ in range(50):
                askers.start_soon(ask)
        server.cancel_scope.cancel()
    assert answers == ["acme"] * 50


@on_backend
async def test_any_callable_can_be_a_handler(backend):
    async def greet(greeting, message):
        return greeting

    class Greeter:
        async def __call__(self, message):
            return "hello"

    async with open_mesh(":memory:") as mesh:
        writer, reviewer = await colleagues(mesh)
        for handler in (
            Greeter(),
            functools.partial(greet, "hello"),
            lambda message: greet("hello", message),
        ):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(reviewer.serve, handler)
                assert (await writer.ask("acme/reviewer", "hi", timeout=10)).text == "hello"
                tasks.cancel_scope.cancel()


@on_backend
async def test_a_handler_that_meets_a_cancelled_task_has_failed_and_serving_goes_on(backend):
    async def review(message):
        if message.text == "bad":
            raise asyncio.CancelledError if backend == "asyncio" else RuntimeError
        return "Done"

    async with open_mesh(":memory:") as mesh, anyio.create_task_group() as tasks:
        writer, reviewer = await colleagues(mesh)
        tasks.start_soon(lambda: reviewer.serve(review, concurrency=1))
        sent = await writer.send("acme/reviewer", "bad")
        assert (await (await mesh.agent("acme/other")).ask("acme/reviewer", "good", timeout=5)).text == "Done"
        [letter] = await reviewer.transcript(sent.thread_id)
        assert letter.attempts[0].outcome == "failed"
        tasks.cancel_scope.cancel()
