"""Libraries such as numpy and tomlkit hand out subclasses of str and float, which the store cannot encode."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from meshcore import Limits, open_mesh
from meshcore.model.commands import Send

from ..support import refused


class Text(str):
    pass


class Number(float):
    def __radd__(self, other):
        return Number(float(other) + float(self))


@pytest.fixture
async def mesh():
    async with open_mesh(":memory:", limits=Limits(lease_seconds=Number(60))) as mesh:
        yield mesh


@pytest.fixture
async def pair(mesh):
    return await mesh.agent("acme/writer"), await mesh.agent("acme/reviewer", description=Text("Reviews"))


@pytest.mark.parametrize("field", ["text", "client_id", "correlation_id", "traceparent"])
async def test_a_subclass_of_str_is_sent_as_plain_text(pair, field):
    writer, reviewer = pair
    value = f"00-{'a' * 32}-{'b' * 16}-01"
    await writer.link.call(Send("acme/reviewer", **{"text": "hello", "client_id": "1", field: Text(value)}))
    [message] = await reviewer.read(reader=Text("mine"))
    assert getattr(message, field) == value


async def test_subclasses_within_data_and_schemas_are_plain_values(mesh):
    writer = await mesh.agent("acme/writer")
    judge = await mesh.agent("acme/judge", accepts={"score": {"schema": {"title": Text("A score")}}})
    await writer.send("acme/judge", type="score", data={Text("best"): [Number(0.5), Text("a")]})
    assert [message.data for message in await judge.read()] == [{"best": [0.5, "a"]}]


async def test_a_subclass_of_float_is_a_number_of_seconds(pair):
    with refused("request_expired"):
        await pair[0].ask("acme/reviewer", "hello?", timeout=Number(0))


async def test_data_that_cannot_be_turned_into_json_is_refused(pair):
    @dataclass
    class Finding:
        source: "Unimported"  # noqa: F821

    with refused("invalid_request", "Finding"):
        await pair[0].send("acme/reviewer", data=Finding(1))


async def test_an_escalation_carries_whatever_a_message_can(mesh, pair):
    @dataclass
    class Finding:
        file: Path

    await pair[0].escalate("Look at this", data=Finding(Path("notes.txt")))
    [notice] = await (await mesh.account("acme")).escalations()
    assert notice.data["data"] == {"file": "notes.txt"}
