"""Seeded nonsense: whatever arrives, every call is answered or the connection is closed with a reason."""

import json
import logging
from random import Random

import attrs
import pytest

from meshcore.transports.stream import wire

from .rig import by_hand, until

ODDITIES = [
    None, True, False, 0, 1, -1, 2**53, 2**64, 10**400, 0.5, 1e308, "", " ", "x", "\0", "é" * 300, "acme", "acme/bob",
    "#acme/all", "2031-01-01T00:00:00Z", "R0lGODlh", [], ["x"], [[]], [None], {}, {"x": 1}, {"x": {"y": []}},
    {"to": "acme/bob", "text": "x", "client_id": "1", "correlation_id": "1"}, {"code": "forbidden", "detail": "x"},
]  # fmt: skip
ENDS_ACCESS = {"revoke", "remove"}


def odd_call(chance, id, known):
    name = chance.choice(sorted(wire.COMMANDS.keys() - ENDS_ACCESS))
    fields = {
        field.name: chance.choice(ODDITIES if chance.random() < 0.6 else known)
        for field in attrs.fields(wire.COMMANDS[name])
        if chance.random() < (0.95 if field.default is attrs.NOTHING else 0.25)
    }
    return [id, chance.randrange(3), name, fields]


@pytest.fixture
def no_errors(caplog):
    yield
    assert [
        record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR
    ] == []


@pytest.mark.parametrize("seed", range(3))
async def test_every_call_with_odd_fields_is_answered(site, no_errors, seed):
    chance = Random(seed)
    receipt = await site.bob.send("acme/ann", "hello")
    known = [receipt.id, [receipt.id], {receipt.id: 1}, receipt.channel, receipt.thread_id, "default"]
    async with by_hand(site.url, site.ann_token) as client:
        for agent, handle in (1, "acme"), (2, None):
            await client.call("sign_in", agent=agent, token=await site.mesh.token(handle))
        succeeded = 0
        for _ in range(10):
            await client.say([odd_call(chance, id, known) for id in range(1, 301)])
            await client.call("who_am_i")
            await client.say([[id, 0, "cancel"] for id in range(1, 301)])
            for id in range(1, 301):
                answer = await client.answer(id)
                code = answer.get("code") if isinstance(answer, dict) else None
                assert code != "store_unavailable", answer
                succeeded += code is None
    assert succeeded > 100
    await until(lambda: site.connections == site.waits == 0)


async def test_mangled_frames_are_answered_or_close_the_connection(site, no_errors):
    chance, outcomes = Random(0), set()
    for _ in range(150):
        frame = bytearray(json.dumps([odd_call(chance, id, ["x"]) for id in (1, 2)]).encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(frame))
            frame[at : at + chance.randrange(3)] = chance.choice(
                [b"", b"\xff", b'"', b"[", b"\\ud800", b"9", b"+"]
            )
        async with by_hand(site.url, site.ann_token) as client:
            await client.say(bytes(frame))
            await client.say([[10**9, 0, "who_am_i"]])
            while isinstance(heard := await client.hear(), str) and "acme/ann" not in heard:
                pass
            outcomes.add("answered" if isinstance(heard, str) else heard.code)
    assert outcomes == {"answered", 1008}
    await until(lambda: site.connections == site.waits == 0)
