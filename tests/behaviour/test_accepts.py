from ..support import refused
from .conversing import pair

ORDER = {"type": "object", "required": ["count"], "properties": {"count": {"type": "integer", "minimum": 1}}}
ACCEPTS = {"order": {"versions": [1, 2], "schema": ORDER}, "refund": {"senders": ["bank", "acme/auditor"]}}


async def test_types_versions_and_payloads_are_checked_at_send_time(mesh):
    buyer, seller = await pair(mesh, accepts=ACCEPTS)
    with refused("unsupported_type", "order"):
        await buyer.send(seller.handle, type="riddle", data={"count": 1})
    with refused("unsupported_type", "[1, 2]"):
        await buyer.send(seller.handle, type="order", schema_version=3, data={"count": 1})
    with refused("invalid_payload", "data.count"):
        await buyer.send(seller.handle, type="order", data={"count": 0}, client_id="still-free")
    with refused("invalid_payload"):
        await buyer.send(seller.handle, "No data at all", type="order")
    await buyer.send(seller.handle, type="Order", schema_version=2, data={"count": 1}, client_id="still-free")
    assert [(message.seq, message.data) for message in await seller.read()] == [(1, {"count": 1})]


async def test_senders_are_allowed_by_account_or_handle(mesh):
    buyer, seller = await pair(mesh, accepts=ACCEPTS)
    with refused("sender_not_allowed"):
        await buyer.send(seller.handle, "Please", type="refund")
    for handle in ("bank/teller", "acme/auditor"):
        await (await mesh.agent(handle)).send(seller.handle, "Please", type="refund")
    assert sorted(message.sender for message in await seller.read()) == ["acme/auditor", "bank/teller"]


async def test_untyped_messages_are_refused_unless_allowed(mesh):
    buyer, seller = await pair(mesh, accepts=ACCEPTS)
    with refused("unsupported_type", "untyped"):
        await buyer.send(seller.handle, "Hello")
    await mesh.agent(seller.handle, accepts=["order", "untyped"])
    await buyer.send(seller.handle, "Hello")
    assert len(await seller.read()) == 1


async def test_only_its_own_owner_passes(mesh):
    _, seller = await pair(mesh, accepts=ACCEPTS)
    for other in (await mesh.account("acme"), await mesh.agent("shop/clerk")):
        with refused("unsupported_type"):
            await other.send(seller.handle, "Stop selling")
    await (await mesh.account("shop")).send(seller.handle, "Stop selling")
    assert [message.from_owner for message in await seller.read()] == [True]


async def test_an_answer_to_its_own_request_passes_and_a_further_reply_does_not(mesh):
    buyer, seller = await pair(mesh, accepts=ACCEPTS)
    await seller.send(buyer.handle, "Your address?", correlation_id="address")
    [question] = await buyer.read()
    await question.reply("1 High Street", type="address")
    with refused("unsupported_type"):
        await question.reply("And another thing")
    assert [message.text for message in await seller.read()] == ["1 High Street"]


async def test_a_stranger_learns_nothing_of_what_a_private_agent_accepts(mesh):
    buyer = await mesh.agent("acme/buyer")
    await mesh.agent("shop/seller", accepts=ACCEPTS)
    with refused("participant_not_found"):
        await buyer.send("shop/seller", "Hello")


async def test_a_schema_never_fetches_a_reference(mesh):
    with refused("invalid_request", "local pointer"):
        await mesh.agent("shop/seller", accepts={"order": {"schema": {"$ref": "order.json"}}})


async def test_a_costly_schema_refuses_the_message_and_the_mesh_goes_on(mesh):
    doubling = {f"n{i}": {"allOf": [{"$ref": f"#/$defs/n{i + 1}"}] * 2} for i in range(40)}
    schema = {"$defs": {**doubling, "n40": {"type": "object"}}, "$ref": "#/$defs/n0"}
    buyer, seller = await pair(mesh, accepts={"order": {"schema": schema}, "note": {}})
    with refused("invalid_payload", "too costly"):
        await buyer.send(seller.handle, type="order", data={})
    assert (await buyer.send(seller.handle, type="note", data={})).seq == 1
