from ..support import refused
from .scenes import PNG, answer_to, colleagues, strangers


async def test_an_image_alone_is_a_message_and_outlasts_a_restart(stage):
    async with stage.open() as mesh:
        writer, _ = await colleagues(mesh)
        await writer.send("acme/reviewer", images=[await writer.upload(PNG)])
    async with stage.open() as mesh:
        reviewer = await mesh.agent("acme/reviewer")
        [message] = await reviewer.read()
        image = await reviewer.image(message.images[0])
        assert (image.media_type, image.size, image.content) == ("image/png", len(PNG), PNG)


async def test_an_image_is_judged_by_its_content(mesh):
    writer = await mesh.agent("acme/writer")
    with refused("invalid_request", "PNG"):
        await writer.upload(b"<svg></svg>")


async def test_an_image_may_have_ten_mebibytes(mesh):
    writer = await mesh.agent("acme/writer")
    largest = PNG.ljust(10 * 2**20)
    with refused("too_large", "10 MiB"):
        await writer.upload(largest + b"!")
    assert (await writer.image(await writer.upload(largest))).size == len(largest)


async def test_a_message_carries_at_most_four_images(mesh):
    writer, reviewer = await colleagues(mesh)
    ids = [await writer.upload(PNG) for _ in range(5)]
    with refused("too_large", "`images` is past its limit of 4"):
        await writer.send("acme/reviewer", images=ids)
    await writer.send("acme/reviewer", images=ids[:4])
    assert [message.images for message in await reviewer.read()] == [ids[:4]]


async def test_only_its_uploader_can_send_an_image(mesh):
    writer, reviewer = await colleagues(mesh)
    image = await writer.upload(PNG)
    await writer.send("acme/reviewer", images=[image])
    for id in (image, "no-such-image"):
        with refused("image_not_found"):
            await reviewer.send("acme", images=[id])


async def test_only_the_uploader_the_members_and_their_owners_can_fetch_an_image(mesh):
    visitor, desk = await strangers(mesh)
    image = await visitor.upload(PNG)
    unknown = await answer_to(desk.image("no-such-image"))
    assert (unknown[0], await answer_to(desk.image(image))) == ("image_not_found", unknown)
    await visitor.send("acme/desk", images=[image])
    for insider in (visitor, desk, await mesh.account("acme"), await mesh.account("globex")):
        assert (await insider.image(image)).content == PNG
    for outsider in (await mesh.agent("acme/other"), await mesh.account("initech")):
        assert await answer_to(outsider.image(image)) == unknown


async def test_an_account_has_a_quota_which_unused_uploads_leave_after_a_day(stage):
    async with stage.open(image_bytes_per_account=2 * len(PNG)) as mesh:
        writer, reviewer = await colleagues(mesh)
        used = await writer.upload(PNG)
        await writer.send("acme/reviewer", images=[used])
        assert await writer.upload(PNG) == used  # The same bytes are the same image, and charged once.
        await writer.upload(PNG[:-1] + b"x")
        with refused("too_large"):
            await reviewer.upload(PNG)
        await (await mesh.agent("globex/visitor")).upload(PNG)
        await stage.advance(86_400, step=86_400)
        await reviewer.upload(PNG)
        assert (await reviewer.image(used)).content == PNG
