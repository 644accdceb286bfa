import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from .rig import skip_to_refresh


def test_approve_and_deny_held_messages(scene, page):
    page.goto("/me/review")
    first = page.locator(".held", has_text="Invoice 2291")
    first.get_by_label("Reason").fill("As agreed")
    page.keyboard.press("Enter")
    second = scene.buyer.send("acme/payer", "Invoice 2292", type="payment.request")
    skip_to_refresh(page)
    expect(page.locator(".held")).to_have_count(2)
    expect(first.get_by_label("Reason")).to_have_value("As agreed")
    assert scene.buyer.status(scene.held.id) == "held", "Enter in the reason decides nothing"

    first.get_by_role("button", name="Approve").dblclick(delay=250)
    expect(first).to_have_count(0)
    assert [message.text for message in scene.payer.read()] == ["Invoice 2291"]
    page.get_by_label("Reason").fill("Paid already")
    page.get_by_role("button", name="Deny").click()
    expect(page.locator(".held")).to_have_count(0)
    [letter] = scene.owner.transcript(second.thread_id)
    assert (letter.message.status, letter.decision.reason) == ("denied", "Paid already")


def test_reopen_from_an_escalation_and_close_from_the_thread(scene, new_page):
    page = new_page("acme", timezone_id="Asia/Tokyo")
    page.goto("/me/review")
    card = page.locator(".escalations", has_text="globex/seller")
    expect(card).to_contain_text("it reached its limit of turns: 4 of 4 turns")
    card.get_by_text("Set new limits").click()
    card.get_by_label("Turns").fill("3")
    card.get_by_label("Closes at").fill("2090-01-31T09:00")
    card.get_by_role("button", name="Reopen").click()
    expect(card.get_by_role("alert")).to_contain_text("more than the 4 turns so far")
    card.get_by_label("Turns").fill("12")
    card.get_by_role("button", name="Reopen").click()
    expect(card).to_have_count(0)
    thread = scene.owner.thread(scene.haggle.thread_id)
    assert (thread.closed, thread.max_turns, thread.closes_at) == (
        None,
        12,
        datetime(2090, 1, 31, tzinfo=UTC),
    )

    page.goto(f"/me/c/{thread.channel}")
    page.get_by_role("complementary").get_by_role("link").click()
    expect(page.locator(".attempts").first).to_contain_text("acknowledged, reader default")
    page.get_by_label("Reason").fill("Too dear")
    page.get_by_role("button", name="Close thread").click()
    expect(page.locator("#usage")).to_contain_text("a member wrote “Too dear”")


def test_retry_discard_and_dismiss_until_nothing_is_left(scene, page):
    scene.owner.deny(scene.held.id)
    scene.owner.configure("acme", delegate="buyer")
    scene.payer.escalate("Sent to the delegate")
    scene.seller.invite("#globex/prices", "acme")
    page.goto("/me/review")
    expect(page).to_have_title(re.compile(r"^\(6\) Needs you"))
    expect(page.locator(".dead")).to_contain_text("KeyError: 'ci'")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".dead")).to_have_count(0)
    [again] = scene.payer.read()
    assert again.id == scene.dead.id
    again.nack(reject=True)
    skip_to_refresh(page)
    page.get_by_role("button", name="Discard").click()

    expect(page.get_by_text("Sent to the delegate")).to_be_visible()
    expect(page.get_by_text("globex/seller added you to #globex/prices")).to_be_visible()
    for left in range(5, 0, -1):
        expect(page.locator(".item")).to_have_count(left)
        page.get_by_role("button", name="Dismiss").first.click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    expect(page.locator("#nav-review .count")).to_have_count(0)
    assert scene.owner.dead_letters() == scene.owner.escalations() == []


def test_folded_escalations_and_long_lists_stay_within_reach(scene, visitor):
    for _ in range(2):
        scene.buyer.send("globex/seller", "Last word", max_turns=1)
    for number in range(30):
        scene.buyer.send("acme/payer", f"Invoice {number}", type="payment.request")
    client = visitor("acme")
    text = client.get("/me/review").text
    assert "2 earlier ones" in text
    assert (text.count(">Approve<"), text.count("All held messages")) == (20, 1)
    assert client.get("/me/review?only=held").text.count(">Approve<") == 31
