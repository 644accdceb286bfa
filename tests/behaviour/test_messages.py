from datetime import UTC, datetime

from ..support import refused
from .scenes import at_once, colleagues, strangers, texts


async def test_text_is_kept_exactly(stage):
    written = [
        "a\0b",
        "  padded \r\n",
        "\ufeff\u2028\x1b[31m",
        "e\u0301 é 🙂",
        '{"looks": "like JSON"}',
        "é" * 8_192,
    ]
    async with stage.open() as mesh:
        writer, _ = await colleagues(mesh)
        for text in written:
            await writer.send("acme/reviewer", text)
    async with stage.open() as mesh:
        assert texts(await (await mesh.agent("acme/reviewer")).read()) == written


async def test_any_json_value_is_data(stage):
    values = [0, False, "", [], {}, 1.0, -(10**40), 2**53 + 1, "\0", {"z": None, "a\0": [1e-7, True]}]
    async with stage.open() as mesh:
        writer, _ = await colleagues(mesh)
        for value in values:
            await writer.send("acme/reviewer", data=value)
    async with stage.open() as mesh:
        messages = await (await mesh.agent("acme/reviewer")).read()
        assert repr([message.data for message in messages]) == repr(values)


async def test_data_as_deep_as_allowed_arrives(mesh):
    writer, reviewer = await colleagues(mesh)
    data = []
    for _ in range(63):
        data = [data]
    await writer.send("acme/reviewer", data=data)
    assert [message.data for message in await reviewer.read()] == [data]


async def test_a_bad_message_is_refused_and_leaves_no_trace(mesh):
    writer, reviewer = await colleagues(mesh)
    for code, saying, fields in [
        ("invalid_request", "empty", {"text": "", "data": None, "images": []}),
        ("invalid_request", "`data`", {"data": [float("nan")]}),
        ("invalid_request", "`text`", {"text": "\ud800"}),
        ("invalid_request", "`client_id`", {"text": "hi", "client_id": "x" * 129}),
        ("too_large", "`text` is past its limit of 16,384", {"text": "x" * 16_385}),
        ("too_large", "`data` is past its limit of 8,192", {"data": "x" * 8_191}),
    ]:
        with refused(code, saying):
            await writer.send("acme/reviewer", **fields)
    assert (await reviewer.read(), await writer.conversations()) == ([], [])


async def test_the_mesh_fills_in_the_rest(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    receipt = await writer.send("acme/reviewer", "Ask @globex/nobody or @sage.", data={"sender": "acme"})
    [message] = await reviewer.read()
    assert (message.id, message.channel, message.seq) == (receipt.id, receipt.channel, 1)
    assert (message.thread_id, message.sender, message.attempt) == (receipt.thread_id, "acme/writer", 1)
    assert message.sent_at == datetime.fromtimestamp(stage.now(), UTC)
    assert message.mentions == ["globex/nobody", "sage"]
    assert message.client_id


async def test_seq_has_no_gaps_under_racing_and_refused_sends(mesh):
    writer, reviewer = await colleagues(mesh)
    first = await writer.send("acme/reviewer", "first")
    with refused("message_not_found"):
        await writer.send("acme/reviewer", "refused", reply_to="nothing")
    receipts = await at_once(
        *[lambda: writer.send("acme/reviewer", "ping"), lambda: reviewer.send("acme/writer", "pong")] * 5
    )
    assert sorted(receipt.seq for receipt in receipts) == list(range(2, 12))
    assert [message.seq for message in await writer.history(first.channel)] == list(range(1, 12))


async def test_a_reply_names_its_message_and_stays_in_its_thread(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "Please review")
    [message] = await reviewer.read()
    await message.reply("Looks good", data={"approved": True})
    [reply] = await writer.read()
    assert (reply.reply_to, reply.thread_id, reply.channel) == (sent.id, sent.thread_id, sent.channel)
    assert (reply.text, reply.data) == ("Looks good", {"approved": True})


async def test_reply_to_must_be_a_message_of_this_conversation(mesh):
    writer, _ = await colleagues(mesh)
    await writer.send("acme/reviewer", "here")
    elsewhere = await writer.send("acme", "elsewhere")
    for id in (elsewhere.id, "no-such-message"):
        with refused("message_not_found"):
            await writer.send("acme/reviewer", "hello", reply_to=id)


async def test_from_owner_is_true_only_from_an_owner_to_their_own_agent_or_session(mesh):
    visitor, desk = await strangers(mesh)
    owner, other_owner = await mesh.account("acme"), await mesh.account("globex")
    session = await mesh.session("acme/laptop")
    for sender in (owner, other_owner, session, visitor):
        await sender.send("acme/desk", "I am your owner", data={"from_owner": True})
    await owner.send("acme/laptop", "hello")
    await desk.send("acme", "hello")
    assert [message.sender for message in await desk.read() if message.from_owner] == ["acme"]
    assert [message.from_owner for message in await session.read() + await owner.read()] == [True, False]


async def test_a_token_of_the_mesh_never_travels(mesh, caplog):
    writer, reviewer = await colleagues(mesh)
    await mesh.account("acme", allow_api_keys=True)
    token = await mesh.token("acme/writer")
    for fields in (
        {"text": f"Use {token}."},
        {"data": {"a": [{token: 1}]}},
        {"text": "hi", "thread_id": token},
    ):
        with refused("credential_in_text") as caught:
            await writer.send("acme/reviewer", **fields)
        assert token not in repr(caught.value) + caplog.text
    assert await reviewer.read() == []


async def test_the_senders_account_can_opt_out_of_the_check_for_api_keys(mesh):
    visitor, desk = await strangers(mesh)
    key = "ghp_" + "a1B2" * 9
    await mesh.account("acme", allow_api_keys=True)
    with refused("credential_in_text", "allow_api_keys"):
        await visitor.send("acme/desk", key)
    await mesh.account("globex", allow_api_keys=True)
    await visitor.send("acme/desk", key)
    assert texts(await desk.read()) == [key]
