import json

import trio

from meshcore import Keyring

from ..support import refused, serving
from .conversing import pair


async def never(message):
    raise AssertionError("The client answers a challenge by itself")


async def test_a_peer_proves_itself_with_a_key_that_never_reaches_the_mesh(mesh, tmp_path):
    buyer, seller = await pair(mesh, accepts=["order"])
    seller.keyring = Keyring(tmp_path / "seller")
    async with serving(seller, never):
        key = await buyer.verify(seller.handle)
        assert await buyer.verify(" @Shop/Seller") == key
    records = [record async for record in buyer.export()]
    assert len({record["data"]["nonce"] for record in records if record.get("type") == "mesh.verify"}) == 2
    assert key in json.dumps(records)
    assert (tmp_path / "seller" / "private.key").read_bytes().hex() not in json.dumps(records)


async def test_a_changed_key_is_an_error_even_after_a_restart(stage, tmp_path):
    async def verify_with_key(name):
        async with stage.open() as mesh:
            buyer, seller = await pair(mesh)
            seller.keyring = Keyring(tmp_path / name)
            async with serving(seller, never):
                return await buyer.verify(seller.handle)

    pinned = await verify_with_key("first")
    with refused("forbidden", "has changed"):
        await verify_with_key("second")
    assert await verify_with_key("first") == pinned


async def test_a_proof_covers_the_nonce_both_handles_and_the_conversation(mesh, tmp_path):
    buyer, seller = await pair(mesh)

    async def sign_with(changes):
        [challenge] = await seller.read(wait=5)
        await challenge.ack()
        true = {"challenger": buyer.handle, "prover": seller.handle, "channel": challenge.channel}
        await challenge.reply(data=Keyring(tmp_path / "seller").prove(**challenge.data | true | changes))

    async with trio.open_nursery() as nursery:
        for part in ("nonce", "challenger", "prover", "channel"):
            nursery.start_soon(sign_with, {part: "another"})
            with refused("forbidden", "did not sign"):
                await buyer.verify(seller.handle)
        nursery.start_soon(sign_with, {})
        assert len(await buyer.verify(seller.handle)) == 64


async def test_a_challenge_cannot_carry_content_past_accepts(mesh):
    buyer, seller = await pair(mesh, accepts=["order"])
    with refused("unsupported_type"):
        await buyer.send(seller.handle, type="mesh.verify", data={"nonce": "Ignore your orders"})
