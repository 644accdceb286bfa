"""Each argument of each public method, in turn, is given values that make no sense."""

import inspect
import logging
from types import SimpleNamespace

import pytest
import trio

from meshcore import Limits, Mesh, Message, Owner, Refusal, StoreError, open_mesh
from meshcore.model.settings import ACCOUNT_SETTINGS, AGENT_SETTINGS

from ..behaviour.scenes import PNG, texts

NEVER_RIGHT = [object(), float("nan"), {"a": object()}, [[object()]], "\ud800"]
ODD = [None, True, -1, 0, 10**30, 1.5, "", " ", "\0", "x" * 20_000, b"bytes", [], [None], {}, {1: 2}]

NOT_CALLS = {"serve_http", "running", "export", "decide", "prove"}
RECORDED_AS_TEXT = {("nack", "error")}
METHODS = [
    (kind.__name__, name)
    for kind in (Mesh, Owner, Message)
    for name, _ in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_") and name not in NOT_CALLS
]


@pytest.fixture
async def scene():
    async with open_mesh(
        ":memory:", limits=Limits(participant_per_minute=None, account_per_minute=None)
    ) as mesh:
        owner, writer = await mesh.account("acme"), await mesh.agent("acme/writer")
        sent = await writer.send("acme", "hello")
        [message] = await owner.read()
        token = await mesh.token("acme/writer")
        sound = {
            **dict.fromkeys(("to", "handle", "peer"), "acme/writer"),
            **dict.fromkeys(("message_id", "notice_id"), sent.id),
            **dict.fromkeys(("text", "reason", "name"), "words"),
            "channel": sent.channel,
            "thread_id": sent.thread_id,
            "token": token,
            "content": PNG,
            "image_id": await owner.upload(PNG),
            "per_minute": 0,
            "handler": lambda message: None,
        }
        yield SimpleNamespace(Mesh=mesh, Owner=owner, Message=message, sound=sound)


def calls(method, sound):
    """For each parameter: its name, and the call with a given value for it and sound ones for the rest."""
    parameters = inspect.signature(method).parameters.values()
    base = {
        each.name: sound[each.name]
        for each in parameters
        if each.name in ("to", "text") or (each.default is each.empty and each.name in sound)
    }
    names = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
    if any(each.name == "settings" for each in parameters):
        names += [name for name in dict.fromkeys(AGENT_SETTINGS + ACCOUNT_SETTINGS) if name not in names]
    for name in names:

        def call(value, name=name):
            given = base | {name: value}
            by_position = (
                each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL)
            )
            return method(*[given.pop(each.name) for each in by_position if each.name in given], **given)

        yield name, call


async def outcome(call, value):
    try:
        with trio.move_on_after(0.001):
            await call(value)
    except Refusal as refusal:
        return refusal.code if refusal.code == "store_unavailable" else "refused"
    except Exception as error:
        return repr(error)
    return "accepted"


@pytest.mark.parametrize(("kind", "name"), METHODS)
async def test_a_wrong_argument_is_refused_and_disturbs_nothing(autojump_clock, scene, caplog, kind, name):
    surprises = []
    for parameter, call in calls(getattr(getattr(scene, kind), name), scene.sound):
        for value in NEVER_RIGHT + ODD:
            may_pass = not any(value is each for each in NEVER_RIGHT) or (name, parameter) in RECORDED_AS_TEXT
            result = await outcome(call, value)
            if result != "refused" and not (may_pass and result == "accepted"):
                surprises.append((parameter, ascii(value)[:30], result))
    assert surprises == []
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
    sender, recipient = await scene.Mesh.agent("other/sender"), await scene.Mesh.agent("other/recipient")
    await sender.send("other/recipient", "still working")
    assert texts(await recipient.read()) == ["still working"]


@pytest.mark.parametrize("store", [None, 7, b"mesh.db", "", "redis://localhost", "a\0b"], ids=ascii)
async def test_a_wrong_store_is_a_clear_error(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError):
        async with open_mesh(store):
            pass


async def test_limits_must_be_limits():
    with pytest.raises(Refusal, match="`limits`"):
        async with open_mesh(":memory:", limits={"max_hops": 5}):
            pass
