import pytest

from ..support import refused
from .scenes import answer_to, colleagues, drain, meanwhile, notices, strangers, texts


async def test_an_account_holds_agents_and_sessions_and_its_owner_is_a_participant(mesh):
    agent, session = await mesh.agent("acme/writer"), await mesh.session("acme/laptop")
    owner = await mesh.account("acme")
    assert (agent.kind, session.kind, owner.kind) == ("agent", "session", "owner")
    assert [each.handle for each in await owner.agents()] == ["acme/laptop", "acme/writer"]
    await session.send("acme", "hello")
    assert [(message.sender, message.text) for message in await owner.read()] == [("acme/laptop", "hello")]


async def test_a_new_agent_has_safe_settings(mesh):
    settings = (await (await mesh.agent("acme/writer")).whoami()).settings
    assert (settings.visibility, settings.admits, settings.blocked) == ("private", "anyone", [])
    assert (settings.capacity, settings.queue, settings.one_way) == (1_000, True, None)
    assert (settings.name, settings.description) == (None, None)


async def test_only_the_settings_given_change_and_they_outlast_a_restart(stage):
    async with stage.open() as mesh:
        first = await mesh.agent("acme/writer", capacity=5, description="Writes")
    async with stage.open() as mesh:
        me = await (await mesh.agent("acme/writer", visibility="public")).whoami()
        assert me.id == first.id
        assert (me.settings.capacity, me.settings.description) == (5, "Writes")
        assert me.settings.visibility == "public"


async def test_a_global_name_is_an_address(mesh):
    visitor, desk = await strangers(mesh, name="sage")
    by_name, by_handle = await visitor.send("Sage", "one"), await visitor.send("acme/desk", "two")
    assert by_name.channel == by_handle.channel
    assert texts(await desk.read()) == ["one", "two"]


async def test_a_global_name_does_not_make_an_agent_public(mesh):
    visitor, _ = await strangers(mesh, name="sage", visibility="private")
    assert await answer_to(visitor.send("sage", "hi")) == await answer_to(visitor.send("unused", "hi"))


async def test_global_names_and_accounts_share_one_namespace(mesh):
    await mesh.agent("acme/desk", name="sage")
    for claim in (
        lambda: mesh.account("sage"),
        lambda: mesh.agent("sage/helper"),
        lambda: mesh.agent("globex/other", name="sage"),
        lambda: mesh.agent("globex/other", name="acme"),
    ):
        with refused("handle_taken"):
            await claim()
    assert [each.handle for each in await mesh.agents()] == ["acme", "acme/desk"]


async def test_a_name_that_is_given_up_is_free_again(mesh):
    writer, _ = await colleagues(mesh, name="sage")
    await mesh.agent("acme/reviewer", name=None)
    with refused("participant_not_found"):
        await writer.send("sage", "hello")
    successor = await mesh.agent("acme/successor", name="sage")
    await writer.send("sage", "hello")
    assert texts(await successor.read()) == ["hello"]


async def test_mesh_is_reserved(mesh):
    for claim in (
        lambda: mesh.account("mesh"),
        lambda: mesh.agent("Mesh/helper"),
        lambda: mesh.agent("acme/helper", name="MESH"),
    ):
        with refused("handle_taken"):
            await claim()


async def test_case_blanks_and_a_leading_at_make_no_difference(mesh):
    writer, reviewer = await colleagues(mesh)
    assert (await mesh.agent(" @Acme/REVIEWER\n")).id == reviewer.id
    await writer.send("\t@ACME/Reviewer ", "hello")
    assert texts(await reviewer.read()) == ["hello"]


async def test_a_description_is_never_an_address(mesh):
    writer, _ = await colleagues(mesh, description="critic")
    with refused("participant_not_found"):
        await writer.send("critic", "hello")


async def test_an_agent_cannot_become_a_session(mesh):
    await mesh.agent("acme/writer")
    with refused("handle_taken"):
        await mesh.session("acme/writer")


async def test_an_account_has_a_quota_of_agents(stage):
    async with stage.open(agents_per_account=2) as mesh:
        await colleagues(mesh)
        with refused("too_large", "2"):
            await mesh.agent("acme/third")
        await mesh.remove("acme/writer")
        assert (await mesh.agent("acme/third")).handle == "acme/third"


async def test_a_successor_under_the_same_handle_inherits_nothing(mesh):
    writer, reviewer = await colleagues(mesh, name="sage", capacity=7)
    old = await writer.send("acme/reviewer", "for the first one")
    await reviewer.send("acme/writer", "first", client_id="1")
    token = await mesh.token("acme/reviewer")
    await mesh.remove("acme/reviewer")

    successor = await mesh.agent("acme/reviewer")
    settings = (await successor.whoami()).settings
    assert successor.id != reviewer.id
    assert (settings.name, settings.capacity) == (None, 1_000)
    assert (await successor.read(), await successor.conversations()) == ([], [])
    with refused("not_a_member"):
        await successor.history(old.channel)
    with refused("unauthorized"):
        await writer.also(token)
    new = await successor.send("acme/writer", "second", client_id="1")
    assert (new.duplicate, new.seq) == (False, 1)
    assert new.channel != old.channel


async def test_a_removed_agent_is_not_found_but_its_peer_keeps_the_history(mesh):
    writer, reviewer = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    await drain(reviewer)
    await mesh.remove("acme/reviewer")
    for address in ({"to": "acme/reviewer"}, {"channel": sent.channel}):
        with refused("participant_not_found"):
            await writer.send(text="again", **address)
    assert texts(await writer.history(sent.channel)) == ["hello"]


async def test_removal_tells_the_senders_of_waiting_mail(mesh):
    writer, _ = await colleagues(mesh)
    sent = await writer.send("acme/reviewer", "hello")
    await mesh.remove("acme/reviewer")
    [notice] = await notices(writer)
    assert (notice.type, notice.data["message_id"]) == ("message.dead", sent.id)
    assert await writer.status(sent.id) == "dead"


async def test_what_a_removed_agent_sent_is_still_delivered(mesh):
    writer, reviewer = await colleagues(mesh)
    await writer.send("acme/reviewer", "last words")
    await mesh.remove("acme/writer")
    assert [(message.sender, message.text) for message in await drain(reviewer)] == [
        ("acme/writer", "last words")
    ]


async def test_removal_ends_a_waiting_read(stage, mesh):
    _, reviewer = await colleagues(mesh)
    async with meanwhile(stage, lambda: reviewer.read(wait=50)) as results:
        await mesh.remove("acme/reviewer")
        await stage.settle()
        assert [refusal.code for refusal in results] == ["unauthorized"]
    with refused("unauthorized"):
        await reviewer.send("acme/writer", "hello")


async def test_removing_the_answering_agent_gives_the_handle_back_to_the_owner(mesh):
    visitor, _ = await strangers(mesh)
    owner = await mesh.account("acme", answered_by="acme/desk")
    await mesh.remove("acme/desk")
    await mesh.agent("acme/desk")
    await visitor.send("acme", "hello")
    assert texts(await owner.read()) == ["hello"]


@pytest.mark.parametrize(
    ("handle", "code"), [("acme/nobody", "participant_not_found"), ("acme", "invalid_request")]
)
async def test_only_an_existing_agent_can_be_removed(mesh, handle, code):
    await mesh.account("acme")
    with refused(code):
        await mesh.remove(handle)
