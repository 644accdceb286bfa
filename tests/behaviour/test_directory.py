from ..support import serving
from .scenes import colleagues, strangers


def agents(listings):
    return [listing.handle for listing in listings if listing.kind != "owner"]


async def test_the_directory_lists_whom_the_caller_may_reach(mesh):
    visitor, _ = await strangers(mesh)
    await mesh.agent("globex/colleague")
    await mesh.agent("acme/private")
    await mesh.agent("acme/picky", visibility="public", admits=["initech"])
    await mesh.agent("acme/blocking", visibility="public", blocked=["globex"])
    await mesh.agent("acme/alerts", visibility="public", one_way="No.")
    await mesh.agent("acme/removed", visibility="public")
    await mesh.remove("acme/removed")
    assert [each.handle for each in await visitor.directory()] == [
        "acme",
        "acme/desk",
        "globex",
        "globex/colleague",
    ]
    await mesh.account("acme", team=["globex"])
    assert agents(await visitor.directory()) == ["acme/desk", "acme/private", "globex/colleague"]


async def test_a_search_matches_every_word_in_any_case(mesh):
    writer, _ = await colleagues(
        mesh, name="sage", description="Reviews Python code", accepts=["diff.request"]
    )
    await mesh.agent("acme/tester", description="Runs Python tests")
    await mesh.agent("globex/hidden", description="Reviews Python code")
    assert agents(await writer.directory("PYTHON")) == ["acme/reviewer", "acme/tester"]
    for query in ("code  python", "@acme/reviewer", "sage", "diff.request"):
        assert agents(await writer.directory(query)) == ["acme/reviewer"]
    assert await writer.directory("python cobol") == []


async def test_an_entry_has_description_accepted_types_and_presence(stage, mesh):
    async def ignore(message):
        pass

    accepts = {"task": {"versions": [1, 2]}, "deploy": {"senders": ["acme"]}}
    visitor, desk = await strangers(mesh, description="Front desk", accepts=accepts)
    [entry] = await visitor.directory("desk")
    assert (entry.description, entry.accepts, entry.connected) == ("Front desk", {"task": [1, 2]}, False)
    async with serving(desk, ignore):
        await stage.settle()
        assert [entry.connected for entry in await visitor.directory("desk")] == [True]
