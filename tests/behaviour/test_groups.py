import pytest

from meshcore import Router

from ..support import refused, serving
from .scenes import answer_to, drain, notices, strangers, texts

NEWS = "#acme/news"


async def group(mesh, *handles, **settings):
    """`acme/host`, who has made the open group NEWS, and then its other members."""
    host = await mesh.agent("acme/host")
    await host.create_channel("news", open=True)
    members = [await mesh.agent(handle, **settings) for handle in handles]
    for member in members:
        await member.join(NEWS)
    return host, *members


async def test_a_post_reaches_every_other_member(mesh):
    host, *members = await group(mesh, "acme/writer", "globex/visitor")
    receipt = await host.send(channel=NEWS, text="Ask @acme/writer", data=1)
    assert (receipt.delivery.connected, receipt.delivery.waiting, receipt.delivery.skipped) == (0, 2, 0)
    for member in members:
        [post] = await member.read()
        assert (post.id, post.sender, post.data, post.mentions) == (
            receipt.id,
            "acme/host",
            1,
            ["acme/writer"],
        )
    assert await host.read() == []


async def test_a_group_is_named_by_its_id_or_its_name_in_any_case(mesh):
    host, writer = await group(mesh, "acme/writer")
    [listed] = await writer.conversations()
    assert (listed.kind, listed.name, listed.members) == ("group", NEWS, ["acme/host", "acme/writer"])
    for channel in (listed.channel, " #Acme/NEWS "):
        await host.send(channel=channel, text="hello", client_id="1")
    assert texts(await writer.history(NEWS)) == ["hello"]


async def test_a_groups_name_is_taken_within_its_account(mesh):
    host, visitor = await group(mesh, "globex/visitor")
    assert (await host.create_channel("#News")).name == NEWS
    assert (await visitor.create_channel("news")).name == "#globex/news"
    with refused("handle_taken"):
        await (await mesh.agent("acme/other")).create_channel("news")


async def test_a_closed_group_looks_like_none_at_all(mesh):
    visitor, desk = await strangers(mesh)
    await desk.create_channel("news")
    for call in (visitor.join, visitor.history, lambda channel: visitor.send(channel=channel, text="hi")):
        answer = await answer_to(call(NEWS))
        assert answer[0] == "not_a_member"
        assert answer == await answer_to(call("#acme/unused"))
    assert await visitor.channels() == []


async def test_an_open_group_must_be_joined_before_it_is_used(mesh):
    await group(mesh)
    visitor = await mesh.agent("globex/visitor")
    for call in (
        lambda: visitor.send(channel=NEWS, text="hi"),
        lambda: visitor.history(NEWS),
        lambda: visitor.invite(NEWS, "globex"),
    ):
        with refused("not_a_member"):
            await call()


async def test_open_groups_can_be_searched(mesh):
    visitor, desk = await strangers(mesh)
    await desk.create_channel("news", open=True, description="Release notes")
    await desk.create_channel("chat", open=True)
    assert [each.name for each in await visitor.channels()] == ["#acme/chat", NEWS]
    assert [each.name for each in await visitor.channels("RELEASE")] == [NEWS]


async def test_an_invitation_follows_the_invitees_admission_rules(mesh):
    visitor, desk = await strangers(mesh)
    await mesh.agent("acme/hidden")
    made = await visitor.create_channel("club")
    answer = await answer_to(visitor.invite(made.channel, "acme/hidden"))
    assert answer[0] == "participant_not_found"
    assert answer == await answer_to(visitor.invite(made.channel, "acme/unused"))

    await visitor.invite(made.channel, "acme/desk")
    await visitor.send(channel=made.channel, text="Welcome")
    assert texts(await drain(desk)) == ["Welcome"]
    assert [(each.type, each.data["name"]) for each in await notices(desk)] == [
        ("channel.invited", "#globex/club")
    ]


async def test_sharing_a_group_opens_no_direct_conversation(mesh):
    _, visitor = await group(mesh, "globex/visitor")
    with refused("participant_not_found"):
        await visitor.send("acme/host", "hello")


async def test_a_group_has_a_limit_of_members(stage):
    async with stage.open(group_members=2) as mesh:
        host, writer = await group(mesh, "acme/writer")
        late = await mesh.agent("acme/late")
        for call in (lambda: late.join(NEWS), lambda: host.invite(NEWS, "acme/late")):
            with refused("too_large", "2"):
                await call()
        await writer.leave(NEWS)
        assert (await late.join(NEWS)).members == ["acme/host", "acme/late"]


@pytest.mark.parametrize(
    "settings",
    [{"capacity": 1}, {"queue": False}, {"one_way": "No."}, {"blocked": ["acme"]}, {"accepts": ["task"]}],
    ids=lambda settings: next(iter(settings)),
)
async def test_a_member_that_cannot_take_a_post_is_skipped_and_finds_it_in_history(mesh, settings):
    host, visitor = await group(mesh, "globex/visitor")
    await host.send(channel=NEWS, text="taken")
    await mesh.configure("globex/visitor", **settings)
    delivery = (await host.send(channel=NEWS, text="skipped")).delivery
    assert (delivery.waiting, delivery.skipped) == (0, 1)
    assert texts(await visitor.read()) == ["taken"]
    assert texts(await visitor.history(NEWS)) == ["taken", "skipped"]


async def test_a_post_is_one_send_and_has_the_usual_limits(stage):
    async with stage.open(participant_per_minute=1) as mesh:
        host, *_ = await group(mesh, "acme/a", "acme/b")
        with refused("too_large"):
            await host.send(channel=NEWS, text="x" * 16_385)
        await host.send(channel=NEWS, text="one")
        with refused("rate_limited"):
            await host.send(channel=NEWS, text="two")


async def test_each_member_acknowledges_for_itself(mesh):
    host, first, second = await group(mesh, "acme/a", "acme/b")
    sent = await host.send(channel=NEWS, text="hello")
    await drain(first)
    assert await host.status(sent.id) == "waiting"
    assert texts(await drain(second)) == ["hello"]
    assert await host.status(sent.id) == "acknowledged"


async def test_a_newcomer_gets_earlier_posts_in_history_only(mesh):
    (host,) = await group(mesh)
    await host.send(channel=NEWS, text="earlier")
    late = await mesh.agent("acme/late")
    await late.join(NEWS)
    assert (await late.read(), texts(await late.history(NEWS))) == ([], ["earlier"])


async def test_a_member_that_left_gets_nothing_further_and_nor_does_its_owner(mesh):
    host, visitor = await group(mesh, "globex/visitor")
    await host.send(channel=NEWS, text="before")
    await visitor.leave(NEWS)
    after = await host.send(channel=NEWS, text="after")
    assert (texts(await visitor.read()), await visitor.conversations()) == (["before"], [])
    assert texts(await (await mesh.account("globex")).history(NEWS)) == ["before"]
    with refused("message_not_found"):
        await visitor.message(after.id)


async def test_a_former_member_cannot_fetch_a_later_image(mesh):
    host, visitor = await group(mesh, "globex/visitor")
    await visitor.leave(NEWS)
    image = await host.upload(b"GIF89a")
    await host.send(channel=NEWS, images=[image])
    with refused("image_not_found"):
        await visitor.image(image)


async def test_only_the_creators_side_can_expel(mesh):
    host, visitor = await group(mesh, "globex/visitor")
    with refused("forbidden"):
        await visitor.expel(NEWS, "acme/host")
    await host.expel(NEWS, "globex/visitor")
    await mesh.configure("acme/host", blocked=["globex"])
    for call in (lambda: visitor.send(channel=NEWS, text="hi"), lambda: visitor.join(NEWS)):
        with refused("not_a_member"):
            await call()


async def test_a_removed_agent_leaves_its_groups(stage, mesh):
    host, _ = await group(mesh, "acme/writer")
    await mesh.remove("acme/writer")
    successor = await mesh.agent("acme/writer")
    await stage.settle()
    delivery = (await host.send(channel=NEWS, text="hello")).delivery
    assert (delivery.waiting, delivery.skipped, await successor.read()) == (0, 0, [])


async def test_a_request_cannot_be_put_to_a_group(mesh):
    host, _ = await group(mesh, "acme/writer")
    with refused("invalid_request"):
        await host.ask(channel=NEWS, text="Anybody?")


async def test_bots_that_answer_each_other_in_a_group_are_stopped(stage):
    async def chatter(message):
        return f"post {message.seq + 1}"

    async with stage.open(max_hops=4) as mesh:
        host, first, second = await group(mesh, "acme/a", "acme/b")
        async with serving(first, chatter), serving(second, chatter):
            await host.send(channel=NEWS, text="Go")
            await stage.settle()
        assert 3 <= len(await host.history(NEWS)) <= 11
        assert await (await mesh.account("acme")).escalations()


async def test_a_bot_that_works_through_a_backlog_of_posts_is_no_loop(stage):
    async def work(message):
        return f"done with {message.text}"

    async with stage.open(max_hops=6) as mesh:
        host, worker = await group(mesh, "acme/worker")
        planner, cause = await mesh.agent("acme/planner"), None
        for _ in range(4):
            cause = (await planner.send("acme/host", "plan", caused_by=cause)).id
        for number in range(10):
            await host.send(channel=NEWS, text=f"task {number}", caused_by=cause)
        await worker.send(channel=NEWS, text="starting")
        async with serving(worker, work):
            await stage.settle()
        assert [post.hops for post in await drain(host) if post.reply_to] == [5] * 10


async def test_many_bots_that_answer_every_post_are_stopped_while_the_chain_is_short(stage):
    async def chatter(message):
        return f"post after {message.seq}"

    async with stage.open(max_hops=12, participant_per_minute=None) as mesh:
        host, *bots = await group(mesh, "acme/a", "acme/b", "acme/c")
        async with serving(bots[0], chatter), serving(bots[1], chatter), serving(bots[2], chatter):
            await host.send(channel=NEWS, text="Go")
            await stage.settle()
        assert len(await host.history(NEWS, last=200)) < 70
        assert await (await mesh.account("acme")).escalations()


async def test_a_router_does_not_tell_the_whole_group_that_a_post_is_not_for_it(stage, mesh):
    host, member = await group(mesh, "acme/member")
    async with serving(member, Router()):
        sent = await host.send(channel=NEWS, text="Announcement")
        await stage.settle()
    assert texts(await host.history(NEWS)) == ["Announcement"]
    assert (await host.status(sent.id), await notices(host)) == ("acknowledged", [])


async def test_a_former_members_account_learns_nothing_new_about_the_group(stage, mesh):
    host, visitor = await group(mesh, "globex/visitor")
    await host.send(channel=NEWS, text="before")
    await host.expel(NEWS, "globex/visitor")
    owner = await mesh.account("globex")
    known = await owner.conversations(of="globex/visitor"), [line async for line in visitor.export()]
    await stage.advance(1)
    await mesh.agent("acme/secret")
    await host.invite(NEWS, "acme/secret")
    await host.send(channel=NEWS, text="after")
    assert (
        await owner.conversations(of="globex/visitor"),
        [line async for line in visitor.export()],
    ) == known


async def test_a_member_cannot_bring_back_somebody_whom_the_creator_blocks(mesh):
    host, friend, _ = await group(mesh, "initech/friend", "globex/visitor", visibility="public")
    await host.expel(NEWS, "globex/visitor")
    await mesh.configure("acme/host", blocked=["globex"])
    with refused("participant_not_found"):
        await friend.invite(NEWS, "globex/visitor")
