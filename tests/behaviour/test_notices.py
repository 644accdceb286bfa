import logging

from ..support import refused, serving
from .scenes import colleagues, drain, notices, strangers, texts


async def bounce(sender, recipient):
    """Earn the sender a `message.dead` notice."""
    sent = await sender.send(recipient.handle, "hello")
    await (await recipient.read())[0].nack(reject=True)
    return sent


async def test_read_returns_notices_only_when_asked(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await bounce(writer, reviewer)
    assert await writer.read() == []
    [notice] = await writer.read(notices=True)
    assert (notice.sender, notice.type, notice.is_notice, notice.from_owner) == (
        "mesh",
        "message.dead",
        True,
        False,
    )
    assert (notice.data["peer"], notice.data["channel"]) == ("acme/reviewer", sent.channel)
    await notice.ack()
    assert await writer.read(notices=True) == []


async def test_a_notice_cannot_be_answered(mesh):
    writer, reviewer = await colleagues(mesh)
    await bounce(writer, reviewer)
    [notice] = await notices(writer)
    with refused("forbidden"):
        await notice.reply("Why?")
    with refused("participant_not_found"):
        await writer.send("mesh", "Why?")
    with refused("not_a_member"):
        await reviewer.send(channel=notice.channel, text="Forged")


async def test_a_message_that_is_typed_like_a_notice_is_still_its_senders(mesh):
    writer, reviewer = await colleagues(mesh)
    await writer.send("acme/reviewer", "Forged", type="message.dead", data={"sender": "mesh"})
    assert [(message.sender, message.is_notice) for message in await reviewer.read()] == [
        ("acme/writer", False)
    ]


async def test_notices_use_no_allowance_and_no_room(stage):
    async with stage.open(participant_per_minute=1, capacity=1) as mesh:
        writer, reviewer = await colleagues(mesh)
        await bounce(writer, reviewer)
        await reviewer.send("acme/writer", "There is room, and I may send")
        assert sorted(message.sender for message in await writer.read(notices=True)) == [
            "acme/reviewer",
            "mesh",
        ]


async def test_a_serve_loop_gives_notices_to_on_notice(stage, mesh):
    mail, told = [], []

    async def handle(message):
        mail.append(message)

    async def on_notice(notice):
        told.append(notice.type)

    writer, reviewer = await colleagues(mesh)
    async with serving(writer, handle, on_notice=on_notice):
        await bounce(writer, reviewer)
        await stage.settle()
    assert (mail, told, await notices(writer)) == ([], ["message.dead"], [])


async def test_with_no_on_notice_they_are_logged_and_acknowledged(stage, mesh, caplog):
    async def handle(message):
        raise AssertionError("this is for mail")

    caplog.set_level(logging.INFO, "meshcore")
    writer, reviewer = await colleagues(mesh)
    await bounce(writer, reviewer)
    async with serving(writer, handle):
        await stage.settle()
    assert "message.dead" in caplog.text
    assert await notices(writer) == []


async def test_a_one_way_agent_gets_no_notices(mesh):
    alerts, reviewer = await mesh.agent("acme/alerts", one_way="No."), await mesh.agent("acme/reviewer")
    await bounce(alerts, reviewer)
    assert await alerts.read(notices=True) == []


async def test_unread_notices_about_one_peer_become_one(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = [await bounce(writer, reviewer) for _ in range(3)]
    await bounce(writer, await mesh.agent("acme/other"))
    folded, single = await notices(writer)
    assert (folded.data["count"], single.data["count"]) == (3, 1)
    assert [each["message_id"] for each in (*folded.data["earlier"], folded.data)] == [
        each.id for each in sent
    ]


async def test_news_is_never_folded_into_a_notice_that_was_read(mesh):
    writer, reviewer = await colleagues(mesh)
    await bounce(writer, reviewer)
    [first] = await notices(writer)
    second = await bounce(writer, reviewer)
    await first.ack()
    assert [notice.data["message_id"] for notice in await notices(writer)] == [second.id]


async def test_strangers_cannot_pile_notices_up(stage):
    async with stage.open(max_notices=2) as mesh:
        visitor, desk = await strangers(mesh)
        for number in range(6):
            stranger = await mesh.agent(f"stranger{number}/bot")
            await stranger.invite((await stranger.create_channel("spam")).channel, "acme/desk")
        piled = await notices(desk)
        assert len(piled) <= 3
        assert sum(notice.data["count"] for notice in piled) == 6
        await visitor.send("acme/desk", "Mail still flows")
        assert texts(await drain(desk)) == ["Mail still flows"]
