"""The checker on a mesh that is not simulated."""

import pytest

from meshcore import Limits, connect, open_mesh
from meshcore.testing import History, check, timeline
from tests.support import serving


async def test_a_history_from_a_real_server_is_checked_and_saved_without_content(tmp_path):
    history = History()
    async with open_mesh(tmp_path / "mesh.db") as mesh, mesh.serve_http("127.0.0.1:0") as url:
        tokens = [await mesh.token((await mesh.agent(handle)).handle) for handle in ("acme/a", "acme/b")]
        async with connect(url, tokens[0]) as first:
            asker, answerer = await history.watch(first), await history.watch(await first.also(tokens[1]))
            async with serving(answerer, lambda message: "A private answer"):
                await asker.ask("acme/b", "A private question")
            await history.audit()
    history.save(path := tmp_path / "history.jsonl")
    assert check(history, Limits()) == []
    assert History.load(path).events == history.events
    assert "private" not in path.read_text()
    assert "acme/b acks" in timeline(history)


async def test_a_store_that_goes_back_in_time_is_caught(tmp_path):
    db, history = tmp_path / "mesh.db", History()

    async def send(text):
        async with open_mesh(db) as mesh:
            await mesh.agent("acme/b")
            sender = await history.watch(await mesh.agent("acme/a"))
            receipt = text and await sender.send("acme/b", text)
            await history.audit()
            return receipt

    await send("Kept")
    backup = db.read_bytes()
    lost = await send("Lost")
    assert check(history) == []
    db.write_bytes(backup)
    await send(None)
    assert [(found.promise, found.message_ids) for found in check(history)] == [("nothing_lost", [lost.id])]


async def test_a_conversation_that_both_have_left_is_still_audited():
    history = History()
    async with open_mesh(":memory:") as mesh:
        one, other = [await history.watch(await mesh.agent(handle)) for handle in ("acme/a", "acme/b")]
        receipt = await one.send("acme/b", "Goodbye")
        await (await other.read())[0].ack()
        for agent in (one, other):
            await agent.leave(receipt.channel)
        await history.audit()
    assert check(history) == []


def test_a_history_with_no_audit_is_refused_rather_than_passed():
    with pytest.raises(ValueError, match="audit"):
        check(History())
