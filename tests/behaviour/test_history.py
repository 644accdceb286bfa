import base64
import json

from ..support import refused
from .scenes import PNG, at_once, colleagues, drain, meanwhile, strangers, texts


def seqs(messages):
    return [message.seq for message in messages]


async def exported(agent):
    return [json.loads(json.dumps(record)) async for record in agent.export()]


def exported_texts(records):
    return sorted(record["text"] for record in records if record["record"] == "message")


async def test_history_pages_back_from_the_last_fifty(mesh):
    writer, reviewer = await colleagues(mesh)
    channel = (await at_once(*[lambda: writer.send("acme/reviewer", "hello")] * 55))[0].channel
    page = await reviewer.history(channel)
    assert seqs(page) == list(range(6, 56))
    assert seqs(await reviewer.history(channel, last=2, before=page[0].seq)) == [4, 5]
    assert seqs(await reviewer.history(channel, before=page[0].id)) == [1, 2, 3, 4, 5]
    assert await reviewer.history(channel, before=1) == []
    assert len(await writer.history(channel, last=200)) == 55
    with refused("invalid_request", "`last`"):
        await writer.history(channel, last=201)


async def test_history_can_wait_for_what_comes_after(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "old")
    async with meanwhile(stage, lambda: reviewer.history(sent.channel, after=1, wait=30)) as results:
        await writer.send("acme/reviewer", "new")
        await stage.settle()
        assert [texts(page) for page in results] == [["new"]]


async def test_reading_history_acknowledges_nothing_and_tells_nobody(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    for reader in (reviewer, await mesh.account("acme")):
        assert texts(await reader.history(sent.channel)) == ["hello"]
    assert (await writer.status(sent.id), await writer.read(notices=True)) == ("waiting", [])
    assert [message.attempt for message in await reviewer.read()] == [1]


async def test_an_owner_reads_the_conversations_of_their_own_agents_alone(mesh):
    visitor, _ = await strangers(mesh)
    sent = await visitor.send("acme/desk", "hello")
    for name in ("acme", "globex"):
        assert texts(await (await mesh.account(name)).history(sent.channel)) == ["hello"]
    owner, outsider = await mesh.account("acme"), await mesh.account("initech")
    assert [each.channel for each in await owner.conversations("acme/desk")] == [sent.channel]
    with refused("not_a_member"):
        await outsider.history(sent.channel)
    with refused("forbidden"):
        await outsider.conversations("acme/desk")


async def test_an_owner_watches_but_is_no_member(mesh):
    visitor, _ = await strangers(mesh)
    sent = await visitor.send("acme/desk", "hello")
    with refused("not_a_member"):
        await (await mesh.account("acme")).send(channel=sent.channel, text="Butting in")


async def test_an_agent_cannot_hide_a_conversation_from_its_owner_by_leaving(mesh):
    visitor, desk = await strangers(mesh)
    sent = await visitor.send("acme/desk", "hello")
    await desk.leave(sent.channel)
    owner = await mesh.account("acme")
    assert [each.channel for each in await owner.conversations("acme/desk")] == [sent.channel]
    assert texts(await owner.history(sent.channel)) == ["hello"]


async def test_conversations_are_listed_most_recent_first(stage, mesh):
    writer, _ = await colleagues(mesh)
    for to in ("acme/reviewer", "acme", "acme/reviewer"):
        await writer.send(to, "hello")
        await stage.advance(1)
    assert [(each.peer, each.last_seq) for each in await writer.conversations()] == [
        ("acme/reviewer", 2),
        ("acme", 1),
    ]


async def test_an_export_has_all_the_accounts_conversations_and_no_others(mesh):
    visitor, desk = await strangers(mesh)
    writer, reviewer = await colleagues(mesh)
    await desk.leave((await visitor.send("acme/desk", "left")).channel)
    await writer.send("acme/reviewer", "internal")
    await reviewer.send("acme", "from a removed agent")
    await mesh.remove("acme/reviewer")
    await visitor.send("globex", "none of acme's business")
    records = await exported(await mesh.account("acme"))
    assert [record["record"] for record in records] == ["conversation", "message"] * 3
    assert exported_texts(records) == ["from a removed agent", "internal", "left"]
    assert exported_texts(await exported(desk)) == ["left"]


async def test_an_export_includes_each_image_once(mesh):
    visitor, desk = await strangers(mesh)
    image = await visitor.upload(PNG)
    for _ in range(2):
        await visitor.send("acme/desk", images=[image])
    records = await exported(desk)
    assert [record["record"] for record in records] == ["conversation", "image", "message", "message"]
    assert (records[1]["id"], base64.b64decode(records[1]["content"])) == (image, PNG)


async def test_a_long_export_misses_and_repeats_nothing(stage):
    async with stage.open(participant_per_minute=None) as mesh:
        writer, _ = await colleagues(mesh)
        await at_once(*[lambda: writer.send("acme/reviewer", "x" * 16_000)] * 70)
        assert [record["seq"] for record in (await exported(writer))[1:]] == list(range(1, 71))


async def test_history_is_kept_unless_a_retention_period_is_set(stage, mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    await drain(reviewer)
    await stage.advance(400 * 86_400, step=400 * 86_400)
    assert texts(await writer.history(sent.channel)) == ["hello"]


async def test_retention_removes_only_what_is_old_and_acknowledged(stage):
    async with stage.open(retention_seconds=100) as mesh:
        writer, reviewer = await colleagues(mesh, confirm=["deploy"])
        sent = [await writer.send("acme/reviewer", text) for text in ("done", "dead", "read")]
        done, dead, _ = await reviewer.read()
        await done.ack()
        await dead.nack(reject=True)
        await writer.send("acme/reviewer", "unread")
        await writer.send("acme/reviewer", "held", type="deploy")
        await stage.advance(60, step=60)
        await reviewer.send("acme/writer", "recent")
        await drain(writer)
        await stage.advance(60, step=60)
        assert texts(await writer.history(sent[0].channel)) == ["dead", "read", "unread", "held", "recent"]
        assert texts(await reviewer.read()) == ["read", "unread"]
        with refused("message_not_found"):
            await writer.status(sent[0].id)


async def test_what_retention_removed_frees_its_client_id_and_image_but_not_its_seq(stage):
    async with stage.open() as mesh:
        writer, reviewer = await colleagues(mesh)
        image = await writer.upload(PNG)
        await writer.send("acme/reviewer", images=[image], client_id="1")
        await drain(reviewer)
    async with stage.open(retention_seconds=100) as mesh:
        writer, _ = await colleagues(mesh)
        await stage.advance(120, step=60)
        again = await writer.send("acme/reviewer", "new", client_id="1")
        assert (again.duplicate, again.seq) == (False, 2)
        with refused("image_not_found"):
            await writer.image(image)


async def test_an_old_unacknowledged_message_is_still_found_behind_removed_ones(stage):
    async with stage.open(retention_seconds=100) as mesh:
        writer, reviewer = await colleagues(mesh)
        sent = await writer.send("acme/reviewer", "never read")
        for _ in range(3):
            await reviewer.send("acme/writer", "removed")
        await drain(writer)
        await stage.advance(120, step=60)
        await writer.send("acme/reviewer", "new")
        assert texts(await writer.history(sent.channel, last=2)) == ["never read", "new"]
