"""Two stubborn bots haggle. Neither knows when to stop, so the turn cap does, and tells their owners."""

import asyncio

from meshcore import Message, Reply, open_mesh


async def bid(message: Message) -> Reply:
    return Reply(data=message.data | {"bid": message.data["bid"] + 2})


async def ask(message: Message) -> Reply:
    return Reply(data=message.data | {"asking": message.data["asking"] - 1})


async def main() -> None:
    async with open_mesh(":memory:") as mesh, asyncio.TaskGroup() as tasks:
        owner = await mesh.account("acme")
        buyer = await mesh.agent("acme/buyer")
        seller = await mesh.agent("bazaar/seller", visibility="public")
        serving = [tasks.create_task(buyer.serve(bid)), tasks.create_task(seller.serve(ask))]

        opening = await buyer.send("bazaar/seller", data={"bid": 50, "asking": 100}, max_turns=6)
        [escalation] = await owner.read(wait=30, notices=True)

        for letter in await owner.transcript(opening.thread_id):
            print(f"{letter.message.sender}: {letter.message.data}")
        print(escalation.text)

        for task in serving:
            task.cancel()


if __name__ == "__main__":
    asyncio.run(main())
