"""By keyboard, on a phone, in the dark, and with no script."""

import pytest
from playwright.sync_api import expect

from .rig import WIDTHS
from .scene import paths

FAULTS = """() => {
  const faults = [];
  const root = document.documentElement;
  for (const box of [root, ...document.querySelectorAll(".stream, .rows")])
    if (box.scrollWidth > box.clientWidth) faults.push(`${box.className} scrolls sideways`);
  for (const field of document.querySelectorAll("input:not([type=hidden]), select, textarea"))
    if (!field.labels.length && !field.ariaLabel) faults.push(`${field.name} has no label`);
  const ids = [...document.querySelectorAll("[id]")].map((each) => each.id);
  if (new Set(ids).size < ids.length) faults.push("an id is repeated");
  if (document.querySelectorAll("h1").length !== 1) faults.push("not one h1");
  if (document.querySelector("[data-live] > :not([id])")) faults.push("a live region's child has no id");
  return faults;
}"""

LOWEST_CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (c) => (c <= 10 ? c / 3294 : (c / 269 + 0.0521) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? behind(element.parentElement) : colour;
  };
  const written = [...document.querySelectorAll("body *")].filter((each) =>
    [...each.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()));
  return Math.min(...written.map((each) => {
    const ratio = light(channels(getComputedStyle(each).color)) / light(behind(each));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


def test_every_page_fits_a_phone_and_reads_in_light_and_dark(site, scene, new_page):
    site.mesh.agent(f"acme/{'w' * 64}", description="x" * 1000).send("acme/writer", "y" * 5000)
    scene.reviewer.send("acme", "z" * 5000, data={"k" * 500: "v" * 500}, reply_to=scene.own.id)
    page = new_page("acme", viewport=WIDTHS["narrow"], has_touch=True)
    page.on("request", lambda request: request.url.startswith(site.url) or page.errors.append(request.url))
    for path in paths(scene).values():
        assert page.goto(path).ok
        assert page.evaluate(FAULTS) == [], path
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(LOWEST_CONTRAST) >= 4.5, (path, scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2


def test_a_message_is_approved_by_keyboard_alone(scene, page):
    def tab_to(text):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText").strip().startswith(text):
                assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {text}")

    page.goto("/me")
    tab_to("Needs you")
    page.wait_for_url("**/review")
    tab_to("Skip to content")
    tab_to("Approve")
    expect(page.locator(".held")).to_have_count(0)
    expect(page.locator("#review")).to_be_focused()
    assert scene.buyer.status(scene.held.id) == "waiting"


def test_it_works_without_script(scene, new_page):
    page = new_page("acme", java_script_enabled=False)
    page.goto(f"/me/c/{scene.own.channel}")
    answer = scene.owner.history(scene.own.channel)[-1]
    page.get_by_role("button", name="Mark as read").click()
    page.get_by_role("link", name="Reply").last.click()
    page.get_by_label("Message", exact=True).fill("Good news")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".message")).to_have_count(3)
    assert scene.owner.history(scene.own.channel)[-1].reply_to == answer.id
    assert scene.reviewer.status(answer.id) == "acknowledged"
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("alert")).to_contain_text("text")
