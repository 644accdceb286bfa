"""`connect` on a network that fails."""

import pytest
import trio

from meshcore import connect
from meshcore.transports.remote import connection
from meshcore.transports.stream import framing

from ..support import refused, serving
from .rig import Relay, until, until_status


async def losing_the_answer(relay, call, *args):
    """The server carries the call out, and the connection ends before its answer gets through."""

    async def cut_once_answered():
        await until(lambda: relay.held_bytes)
        relay.cut()

    relay.holds_answers = True
    async with trio.open_nursery() as nursery:
        nursery.start_soon(cut_once_answered)
        try:
            return await call(*args)
        except Exception as error:
            return error


async def test_a_send_whose_receipt_is_lost_makes_one_message(site, relay):
    async with connect(relay.url, site.ann_token) as ann:
        receipt = await losing_the_answer(relay, ann.send, "acme/bob", "hello")
    assert [message.id for message in await site.bob.read()] == [receipt.id]


async def test_an_ask_whose_answer_is_lost_gets_it_without_asking_twice(site, relay):
    seen = []
    async with (
        connect(relay.url, site.ann_token) as ann,
        serving(site.bob, lambda m: seen.append(m) or "yes"),
    ):
        assert (await losing_the_answer(relay, ann.ask, "acme/bob", "well?")).text == "yes"
    assert len(seen) == 1
    assert await site.ann.read() == []


async def test_a_command_that_would_act_twice_is_not_resent(site, relay):
    async with connect(relay.url, await site.mesh.token("acme")) as owner:
        before = len(await owner.tokens())
        refusal = await losing_the_answer(relay, owner.token, "acme/ann")
        assert (refusal.code, refusal.retry_after) == ("store_unavailable", None)
        assert len(await owner.tokens()) == before + 1


async def test_calls_made_during_an_outage_go_out_in_order_unless_cancelled(site, relay):
    async with connect(relay.url, site.ann_token) as ann, trio.open_nursery() as nursery:
        relay.is_down = True
        relay.cut()
        for text in "abc":
            nursery.start_soon(ann.send, "acme/bob", text)
            await trio.sleep(0.01)
        with trio.move_on_after(0.01):
            await ann.send("acme/bob", "never")
        relay.is_down = False
    assert [message.text for message in await site.bob.read()] == ["a", "b", "c"]


async def test_a_wait_does_not_start_again(site, relay):
    async with connect(relay.url, site.bob_token) as bob, trio.open_nursery() as nursery:

        async def keep_cutting():
            while True:
                await trio.sleep(0.15)
                relay.cut()

        nursery.start_soon(keep_cutting)
        with trio.fail_after(20):
            assert await bob.read(wait=0.5) == []
        nursery.cancel_scope.cancel()


@pytest.mark.parametrize("ends_while_away", [False, True])
async def test_a_message_in_hand_is_not_delivered_again(site, relay, ends_while_away):
    seen, may_end = [], trio.Event()

    async def handle(message):
        seen.append(message.text)
        await may_end.wait()

    async with connect(relay.url, site.ann_token) as ann, serving(await ann.also(site.bob_token), handle):
        await site.ann.send("acme/bob", "first")
        await until(lambda: seen)
        relay.is_down = True
        relay.cut()
        await until(lambda: site.connections == 0)
        if ends_while_away:
            may_end.set()
        last = await site.ann.send("acme/bob", "second")
        relay.is_down = False
        await ann.whoami()
        assert (await site.bob.whoami()).connected
        may_end.set()
        await until_status(ann, last.id, "acknowledged")
    assert seen == ["first", "second"]


async def test_a_token_revoked_during_an_outage_ends_only_its_own_calls(site, relay):
    third = await site.mesh.token("acme/ann")
    async with connect(relay.url, site.ann_token) as ann:
        bob, ann_too = await ann.also(site.bob_token), await ann.also(third)
        relay.is_down = True
        relay.cut()
        await site.mesh.revoke(site.ann_token)
        await site.mesh.revoke(third)
        relay.is_down = False
        for revoked in ann, ann_too:
            with refused("unauthorized"):
                await revoked.whoami()
        assert (await bob.whoami()).handle == "acme/bob"


async def test_calls_give_up_on_a_server_that_stays_away_but_serving_does_not(site, relay):
    async with connect(relay.url, site.bob_token, patience=0.2) as bob, serving(bob, lambda _: "back"):
        relay.is_down = True
        relay.cut()
        with refused("store_unavailable", relay.url) as caught:
            await bob.send("acme/ann", "hello")
        assert caught.value.client_id
        assert caught.value.retry_after
        relay.is_down = False
        assert (await site.ann.ask("acme/bob", "there?")).text == "back"


async def test_an_ask_keeps_to_its_timeout_and_closing_is_bounded_while_the_server_is_away(
    site, relay, monkeypatch
):
    monkeypatch.setattr(connection, "CLOSE_SECONDS", 0.1)
    with trio.fail_after(20):
        async with connect(relay.url, site.ann_token, patience=600) as ann, serving(ann, print):
            relay.is_down = True
            relay.cut()
            with refused("store_unavailable"):
                await ann.ask("acme/bob", "there?", timeout=0.1)


@pytest.mark.parametrize("fault", ["down from the start", "down", "frozen"])
async def test_it_fails_over_to_the_next_url(site, relay, nursery, fault):
    spare = await Relay.start(nursery, site.url)
    relay.is_down = fault == "down from the start"
    async with (
        connect([relay.url, spare.url], site.bob_token, silence=0.6) as bob,
        serving(bob, lambda _: "here"),
    ):
        if fault == "frozen":
            relay.freeze()
        else:
            relay.is_down = True
            relay.cut()
        assert (await site.ann.ask("acme/bob", "where?", timeout=10)).text == "here"
        assert spare.requests
        assert site.connections == 1


async def test_heartbeats_keep_an_idle_connection(site, relay):
    async with connect(relay.url, site.bob_token, silence=0.6) as bob:
        assert await bob.read(wait=1) == []
    assert sum(request.startswith(b"GET ") for request in relay.requests) == 1


async def test_more_agents_than_fit_in_a_frame_all_come_back(site, relay, monkeypatch):
    monkeypatch.setattr(framing, "FRAME_BYTES", 500)
    handles = [(await site.mesh.agent(f"acme/worker-{number}")).handle for number in range(50)]
    async with connect(relay.url, site.ann_token) as ann, trio.open_nursery() as loops:
        for handle in handles:
            loops.start_soon((await ann.also(await site.mesh.token(handle))).serve, lambda _: "here")
        await until(lambda: site.waits == 2 * len(handles) + 1)
        relay.cut()
        assert [(await ann.ask(handle, "there?")).text for handle in handles] == ["here"] * len(handles)
        loops.cancel_scope.cancel()
