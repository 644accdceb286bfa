import re

from playwright.sync_api import expect

from .rig import stop_refreshing
from .scene import png, take


def texts(page):
    return page.locator(".message .text")


def test_watching_shows_the_latest_200_and_changes_nothing(site, scene, page):
    one, other = site.mesh.agent("acme/one"), site.mesh.agent("acme/other")
    receipts = [one.send("acme/other", f"Number {number}") for number in range(205)]
    page.goto("/me/agents/one")
    page.get_by_role("link", name="acme/other").click()
    expect(texts(page)).to_have_text([f"Number {number}" for number in range(204, 4, -1)])
    expect(page.get_by_role("textbox")).to_have_count(0)

    stop_refreshing(page)
    one.send("acme/other", "Just now")
    expect(texts(page).first).to_have_text("Just now")
    expect(texts(page)).to_have_count(200)
    page.get_by_role("link", name="Earlier messages").click()
    expect(texts(page).last).to_have_text("Number 0")

    assert {one.status(receipt.id) for receipt in receipts} == {"waiting"}
    assert one.read(notices=True) == []
    assert other.read(limit=1)[0].attempt == 1


def test_an_owner_cannot_post_in_or_settle_a_watched_conversation(scene, visitor):
    client, channel = visitor("acme"), scene.review.channel
    backlog = scene.writer.whoami().backlog
    assert client.submit("/me/send", channel=channel, text="Let me in").status_code == 403
    assert client.submit(f"/me/c/{channel}/leave").status_code == 403
    client.submit(f"/me/c/{channel}/read")
    assert scene.writer.whoami().backlog == backlog > 0


def test_mentions_replies_data_and_threads(scene, page):
    page.goto("/me/activity")
    page.get_by_role("link", name=re.compile("Approved. Ship it.")).click()
    result = page.locator(".message", has_text="review.result")
    assert result.locator("pre").inner_text().splitlines()[:2] == ["{", '  "approved": false,']
    threads = page.get_by_role("complementary")
    expect(threads).to_contain_text("4 of 10 turns · cost 0.51 of 2")
    expect(threads).to_contain_text("Closed: it reached its limit of turns")
    result.get_by_role("link", name="Please review fix-login.").click()
    expect(page.locator(":target")).to_have_id(scene.review.id)
    page.get_by_role("link", name="@acme/reviewer", exact=True).click()
    expect(page).to_have_url(re.compile("/me/agents/reviewer$"))


def test_data_that_is_falsy_large_or_deep_is_shown_exactly(scene, visitor):
    deep = [1] * 3000
    for _ in range(60):
        deep = [deep]
    for data in (0, False, "", [], 10**40 + 1, deep):
        channel = scene.writer.send("acme", data=data).channel
    shown = re.findall(r'<pre class="data">(.*?)</pre>', visitor("acme").get(f"/me/c/{channel}").text, re.S)
    assert shown[:5] == ["0", "false", "&#34;&#34;", "[]", str(10**40 + 1)]
    assert len(shown[5]) < 10_000


def test_own_conversations_start_at_50_page_back_and_update_live(scene, page):
    for number in range(120):
        channel = scene.buyer.send("acme", f"Number {number}").channel
    page.goto("/me/messages")
    page.get_by_role("link", name="120 unacknowledged").click()
    expect(texts(page)).to_have_text([f"Number {number}" for number in range(70, 120)])
    expect(texts(page).last).to_be_in_viewport()
    page.get_by_role("link", name="Earlier messages").click()
    expect(texts(page)).to_have_count(100)
    expect(page.get_by_text("Number 70", exact=True)).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Earlier messages")).to_have_count(0)

    page.get_by_label("Message", exact=True).fill("A draft")
    latest = scene.buyer.send(channel=channel, text="Number 120")
    expect(texts(page)).to_have_text([f"Number {number}" for number in range(121)])
    expect(page.get_by_label("Message", exact=True)).to_have_value("A draft")
    expect(page.locator(f"#{latest.id} .status")).to_have_attribute("title", "acknowledged")
    assert [c.unread for c in scene.owner.conversations() if c.channel == channel] == [0]


def test_a_burst_leaves_no_gap(scene, page):
    channel = scene.buyer.send("acme", "Number 0").channel
    page.goto(f"/me/c/{channel}")
    page.context.set_offline(True)
    for number in range(1, 70):
        scene.buyer.send("acme", f"Number {number}")
    page.context.set_offline(False)
    expect(texts(page).last).to_have_text("Number 69")
    page.get_by_role("link", name="Earlier messages").click()
    expect(texts(page)).to_have_text([f"Number {number}" for number in range(70)])


def test_write_reply_and_attach(scene, page):
    page.goto("/me/agents/buyer")
    page.get_by_role("link", name="Write").click()
    box = page.get_by_label("Message", exact=True)
    expect(box).to_be_focused()
    page.keyboard.type("Stop")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("now")
    page.keyboard.press("Enter")
    expect(page.locator(".message")).to_contain_text("from owner")
    [order] = [message for message in scene.buyer.read() if message.sender == "acme"]
    assert (order.text, order.from_owner) == ("Stop\nnow", True)
    question = order.reply("Which order?")
    order.ack()

    page.locator(f"#{question.id}").get_by_role("link", name="Reply").click()
    page.get_by_label("Attach images").set_input_files(
        [
            {"name": "notes.png", "mimeType": "image/png", "buffer": b"<script>alert(1)</script>"},
            {"name": "large.png", "mimeType": "image/png", "buffer": png() + bytes(2**20)},
        ]
    )
    expect(page.get_by_role("alert")).to_contain_text("notes.png: image must be the bytes of a PNG")
    expect(page.get_by_role("button", name="Remove large.png")).to_be_visible()
    page.get_by_text("Data", exact=True).click()
    page.get_by_label("JSON").fill('{"order": 7}')
    box.fill("This one")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".message img")).to_have_js_property("naturalWidth", 240)
    expect(box).to_have_value("")
    answer = [message for message in scene.buyer.read() if message.sender == "acme"][-1]
    assert (answer.text, answer.reply_to, answer.data) == ("This one", question.id, {"order": 7})
    assert scene.buyer.image(answer.images[0]).size > 2**20

    box.fill("Thanks")
    box.press("Enter")
    expect(texts(page).last).to_have_text("Thanks")
    last = scene.buyer.history(question.channel)[-1]
    assert (last.reply_to, last.images, last.data) == (None, [], None)


def test_a_refused_or_lost_send_keeps_the_draft_and_arrives_once(site, scene, page):
    page.goto(f"/me/c/{scene.own.channel}")
    box, draft = page.get_by_label("Message", exact=True), f"Use {site.mesh.token('acme/writer')}"
    box.fill(draft)
    box.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(box).to_have_value(draft)

    page.route("**/me/send", lambda route: (route.fetch(), route.abort()), times=1)
    box.fill("Only once")
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    box.press("Enter")
    expect(box).to_have_value("")
    assert [message.text for message in scene.owner.history(scene.own.channel)][2:] == ["Only once"]


def test_delete_means_leave(scene, page):
    page.goto(f"/me/c/{scene.own.channel}")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("off your list")).to_be_visible()
    expect(page.locator(f"#{scene.own.channel}")).to_have_count(0)
    assert [c.left for c in scene.reviewer.conversations() if c.channel == scene.own.channel] == [["acme"]]


def test_marking_read_stops_at_what_was_shown_and_spares_other_readers(scene, visitor):
    taken = scene.buyer.send("acme", "With another reader")
    scene.owner.read(reader="script")
    shown, unseen = scene.buyer.send("acme", "Shown"), scene.buyer.send("acme", "Not shown yet")
    client = visitor("acme")
    client.get(f"/me/c/{shown.channel}")
    assert scene.buyer.status(shown.id) == "waiting"
    client.submit(f"/me/c/{shown.channel}/read", up_to=shown.seq)
    assert [scene.buyer.status(r.id) for r in (taken, shown, unseen)] == [
        "delivered",
        "acknowledged",
        "waiting",
    ]


def test_groups_and_the_directory(site, scene, page):
    page.goto("/me/directory")
    page.keyboard.press("/")
    page.keyboard.type("FRENCH")
    page.keyboard.press("Enter")
    expect(page.locator(".row")).to_have_text([re.compile(r"globex/translator.*translate v1", re.S)])

    page.get_by_role("link", name="Groups").click()
    page.get_by_role("button", name="Join #globex/prices").click()
    expect(page.get_by_text("2 members")).to_be_visible()
    page.get_by_role("button", name="Leave").click()
    expect(page.get_by_role("heading", name="Messages")).to_be_visible()
    expect(page.get_by_text("#globex/prices")).to_have_count(0)

    page.get_by_role("link", name="Groups").click()
    page.get_by_text("New group").click()
    page.get_by_label("Name", exact=True).fill("#Ops")
    page.keyboard.press("Enter")
    tester = site.mesh.agent("acme/tester")
    page.get_by_label("Handle").fill("acme/tester")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("2 members")).to_be_visible()
    page.get_by_label("Message", exact=True).fill("Freeze at noon")
    page.keyboard.press("Enter")
    expect(texts(page)).to_have_text(["Freeze at noon"])
    take(tester).reply("Noted")
    expect(texts(page).last).to_have_text("Noted")
    page.get_by_label("Handle").fill("acme/tester")
    page.get_by_role("button", name="Take out").click()
    expect(page.get_by_text("1 member", exact=True)).to_be_visible()


def test_a_group_is_watched_only_as_far_as_the_agent_stayed(scene, visitor):
    channel = scene.buyer.join("#globex/prices").channel
    scene.seller.send(channel=channel, text="While it was in")
    scene.buyer.leave(channel)
    scene.seller.send(channel=channel, text="After it left")
    client = visitor("acme")
    for path in ("/me/activity", "/me/agents/buyer", f"/me/c/{channel}"):
        text = client.get(path).text
        assert "While it was in" in text
        assert "After it left" not in text
