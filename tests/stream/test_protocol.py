"""The wire, as a client in another language meets it."""

import json
from base64 import b64decode, b64encode

import pytest
import trio
import trio.testing
from wsproto import events

from meshcore.actors.calls import HANDLERS
from meshcore.model.management import SignIn
from meshcore.transports.stream import framing, peer, server, wire

from .rig import GIF, by_hand, until, until_status


def test_every_command_of_the_model_travels_and_no_other():
    in_model = {kind for kind in HANDLERS if kind.__module__.startswith("meshcore.model.")}
    assert set(wire.NAMES) == in_model - {SignIn}
    assert len(wire.COMMANDS) == len(wire.NAMES)
    for kind in wire.NAMES:
        assert wire._result_decoder(kind) and wire._result_unstructurer(kind)


async def test_two_agents_send_read_and_acknowledge_on_one_connection(site):
    async with by_hand(site.url, site.ann_token) as client:
        assert await client.call("sign_in", agent=7, token=site.bob_token) is None
        receipt = await client.call("send", to="acme/bob", text="hé", data={"n": 10**30}, client_id="1")
        [message] = (await client.call("read", agent=7))["messages"]
        assert (message["id"], message["sender"], message["attempt"]) == (receipt["id"], "acme/ann", 1)
        assert (message["text"], message["data"]) == ("hé", {"n": 10**30})
        assert await client.call("ack", agent=7, ids=[message["id"]]) is None
    assert await site.ann.status(receipt["id"]) == "acknowledged"


async def test_calls_of_one_frame_run_in_order_and_are_answered_together(site):
    async with by_hand(site.url, site.ann_token) as client:
        await client.say(
            [[n, 0, "send", {"to": "acme/bob", "text": "x", "client_id": str(n)}] for n in range(100)]
        )
        assert [(await client.answer(n))["seq"] for n in range(100)] == list(range(1, 101))
        assert client.frames == 1


@pytest.mark.parametrize(
    ("token", "target", "status", "code"),
    [
        (None, "/v1/stream", 401, "unauthorized"),
        ("mesh_wrong", "/v1/stream", 401, "unauthorized"),
        ("ann", "/v1/stream?agent=-1", 400, "invalid_request"),
        ("ann", "/v1/stream?client=short", 400, "invalid_request"),
        ("ann", "/v1/stream/more", 400, "invalid_request"),
    ],
)
async def test_a_bad_handshake_is_refused_before_the_upgrade(site, token, target, status, code):
    async with by_hand(
        site.url, site.ann_token if token == "ann" else token, target, accepted=False
    ) as client:
        assert (await client.event()).status_code == status
        assert json.loads((await client.event()).data)["code"] == code
    assert site.connections == 0


@pytest.mark.parametrize(
    ("item", "code", "saying"),
    [
        ([1, 0, "shout", {}], "invalid_request", "shout"),
        ([1, 0, "close_link", {"link": "x"}], "invalid_request", "no command"),
        ([1, 0, "fire", {}], "invalid_request", "no command"),
        ([1, 0, "read", {"wait": "soon"}], "invalid_request", "wait"),
        ([1, 0, "read", {"sender": "acme/bob"}], "invalid_request", "sender"),
        ([1, 0, "read", []], "invalid_request", "object"),
        ([1, 0, "read", {"wait": 9}, True], "invalid_request", "posted"),
        ([1, 0, "send", {"to": "acme/bob", "client_id": "1", "text": "x" * 20_000}], "too_large", "text"),
        ([1, 0, "send", {"to": "acme/bob", "client_id": "1", "draft": {}}], "invalid_request", "draft"),
        ([1, 0, "issue_token", {"handle": "acme"}], "forbidden", ""),
        ([1, 5, "read", {}], "unauthorized", ""),
        ([1, 5, "sign_in", {"token": "mesh_wrong"}], "unauthorized", ""),
    ],
)
async def test_a_bad_call_is_refused_and_its_neighbours_go_on(site, item, code, saying):
    async with by_hand(site.url, site.ann_token) as client:
        await client.say([item, [2, 0, "who_am_i"]])
        refusal = await client.answer(1)
        assert refusal["code"] == code
        assert saying in refusal["detail"]
        assert (await client.answer(2))["handle"] == "acme/ann"


@pytest.mark.parametrize(
    "frame",
    [
        "hello",
        "{}",
        b"\xff\xfe",
        '[["1",0,"read"]]',
        '[[1,0,"read",' + "[" * 100_000,
        json.dumps([[n, 0, "who_am_i"] for n in range(framing.MAX_ITEMS + 1)]),
        '[[1,0,"read",{"wait":9}],[1,0,"read"]]',
    ],
    ids=["text", "object", "bytes", "id", "deep", "long", "id twice"],
)
async def test_a_malformed_frame_ends_the_connection_and_says_why(site, frame):
    async with by_hand(site.url, site.ann_token) as client:
        await client.say(frame)
        farewell = await client.closed()
    assert farewell.code == 1008
    assert farewell.reason
    await until(lambda: site.connections == site.waits == 0)


async def test_an_image_goes_up_and_comes_down_in_pieces(site):
    image = GIF + bytes(range(256)) * 8_000
    frame = json.dumps([[1, 0, "upload", {"content": b64encode(image).decode()}]]).encode()
    async with by_hand(site.url, site.ann_token) as client:
        for mark, piece in (
            (b"+", frame[: 10**6]),
            (b"+", frame[10**6 : 2 * 10**6]),
            (b".", frame[2 * 10**6 :]),
        ):
            await client.say(mark + piece)
        fetched = await client.call("get_image", id=(await client.answer(1))["id"])
    assert b64decode(fetched["content"]) == image


async def test_endless_pieces_end_the_connection(site):
    async with by_hand(site.url, site.ann_token) as client:
        for _ in range(15):
            await client.say(b"+" + bytes(10**6))
        assert "over the limit" in (await client.closed()).reason


async def test_a_cancelled_wait_is_answered_and_takes_nothing(site):
    async with by_hand(site.url, site.bob_token) as client:
        await client.say([[1, 0, "read", {"wait": 60}]])
        await client.say([[1, 0, "cancel"], [99, 0, "cancel"]])
        assert await client.answer(1) is None
        receipt = await site.ann.send("acme/bob", "hello")
        assert (receipt.delivery.connected, await site.ann.status(receipt.id)) == (0, "waiting")


async def test_a_posted_call_outlives_its_connection(site):
    receipt = await site.ann.send("acme/bob", "hello")
    async with by_hand(site.url, site.bob_token) as client:
        await client.call("read")
        await client.say([[1, 0, "ack", {"ids": [receipt.id]}, True], [1, 0, "read"]])
        assert (await client.closed()).code == 1008
    await until_status(site.ann, receipt.id, "acknowledged")


async def test_leases_end_with_the_connection(site):
    await site.ann.send("acme/bob", "hello")
    async with by_hand(site.url, site.bob_token) as client:
        await client.call("read")
        assert await site.bob.read(reader="other") == []
    [message] = await site.bob.read(reader="other", wait=30)
    assert message.attempt == 2


async def test_revoking_ends_one_agents_part_and_then_the_connection(site):
    async with by_hand(site.url, site.ann_token) as client:
        await client.call("sign_in", agent=1, token=site.bob_token)
        await client.say([[1, 0, "read", {"wait": 60}]])
        await site.mesh.revoke(site.ann_token)
        assert (await client.answer(1))["code"] == "unauthorized"
        assert (await client.call("who_am_i", agent=1))["handle"] == "acme/bob"
        await site.mesh.revoke(site.bob_token)
        assert (await client.closed()).code == 4401


async def test_a_client_that_connects_again_replaces_its_old_connection(site):
    target = "/v1/stream?client=" + "a" * 32
    async with (
        by_hand(site.url, site.bob_token, target) as old,
        by_hand(site.url, site.bob_token, target) as new,
    ):
        assert "again" in (await old.closed()).reason
        assert (await new.call("who_am_i"))["handle"] == "acme/bob"


async def test_a_silent_client_is_pinged_and_then_dropped(site, monkeypatch):
    monkeypatch.setattr(server, "TICK_SECONDS", 0.05)
    async with by_hand(site.url, site.ann_token) as client:
        assert await client.hear() == "ping"
        await client.say("ping")
        assert [await client.hear(), await client.hear()] == ["pong", "ping"]
        assert isinstance(await client.hear(), events.CloseConnection)


async def test_waits_take_no_room_in_the_window(site, monkeypatch):
    monkeypatch.setattr(peer, "WINDOW_BYTES", 2**20)
    async with by_hand(site.url, site.bob_token) as client:
        await client.say([[n, 0, "read", {"wait": 60, "reader": str(n)}] for n in range(1, 200)])
        assert (await client.call("who_am_i"))["connected"]


async def test_agents_and_open_calls_have_limits(site, monkeypatch):
    monkeypatch.setattr(peer, "MAX_AGENTS", 1)
    monkeypatch.setattr(peer, "MAX_OPEN_CALLS", 2)
    async with by_hand(site.url, site.bob_token) as client:
        assert (await client.call("sign_in", agent=1, token=site.ann_token))["code"] == "too_large"
        await client.say([[n, 0, "read", {"wait": 60, "reader": str(n)}] for n in (1, 2, 3)])
        refusal = await client.answer(3)
        assert (refusal["code"], refusal["retry_after"]) == ("store_unavailable", 1)


async def test_a_client_that_does_not_read_is_not_served_ahead_and_delays_nobody(site, monkeypatch):
    image = await site.ann.upload(GIF + bytes(2**20))
    store, fetches = site.mesh.node.store, []
    blob = store.blob
    monkeypatch.setattr(store, "blob", lambda id: fetches.append(id) or blob(id))
    async with by_hand(site.url, site.ann_token) as client:
        await client.say([[n, 0, "get_image", {"id": image}] for n in range(1, 61)])
        await trio.testing.wait_all_tasks_blocked(0.05)
        assert 0 < len(fetches) < 40
        async with by_hand(site.url, site.bob_token) as other:
            assert (await other.call("who_am_i"))["handle"] == "acme/bob"
        assert (await client.answer(60))["size"] == 2**20 + len(GIF)
