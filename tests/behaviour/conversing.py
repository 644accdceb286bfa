"""What the tests of requests and guards share."""

from datetime import UTC, datetime


def later(stage, seconds):
    return datetime.fromtimestamp(stage.now() + seconds, UTC)


async def pair(mesh, **settings):
    """A buyer and a seller, in two accounts. The settings are the seller's."""
    buyer = await mesh.agent("acme/buyer", visibility="public")
    return buyer, await mesh.agent("shop/seller", visibility="public", **settings)


async def drain(agent):
    """Everything that waits, notices too, acknowledged."""
    found = []
    while batch := await agent.read(notices=True):
        await agent.ack(*(message.id for message in batch))
        found += batch
    return found


async def notices(agent):
    return [message for message in await drain(agent) if message.sender == "mesh"]


async def notice_types(agent):
    return [notice.type for notice in await notices(agent)]


async def escalated(mesh, account):
    """The reason of each unread escalation, and how many have been folded into it."""
    return [(e.data["reason"], e.data["count"]) for e in await (await mesh.account(account)).escalations()]
