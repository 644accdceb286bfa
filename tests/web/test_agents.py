import json
import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from html import unescape

import attrs
from playwright.sync_api import expect

from meshcore.model.settings import Settings
from meshcore.transports.web.settings import SECTIONS

from ..support import refused
from .rig import skip_to_refresh


def test_the_list_shows_presence_and_backlog_live(site, scene, page):
    idle = site.mesh.agent("acme/idle")
    page.goto("/me")
    expect(page.locator("#agent-reviewer")).to_contain_text(re.compile(r"@sage\s+public"))
    expect(page.locator("#agent-idle")).to_contain_text("Not connected")
    with ThreadPoolExecutor() as threads:
        reading = threads.submit(idle.read, wait=30)
        scene.owner.send("acme/payer", "One more")
        skip_to_refresh(page)
        expect(page.locator("#agent-idle .presence")).to_have_text("Connected")
        expect(page.locator("#agent-payer")).to_contain_text("2 waiting")
        scene.owner.send("acme/idle", "Done")
        assert reading.result()


def test_create_an_agent_then_issue_and_revoke_its_token(site, scene, page):
    page.goto("/me")
    page.get_by_text("New agent or session").click()
    page.get_by_label("Description").fill("Runs the tests")
    page.get_by_label("Kind").select_option("session")
    for name, problem in (("Reviewer", "exists already"), ("no spaces", "each part is 1 to 64")):
        page.get_by_label("Name", exact=True).fill(name)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(problem)
    page.get_by_label("Name", exact=True).fill(" @Acme/Tester ")
    page.keyboard.press("Enter")

    page.get_by_label("Label").fill("laptop")
    page.get_by_label("Expires").select_option("7")
    page.get_by_role("button", name="Issue token").click()
    secret = page.locator("#secret").inner_text()
    tester = site.mesh.sign_in(secret)
    me = tester.whoami()
    assert (me.handle, me.kind, me.settings.description) == ("acme/tester", "session", "Runs the tests")

    expect(page).to_have_url(re.compile("/tester/tokens$"))
    page.reload()
    [token] = scene.owner.tokens("acme/tester")
    assert (token.label, round((token.expires_at - token.created_at).total_seconds())) == (
        "laptop",
        7 * 86400,
    )
    assert secret not in page.content()
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No tokens")).to_be_visible()
    with refused("unauthorized"):
        tester.whoami()


def test_edit_settings_then_remove(scene, page):
    page.goto("/me/agents/reviewer/settings")
    scene.owner.configure("acme/reviewer", max_turns=7)
    page.get_by_label("Blocked").fill("Globex,  @initech/bot")
    page.get_by_label("Queue mail").uncheck()
    page.get_by_label("Accepts").fill('{"review.request": {"versions": [1, 2]}}')
    page.get_by_label("Most cost").fill("2.50")
    page.get_by_label("Capacity").fill("lots")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_role("alert")).to_contain_text("capacity must be a whole number")
    expect(page.get_by_label("Capacity")).to_be_focused()
    page.get_by_label("Capacity").fill(" 2,000 ")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Settings saved.")).to_be_visible()

    saved = scene.reviewer.whoami().settings
    assert (saved.blocked, saved.queue, saved.capacity) == (["globex", "initech/bot"], False, 2000)
    assert (saved.max_cost, saved.accepts["review.request"].versions) == (Decimal("2.50"), [1, 2])
    assert saved.max_turns == 7, "a change made elsewhere while the form was open"

    page.get_by_text("Remove acme/reviewer").click()
    page.get_by_role("button", name="Remove for good").click()
    expect(page.get_by_text("3 agents in acme")).to_be_visible()


def test_account_settings_figures_and_export(scene, page):
    page.goto("/me/account/settings")
    page.get_by_label("Answered by").fill("reviewer")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Answered by")).to_have_value("acme/reviewer")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export everything").click()
    assert download.value.suggested_filename == "acme.jsonl"
    records = [json.loads(line) for line in download.value.path().read_bytes().splitlines()]
    assert {record["record"] for record in records} == {"conversation", "message", "image"}
    assert "Approved. Ship it." in [record.get("text") for record in records]

    page.goto("/me/agents/writer/figures")
    reviewer = page.get_by_role("region", name="acme/reviewer")
    expect(reviewer).to_contain_text("1 thread closed: it reached its limit of turns")
    expect(reviewer).to_contain_text(re.compile(r"Answers\s*2"))
    assert (
        reviewer.get_by_role("img", name="How long 2 answers took").locator("path").bounding_box()["height"]
        > 9
    )
    expect(page.get_by_role("region", name="acme/payer")).to_contain_text(re.compile(r"Dead letters\s*1"))


def test_every_setting_has_a_field():
    assert {f.name for fields in SECTIONS.values() for f in fields} == set(attrs.fields_dict(Settings))


def every_page_of(client, path, pattern):
    found = []
    while path:
        text = client.get(path).text
        found += re.findall(pattern, text)
        path = (more := re.search(r'rel="next" href="([^"]+)"', text)) and unescape(more[1])
    return found


def test_long_lists_page_and_search_without_loss(site, visitor):
    hub = site.mesh.agent("acme/hub")
    handles = [site.mesh.agent(f"acme/a{number:03}").handle for number in range(520)]
    channels = [hub.send(handle, "Hello").channel for handle in handles]
    client = visitor("acme")
    names = r'<a id="agent-([\w-]+)"'
    assert [f"acme/{name}" for name in every_page_of(client, "/me", names)] == [*handles, "acme/hub"]
    assert every_page_of(client, "/me?q=+@Acme/A519", names) == ["a519"]
    assert every_page_of(client, "/me/agents/hub", r'<a id="(c_\w+)"') == channels[::-1]
    assert every_page_of(client, "/me/activity?q=A007", r'<a id="(c_\w+)"') == [channels[7]]
    assert sorted(every_page_of(client, "/me/directory", r'"Write to ([^"]+)"')) == [*handles, "acme/hub"]
