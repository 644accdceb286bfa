import trio

from meshcore import Owner

from ..support import refused
from .scenes import answer_to, colleagues, meanwhile


async def signed_in(mesh, token):
    return await (await mesh.agent("lobby/door")).also(token)


async def test_a_token_acts_as_its_holder_across_a_restart(stage):
    async with stage.open() as mesh:
        await colleagues(mesh)
        token = await mesh.token("acme/writer")
    async with stage.open() as mesh:
        await (await signed_in(mesh, token)).send("acme/reviewer", "hello")
        assert [message.sender for message in await (await mesh.agent("acme/reviewer")).read()] == [
            "acme/writer"
        ]


async def test_tokens_are_recognisable_and_listed_without_their_secrets(mesh):
    await colleagues(mesh)
    tokens = [await mesh.token("acme/writer", label="ci"), await mesh.token("acme/reviewer")]
    assert len(set(tokens)) == 2
    assert all(token.startswith("mesh_") for token in tokens)
    assert len(await mesh.tokens("acme")) == 2
    [listed] = await mesh.tokens("acme/writer")
    assert (listed.handle, listed.label, listed.token, listed.expires_at) == ("acme/writer", "ci", None, None)
    with refused("unauthorized"):
        await signed_in(mesh, listed.id)


async def test_there_is_no_token_for_an_unused_handle(mesh):
    with refused("participant_not_found"):
        await mesh.token("acme/nobody")


async def test_a_revoked_token_stops_at_once_and_looks_like_an_unknown_one(mesh):
    await colleagues(mesh)
    doomed, spare = await mesh.token("acme/writer"), await mesh.token("acme/writer")
    writer = await signed_in(mesh, doomed)
    await mesh.revoke(doomed)
    with refused("unauthorized"):
        await writer.send("acme/reviewer", "hello")
    assert await answer_to(signed_in(mesh, doomed)) == await answer_to(signed_in(mesh, "mesh_" + "0" * 48))
    assert (await (await signed_in(mesh, spare)).send("acme/reviewer", "hello")).seq == 1


async def test_revoking_ends_waiting_reads_and_serve_loops(stage, mesh):
    async def ignore(message):
        pass

    writer, _ = await colleagues(mesh)
    reviewer = await signed_in(mesh, await mesh.token("acme/reviewer"))
    async with meanwhile(stage, lambda: reviewer.read(wait=50), lambda: reviewer.serve(ignore)) as results:
        await mesh.revoke((await mesh.tokens("acme/reviewer"))[0].id)
        await stage.settle()
        assert [refusal.code for refusal in results] == ["unauthorized"] * 2
    assert (await writer.send("acme/reviewer", "hello")).delivery.connected == 0


async def test_a_token_can_expire(stage, mesh):
    await colleagues(mesh)
    brief, retiring = await mesh.token("acme/writer", expires_in=10), await mesh.token("acme/reviewer")
    await mesh.revoke(retiring, expires_in=10)
    await stage.advance(9, step=9)
    agents = [await signed_in(mesh, token) for token in (brief, retiring)]
    async with meanwhile(stage, *[lambda each=each: each.read(wait=50) for each in agents]) as results:
        await stage.advance(1)
        assert [refusal.code for refusal in results] == ["unauthorized"] * 2
    assert await mesh.tokens("acme") == []


async def test_an_agents_token_acts_as_that_agent_alone(mesh):
    await colleagues(mesh)
    writer = await signed_in(mesh, await mesh.token("acme/writer"))
    posing = Owner(writer.link, await writer.whoami())
    for call in (
        lambda: posing.token("acme/writer"),
        lambda: posing.tokens("acme"),
        lambda: posing.configure("acme/writer", visibility="public"),
        lambda: posing.remove("acme/reviewer"),
        lambda: posing.conversations("acme/reviewer"),
        lambda: posing.dead_letters("acme/reviewer"),
        posing.agents,
        posing.held,
    ):
        with refused("forbidden"):
            await call()


async def test_an_owners_token_manages_its_account(mesh):
    await mesh.account("acme")
    owner = await signed_in(mesh, await mesh.token("acme"))
    await owner.configure("acme/helper", capacity=5)
    token = await owner.token("acme/helper")
    helper = await owner.also(token)
    await owner.send("acme/helper", "hello")
    assert [message.from_owner for message in await helper.read()] == [True]
    await owner.revoke(token)
    await owner.remove("acme/helper")
    assert await owner.agents() == []


async def test_an_owners_token_manages_no_other_account(mesh):
    await colleagues(mesh)
    await mesh.account("globex")
    theirs, owner = await mesh.token("acme/writer"), await signed_in(mesh, await mesh.token("globex"))
    for call in (owner.token, owner.tokens, owner.configure, owner.remove, owner.agents):
        answer = await answer_to(call("acme/writer"))
        assert answer[0] == "forbidden"
        assert answer == await answer_to(call("unused"))
    assert await answer_to(owner.revoke(theirs)) == await answer_to(owner.revoke("no-such-token"))
    assert (await signed_in(mesh, theirs)).handle == "acme/writer"


async def test_the_operators_token_is_no_participant(mesh):
    with refused("forbidden"):
        await signed_in(mesh, await mesh.token(None))


async def test_revoking_frees_what_the_tokens_serve_loop_held(stage, mesh):
    async def slow(message):
        await trio.sleep_forever()

    writer, reviewer = await colleagues(mesh)
    token = await mesh.token("acme/reviewer")
    doomed = await signed_in(mesh, token)
    await writer.send("acme/reviewer", "job")
    async with meanwhile(stage, lambda: doomed.serve(slow)):
        await mesh.revoke(token)
        await stage.settle()
        assert [message.attempt for message in await reviewer.read()] == [2]


async def test_a_removed_agents_tokens_give_their_room_back(stage):
    async with stage.open(tokens_per_account=2) as mesh:
        await colleagues(mesh)
        kept = await mesh.token("acme/writer")
        for _ in range(3):
            await mesh.session("acme/passing")
            await mesh.token("acme/passing")
            await mesh.remove("acme/passing")
            await stage.advance(1)
        assert (await signed_in(mesh, kept)).handle == "acme/writer"
