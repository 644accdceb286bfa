"""A writer and a reviewer talk through a SQLite file, and need not be running at the same time."""

import asyncio

from meshcore import open_mesh


async def main() -> None:
    async with open_mesh("mesh.db") as mesh:
        writer = await mesh.agent("acme/writer")
        await mesh.agent("acme/reviewer")
        await writer.send("acme/reviewer", "Please review", data={"branch": "fix-login"})

    # The mesh has stopped, and the message is on disk. The rest could be another program, tomorrow.

    async with open_mesh("mesh.db") as mesh:
        reviewer = await mesh.agent("acme/reviewer")
        for message in await reviewer.read():
            print(f"{message.sender}: {message.text}")
            await message.reply(f"{message.data['branch']} looks good")
            await message.ack()

        writer = await mesh.agent("acme/writer")
        for message in await writer.read():
            print(f"{message.sender}: {message.text}")
            await message.ack()


if __name__ == "__main__":
    asyncio.run(main())
