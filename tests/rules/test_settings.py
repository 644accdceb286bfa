import pytest

from meshcore import Limits, open_mesh

from ..support import refused


@pytest.fixture
async def mesh():
    async with open_mesh(":memory:") as mesh:
        yield mesh


@pytest.mark.parametrize(
    ("name", "given", "kept"),
    [
        ("visibility", " Public ", "public"),
        ("admits", "TEAM", "team"),
        ("admits", ("@Globex", " globex", "Initech/Bot"), ["globex", "initech/bot"]),
        ("blocked", "@Spam", ["spam"]),
        ("blocked", None, []),
        ("name", " @Sage", "sage"),
        ("capacity", None, None),
    ],
)
async def test_a_setting_is_understood_however_it_is_typed(mesh, name, given, kept):
    assert getattr((await mesh.configure("acme/desk", **{name: given})).settings, name) == kept


@pytest.mark.parametrize(
    ("handle", "name", "value"),
    [
        ("acme/desk", "visibility", "secret"),
        ("acme/desk", "admits", "globex"),
        ("acme/desk", "admits", ["not a handle"]),
        ("acme/desk", "capacity", 0),
        ("acme/desk", "capacity", True),
        ("acme/desk", "capacity", 1.5),
        ("acme/desk", "queue", "false"),
        ("acme/desk", "one_way", True),
        ("acme/desk", "one_way", ""),
        ("acme/desk", "name", "acme/sage"),
        ("acme/desk", "description", "x" * 1_001),
        ("acme/desk", "team", ["globex"]),
        ("acme", "visibility", "public"),
        ("acme", "team", ["globex/bot"]),
        ("acme", "answered_by", "globex/bot"),
        ("acme", "delegate", "acme/nobody"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_setting_is_named_and_creates_nothing(mesh, handle, name, value):
    with refused("invalid_request", f"`{name}`"):
        await mesh.configure(handle, **{name: value})
    assert await mesh.agents() == []


async def test_a_misspelt_setting_gets_a_suggestion(mesh):
    with refused("invalid_request", "`capacity`"):
        await mesh.agent("acme/desk", capasity=5)


async def test_one_bad_setting_keeps_the_others_from_changing(mesh):
    desk = await mesh.agent("acme/desk")
    with refused("handle_taken"):
        await mesh.agent("acme/desk", visibility="public", name="acme")
    assert (await desk.whoami()).settings.visibility == "private"


async def test_an_agent_needs_two_parts_and_an_account_one(mesh):
    for call in (lambda: mesh.agent("acme"), lambda: mesh.session("acme"), lambda: mesh.account("acme/desk")):
        with refused("invalid_request", "`handle`"):
            await call()


def test_the_default_limits():
    limits = Limits()
    assert (limits.participant_per_minute, limits.account_per_minute) == (60, 600)
    assert (limits.lease_seconds, limits.max_failures, limits.max_hops) == (60, 10, 100)
    assert (limits.group_members, limits.retention_seconds) == (1_000, None)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("participant_per_minute", 0),
        ("max_failures", "10"),
        ("lease_seconds", 0),
        ("lease_seconds", float("nan")),
        ("retention_seconds", -1),
    ],
)
def test_a_senseless_limit_is_refused(name, value):
    with refused("invalid_request", f"`{name}`"):
        Limits(**{name: value})
