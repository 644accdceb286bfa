from ..support import refused, serving


async def test_a_message_waits_across_a_restart(stage):
    async with stage.open() as mesh:
        writer = await mesh.agent("acme/writer")
        await mesh.agent("acme/reviewer")
        receipt = await writer.send("acme/reviewer", "Please review", data={"branch": "fix-login"})
    async with stage.open() as mesh:
        [message] = await (await mesh.agent("acme/reviewer")).read()
        assert (message.id, message.text, message.data) == (
            receipt.id,
            "Please review",
            {"branch": "fix-login"},
        )


async def test_a_served_agent_answers(mesh):
    async def review(message):
        return f"{message.text}: looks good"

    writer = await mesh.agent("acme/writer")
    async with serving(await mesh.agent("acme/reviewer"), review):
        assert (await writer.ask("acme/reviewer", "fix-login")).text == "fix-login: looks good"


async def test_the_rate_starts_again_with_the_minute(stage):
    async with stage.open(participant_per_minute=1) as mesh:
        writer = await mesh.agent("acme/writer")
        await writer.send("acme", "one")
        with refused("rate_limited") as caught:
            await writer.send("acme", "two")
        assert caught.value.retry_after == 60
        await stage.advance(60)
        assert (await writer.send("acme", "two")).seq == 2
