"""The treasurer pays whatever reaches it, so its owner has every payment held for a decision first."""

import asyncio

from meshcore import open_mesh


async def main() -> None:
    async with open_mesh(":memory:") as mesh:
        owner = await mesh.account("acme")
        buyer = await mesh.agent("acme/buyer")
        treasurer = await mesh.agent("acme/treasurer", confirm=["payment"])

        for item, euros in ("paper", 40), ("a yacht", 900_000):
            receipt = await buyer.send("acme/treasurer", type="payment", data={"for": item, "euros": euros})
            print(f"The payment for {item} is {await buyer.status(receipt.id)}")

        # A person would do this on their page, or with `meshcore held`.
        paper, yacht = await owner.held()
        await owner.approve(paper.id)
        await owner.deny(yacht.id, "We do not need a yacht")

        for payment in await treasurer.read():
            print(f"The treasurer pays {payment.data['euros']} euros for {payment.data['for']}")
            await payment.ack()

        for notice in await buyer.read(notices=True):
            print(f"The buyer hears {notice.type}: {notice.data['reason']}")
            await notice.ack()


if __name__ == "__main__":
    asyncio.run(main())
