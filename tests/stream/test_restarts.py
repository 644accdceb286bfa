"""A real server process, killed with SIGKILL."""

import signal
from collections import defaultdict
from itertools import count

import anyio
import pytest
import trio

from meshcore import blocking, connect, open_mesh

from ..support import serving
from .rig import NO_RATES, Relay, ServerProcess, Site, until, until_status


@pytest.fixture
def tokens(tmp_path):
    with blocking.open_mesh(tmp_path / "mesh.db") as mesh:
        return [mesh.token(mesh.agent(handle, capacity=None).handle) for handle in ("acme/ann", "acme/bob")]


@pytest.fixture
def server(tmp_path, tokens):
    with ServerProcess(tmp_path / "mesh.db") as process:
        yield process


async def test_mail_for_a_stopped_agent_survives_a_kill(server, tokens):
    async with connect(server.url, tokens[0]) as ann:
        receipt = await ann.send("acme/bob", "hello")
        await server.kill_and_restart()
        assert await ann.status(receipt.id) == "waiting"
        async with connect(server.url, tokens[1]) as bob:
            [message] = await bob.read()
            assert (message.text, await ann.status(receipt.id)) == ("hello", "delivered")
            await message.ack()
        assert await ann.status(receipt.id) == "acknowledged"


async def test_ten_retries_after_a_lost_receipt_and_a_kill_make_one_message(server, tokens, nursery):
    relay, receipts = await Relay.start(nursery, server.url), []

    async def send(agent):
        receipts.append(await agent.send("acme/bob", "hello", client_id="once"))

    async def retry():
        async with connect(server.url, tokens[0]) as agent:
            await send(agent)

    async with connect(relay.url, tokens[0]) as ann, trio.open_nursery() as senders:
        relay.holds_answers = True
        senders.start_soon(send, ann)
        await until(lambda: relay.held_bytes)
        await server.kill_and_restart()
        relay.cut()
        for _ in range(10):
            senders.start_soon(retry)
    assert [(receipt.id, receipt.duplicate) for receipt in receipts] == [(receipts[0].id, True)] * 11
    async with connect(server.url, tokens[1]) as bob:
        assert (len(await bob.read()), len(await bob.conversations())) == (1, 1)


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_kills_in_mid_send_lose_double_and_reorder_nothing(server, tokens, backend):
    confirmed, handled, receipts, stop = defaultdict(list), defaultdict(list), [], []

    async def handle(message):
        handled[message.text].append(message.data)
        return message.text if message.correlation_id else None

    async def keep_sending(ann, name):
        for number in count():
            if name == "asker":
                assert (await ann.ask("acme/bob", name, data=number)).text == name
            else:
                receipts.append(await ann.send("acme/bob", name, data=number))
            confirmed[name].append(number)
            if stop:
                return

    async def main():
        async with (
            connect(server.url, tokens[0]) as ann,
            connect(server.url, tokens[1]) as bob,
            anyio.create_task_group() as loop,
        ):
            loop.start_soon(bob.serve, handle)
            async with anyio.create_task_group() as senders:
                for name in [*"abcdefgh", "asker"]:
                    senders.start_soon(keep_sending, ann, name)
                for _ in range(3):
                    receipts.clear()
                    await until(lambda: len(receipts) > 200)
                    await server.kill_and_restart()
                stop.append(True)
            await until_status(ann, max(receipts, key=lambda receipt: receipt.seq).id, "acknowledged")
            loop.cancel_scope.cancel()

    anyio.run(main, backend=backend)
    assert handled == confirmed


async def test_a_frozen_process_is_noticed_and_taken_up_again(server, tokens, caplog):
    caplog.set_level("INFO", "meshcore")
    async with connect(server.url, tokens[1]) as bob:
        async with connect(server.url, tokens[0], silence=1) as ann, trio.open_nursery() as nursery:
            server.process.send_signal(signal.SIGSTOP)
            nursery.start_soon(ann.send, "acme/bob", "hello")
            await until(lambda: "silent" in caplog.text)
            server.process.send_signal(signal.SIGCONT)
        assert len(await bob.read()) == 1


async def test_a_graceful_restart_leaves_a_message_with_the_loop_that_has_it(tmp_path):
    seen, may_end = [], trio.Event()
    stop, stopped = trio.Event(), trio.Event()

    async def handle(message):
        seen.append(message.attempt)
        await may_end.wait()

    async def host(bind, stop, task_status):
        async with open_mesh(tmp_path / "mesh.db", limits=NO_RATES) as mesh, mesh.serve_http(bind) as url:
            task_status.started(await Site.on(mesh, url))
            await stop.wait()
        stopped.set()

    async with trio.open_nursery() as hosts:
        site = await hosts.start(host, "127.0.0.1:0", stop)
        url = site.url
        async with (
            connect(url, site.bob_token) as one,
            connect(url, site.bob_token) as other,
            serving(one, handle),
            serving(other, handle),
        ):
            receipt = await site.ann.send("acme/bob", "hello")
            await until(lambda: seen)
            stop.set()
            await stopped.wait()
            site = await hosts.start(host, url.removeprefix("http://"), trio.Event())
            await one.whoami()
            await other.whoami()
            may_end.set()
            await until_status(site.ann, receipt.id, "acknowledged")
        hosts.cancel_scope.cancel()
    assert seen == [1]
