import pytest

from ..support import refused
from .scenes import answer_to, at_once, colleagues, drain, strangers, texts


async def admitted(sender, handle):
    """Whether it gets in. Being kept out must look exactly like writing to an unused handle."""
    unused = await answer_to(sender.send("acme/zzzzzzzzzzzz", "hello"))
    try:
        await sender.send(handle, "hello")
    except Exception as refusal:
        assert (refusal.code, refusal.detail, refusal.retry_after) == unused
        return False
    return True


async def test_two_participants_have_one_conversation_even_when_both_write_first(mesh):
    writer, reviewer = await colleagues(mesh)
    first, second = await at_once(
        lambda: writer.send("acme/reviewer", "ping"), lambda: reviewer.send("acme/writer", "pong")
    )
    assert first.channel == second.channel
    assert {first.seq, second.seq} == {1, 2}
    for agent, peer in ((writer, "acme/reviewer"), (reviewer, "acme/writer")):
        assert [(each.channel, each.peer) for each in await agent.conversations()] == [(first.channel, peer)]


async def test_a_send_names_either_a_recipient_or_a_conversation(mesh):
    writer, reviewer = await colleagues(mesh)
    first = await writer.send("acme/reviewer", "one")
    await writer.send(channel=first.channel, text="two")
    for address in ({}, {"to": "acme/reviewer", "channel": first.channel}):
        with refused("invalid_request", "`to`"):
            await writer.send(text="three", **address)
    assert texts(await reviewer.read()) == ["one", "two"]


async def test_writing_to_oneself_is_refused(mesh):
    agent, owner = await mesh.agent("acme/writer", name="scribe"), await mesh.account("acme")
    for sender, address in ((agent, "acme/writer"), (agent, "scribe"), (owner, "acme")):
        with refused("invalid_request"):
            await sender.send(address, "hello")


@pytest.mark.parametrize(
    ("settings", "reached_by"),
    [
        ({"visibility": "private"}, "acme/own friends/a friends/b"),
        ({"visibility": "private", "admits": ["globex"]}, "acme/own friends/a friends/b"),
        ({"visibility": "public"}, "acme/own friends/a friends/b globex/a globex/b"),
        ({"visibility": "public", "admits": "team"}, "acme/own friends/a friends/b"),
        ({"visibility": "public", "admits": ["globex", "friends/a"]}, "acme/own friends/a globex/a globex/b"),
        ({"visibility": "public", "admits": []}, "acme/own"),
        ({"visibility": "public", "blocked": ["acme", "friends", "globex/a"]}, "acme/own globex/b"),
    ],
    ids=["private", "private-with-list", "anyone", "team", "list", "empty-list", "blocked"],
)
async def test_the_recipients_settings_decide_who_may_open_a_conversation(mesh, settings, reached_by):
    await mesh.account("acme", team=["friends"])
    await mesh.agent("acme/desk", **settings)
    senders = [
        await mesh.agent(each) for each in ("acme/own", "friends/a", "friends/b", "globex/a", "globex/b")
    ]
    assert [each.handle for each in senders if await admitted(each, "acme/desk")] == reached_by.split()


async def test_the_senders_own_settings_do_not_matter(mesh):
    await mesh.agent("acme/desk")
    await mesh.account("globex", team=["acme"])
    assert not await admitted(await mesh.agent("globex/visitor", visibility="public"), "acme/desk")


async def test_an_owner_admits_anyone_who_is_not_blocked(mesh):
    await mesh.account("acme", blocked=["spam"])
    assert await admitted(await mesh.agent("globex/visitor"), "acme")
    assert not await admitted(await mesh.agent("spam/bot"), "acme")


async def test_an_accounts_handle_reaches_its_answering_agent_even_a_private_one(mesh):
    visitor, desk = await strangers(mesh, visibility="private")
    owner = await mesh.account("acme", answered_by="acme/desk")
    assert not await admitted(visitor, "acme/desk")
    await visitor.send("acme", "hello")
    assert (texts(await desk.read()), await owner.read()) == (["hello"], [])


async def test_a_private_agent_can_be_answered_in_a_conversation_that_it_opened(mesh):
    visitor, desk = await strangers(mesh)
    await visitor.send("acme/desk", "question")
    await desk.send("globex/visitor", "answer")
    assert texts(await visitor.read()) == ["answer"]


async def test_turning_private_cuts_nobody_off(mesh):
    visitor, _ = await strangers(mesh)
    await visitor.send("acme/desk", "hello")
    await mesh.agent("acme/desk", visibility="private")
    assert await admitted(visitor, "acme/desk")
    assert not await admitted(await mesh.agent("globex/latecomer"), "acme/desk")


@pytest.mark.parametrize("blocker", ["acme/desk", "acme"])
async def test_a_block_holds_in_an_open_conversation(mesh, blocker):
    visitor, _ = await strangers(mesh)
    first = await visitor.send("acme/desk", "hello")
    await mesh.configure(blocker, blocked=["globex"])
    assert not await admitted(visitor, "acme/desk")
    with refused("participant_not_found"):
        await visitor.send(channel=first.channel, text="again")
    await mesh.configure(blocker, blocked=[])
    assert (await visitor.send("acme/desk", "again")).seq == 2


async def test_somebody_elses_conversation_looks_like_an_unknown_one(mesh):
    writer, _ = await colleagues(mesh)
    outsider = await mesh.agent("acme/outsider")
    real = (await writer.send("acme/reviewer", "hello")).channel
    for call in (lambda channel: outsider.send(channel=channel, text="hi"), outsider.history, outsider.leave):
        answer = await answer_to(call(real))
        assert answer[0] == "not_a_member"
        assert answer == await answer_to(call("no-such-channel"))


async def test_a_misspelt_handle_gets_a_suggestion_and_creates_nothing(mesh):
    writer, _ = await colleagues(mesh)
    with refused("participant_not_found", "acme/reviewer"):
        await writer.send("acme/reviwer", "hello")
    assert [each.handle for each in await mesh.agents("acme")] == ["acme/reviewer", "acme/writer"]
    assert await writer.conversations() == []


async def test_a_misspelt_account_gets_a_suggestion_too(mesh):
    writer, _ = await colleagues(mesh)
    with refused("participant_not_found", "acme/reviewer"):
        await writer.send("amce/reviewer", "hello")


async def test_suggestions_name_only_those_whom_the_sender_may_reach(mesh):
    visitor, _ = await strangers(mesh)
    await mesh.agent("acme/desk2")
    _, detail, _ = await answer_to(visitor.send("acme/desk3", "hello"))
    assert "acme/desk" in detail
    assert "desk2" not in detail
    assert await answer_to(visitor.send("acme/desk2", "hello")) == await answer_to(
        visitor.send("acme/desk3", "hello")
    )


async def test_leaving_drops_a_conversation_from_one_list_only(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    await drain(reviewer)
    await reviewer.leave(sent.channel)
    assert await reviewer.conversations() == []
    assert [(each.channel, each.left) for each in await writer.conversations()] == [
        (sent.channel, ["acme/reviewer"])
    ]


async def test_after_leaving_the_next_message_is_judged_as_a_first_one(mesh):
    visitor, desk = await strangers(mesh)
    first = await visitor.send("acme/desk", "hello")
    await mesh.agent("acme/desk", visibility="private")
    await desk.leave(first.channel)
    assert not await admitted(visitor, "acme/desk")
    with refused("participant_not_found"):
        await visitor.send(channel=first.channel, text="again")

    await mesh.agent("acme/desk", visibility="public")
    second = await visitor.send("acme/desk", "again")
    assert (second.channel, second.seq) == (first.channel, 2)
    assert [(each.channel, each.left) for each in await desk.conversations()] == [(first.channel, [])]


async def test_leaving_loses_no_waiting_mail(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    await reviewer.leave(sent.channel)
    assert texts(await drain(reviewer)) == ["hello"]


async def test_a_one_way_agent_sends_but_takes_nothing(mesh):
    writer, alerts = await colleagues(mesh, one_way="Write to acme/oncall instead.")
    opened = await alerts.send("acme/writer", "Disk is full")
    [alert] = await writer.read()
    for call in (
        lambda: writer.send("acme/reviewer", "thanks"),
        lambda: writer.send(channel=opened.channel, text="thanks"),
        lambda: alert.reply("thanks"),
    ):
        with refused("one_way", "Write to acme/oncall instead.") as caught:
            await call()
        assert "acme/reviewer" in caught.value.detail
    assert await alerts.read() == []


async def test_a_one_way_agent_gives_no_hint_to_a_sender_that_it_would_not_admit(mesh):
    visitor, _ = await strangers(mesh, visibility="private", one_way="Go away.")
    assert not await admitted(visitor, "acme/desk")


async def test_a_block_may_use_a_global_name(mesh):
    await mesh.agent("acme/desk", visibility="public", blocked=["sage"])
    assert not await admitted(await mesh.agent("globex/visitor", name="sage"), "acme/desk")


async def test_claiming_a_listed_name_admits_nobody(mesh):
    await mesh.account("acme", team=["future-partner"])
    await mesh.agent("acme/private")
    await mesh.agent("acme/desk", visibility="public", admits=["future-partner"])
    impostor = await mesh.agent("globex/visitor", name="future-partner")
    assert [await admitted(impostor, handle) for handle in ("acme/private", "acme/desk")] == [False, False]
