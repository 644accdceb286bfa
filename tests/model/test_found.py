"""Faults that the state machine has found, at the sizes that ship."""

from meshcore import Limits, open_mesh

LIMITS = Limits(participant_per_minute=None, account_per_minute=None, idle_seconds=0)


async def test_a_retried_dead_letter_keeps_a_long_queue_in_order():
    async with open_mesh(":memory:", limits=LIMITS) as mesh:
        alice, bob = await mesh.agent("acme/alice"), await mesh.agent("acme/bob")
        for _ in range(300):
            await alice.send("acme/bob", "hello")
        first, *_ = await bob.read(limit=20)
        await first.nack(reject=True)
        await bob.retry(first.id)
        assert [message.seq for message in await bob.read(limit=300)] == [*range(1, 301)]
