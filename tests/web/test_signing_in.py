import subprocess
import sys

import pytest
from playwright.sync_api import expect

from meshcore.blocking import open_mesh
from meshcore.model.management import IssueToken
from meshcore.transports.web.sessions import COOKIE, SESSION_SECONDS

from .rig import sign_in, skip_to_refresh


def issue(mesh, handle, purpose):
    return mesh._bridge.call(mesh.link.call, IssueToken(handle, 600, purpose=purpose)).token


def test_a_link_signs_in_once_and_survives_being_fetched(site, scene, visitor, new_page, monkeypatch):
    monkeypatch.setenv("MESHCORE_URL", site.url)
    monkeypatch.setenv("MESHCORE_TOKEN", site.mesh.token(None))
    link = subprocess.check_output([sys.executable, "-m", "meshcore", "open", "acme"], text=True).strip()
    prefetcher = visitor()
    assert prefetcher.get(link).status_code == 200
    assert not prefetcher.cookies

    page, referers = new_page(), []
    page.on("request", lambda request: referers.append(request.headers.get("referer", "")))
    page.goto(link)
    expect(page).to_have_url(f"{site.url}/me/sign-in")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Agents")).to_be_visible()
    assert set(referers) == {"", f"{site.url}/"}
    assert page.evaluate("document.cookie") == ""

    other = new_page()
    other.goto(link)
    other.get_by_role("button", name="Sign in").click()
    expect(other.get_by_role("alert")).to_contain_text("used, expired or revoked")


def test_an_owners_token_signs_in_and_signing_out_ends_the_session(site, scene, new_page, visitor):
    page, token = new_page(), site.mesh.token("acme")
    sign_in(page, f" {token} ")
    [cookie] = page.context.cookies()
    assert cookie["value"] != token
    page.get_by_role("link", name="Account").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert visitor().get("/me", headers={"cookie": f"{COOKIE}={cookie['value']}"}).status_code == 401


def test_an_open_page_says_when_its_session_is_revoked(scene, page):
    page.goto(f"/me/c/{scene.review.channel}")
    [session] = [token for token in scene.owner.tokens() if token.purpose == "page"]
    assert (session.expires_at - session.created_at).total_seconds() == pytest.approx(SESSION_SECONDS)
    scene.owner.revoke(session.id)
    scene.writer.send("sage", "After the revocation")
    skip_to_refresh(page)
    expect(page.get_by_text("You are signed out")).to_be_visible()
    expect(page.get_by_text("After the revocation")).to_have_count(0)


def test_only_an_owner_signs_in(site, scene, visitor):
    client = visitor()
    for token, status in (
        (site.mesh.token("acme/writer"), 403),
        (issue(site.mesh, "acme/writer", "sign_in"), 403),
        (site.mesh.token(None), 403),
        (issue(site.mesh, "acme", "page"), 401),
        ("", 401),
        ("é\0" * 1000, 401),
    ):
        answer = client.post("/me/sign-in", data={"token": token})
        assert (answer.status_code, len(client.cookies)) == (status, 0)
        assert not token or token not in answer.text
    for token in (site.mesh.token("acme"), issue(site.mesh, "acme/writer", "page")):
        assert client.get("/me", headers={"cookie": f"{COOKIE}={token}"}).status_code in (401, 403)


def test_a_session_is_no_bearer_token(scene, visitor):
    client = visitor("acme")
    bearer = {"authorization": f"Bearer {client.cookies[COOKIE]}"}
    assert client.get("/v1/channels", headers=bearer).status_code == 401


@pytest.mark.parametrize(
    ("back", "leads_to"),
    [("/me/review?only=held", "/me/review?only=held")]
    + [
        (away, "/me")
        for away in ("//example.com", "https://example.com/me", "/me/..//example.com", "/me\r\nx")
    ],
)
def test_signing_in_leads_back_only_to_this_page(site, visitor, back, leads_to):
    site.mesh.account("acme")
    answer = visitor().post("/me/sign-in", data={"token": site.mesh.token("acme"), "back": back})
    assert answer.headers["location"] == leads_to


def test_the_cookie_is_secure_behind_a_tls_proxy(site, visitor):
    site.mesh.account("acme")
    headers = {"origin": "https://localhost", "sec-fetch-site": "same-origin"}
    answer = visitor().post("/me/sign-in", data={"token": site.mesh.token("acme")}, headers=headers)
    assert {"Secure", "HttpOnly", "SameSite=Lax", "Path=/me"} <= set(answer.headers["set-cookie"].split("; "))


def test_a_session_and_live_updates_hold_across_nodes(postgres_url, visitor):
    with (
        open_mesh(postgres_url) as one,
        open_mesh(postgres_url) as other,
        one.serve_http("127.0.0.1:0") as first,
        other.serve_http("127.0.0.1:0") as second,
    ):
        writer, client = one.agent("acme/writer"), visitor()
        channel = writer.send("acme", "One").channel
        client.post(f"{first}/me/sign-in", data={"token": one.token("acme")})
        writer.send("acme", "From the other node")
        assert client.get(f"{second}/me/c/{channel}/wait?after=1").json() == {"news": True}
        assert "From the other node" in client.get(f"{second}/me/messages").text
