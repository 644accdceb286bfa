import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from playwright.sync_api import expect

from meshcore.transports.web.app import CONTENT_SECURITY_POLICY, _build

from .scene import paths, png

MARKUP = (
    "\"'></textarea></pre></a><img data-x src=x onerror=alert(1)><script data-x>alert(1)</script>{{7*7}}`"
)


def addresses(site, scene, method):
    """Every route that takes this method, filled in with the scene's own ids."""
    image = scene.owner.history(scene.own.channel)[-1].images[0]
    for rule in _build(site.mesh.node).url_map.iter_rules():
        if method in rule.methods and rule.endpoint != "asset" and not rule.rule.endswith("sign-in"):
            id = {"transfers": image, "account": scene.owner.tokens()[0].id}.get(rule.endpoint.split(".")[0])
            values = {
                "name": "writer",
                "channel": scene.own.channel,
                "handle": "acme/writer",
                "action": "approved",
            }
            values["id"] = id or scene.held.id
            yield rule.build({name: values[name] for name in rule.arguments})[1]


@contextmanager
def another_site(html):
    """On another port of the same host, where cookies and the server's Origin check do not tell it apart."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_markup_in_any_field_stays_text(site, scene, new_page):
    owner, writer, seller = scene.owner, scene.writer, scene.seller
    owner.configure("acme", description=MARKUP)
    owner.configure("acme/reviewer", description=MARKUP, accepts={"*": {"schema": {"title": MARKUP}}})
    site.mesh.agent("acme/mute", one_way=MARKUP)
    site.mesh.agent("globex/seller", description=MARKUP)
    owner.token("acme", label=MARKUP)
    content = {"text": f"{MARKUP} @acme/writer{MARKUP}", "data": {MARKUP: [MARKUP] * 2}}
    first = scene.reviewer.send("acme", **content)
    scene.reviewer.send("acme", reply_to=first.id, **content)
    thread = writer.send("acme/payer", thread_id=MARKUP, correlation_id=MARKUP, **content)
    scene.payer.read(reader=MARKUP)[0].nack(MARKUP, reject=True)
    writer.close_thread(MARKUP, channel=thread.channel, reason=MARKUP)
    writer.send("acme/payer", type="payment.request", **content)
    writer.escalate(MARKUP, channel=thread.channel, thread_id=MARKUP, data=content["data"])
    group = seller.create_channel("markup", open=True, description=MARKUP)
    owner.join(group.channel)
    seller.send(channel=group.channel, **content)

    # With the policy off, escaping alone has to hold.
    page = new_page("acme", bypass_csp=True)
    page.goto("/me/review")
    thread_path = (
        page.locator(".escalations", has_text=MARKUP).get_by_text("Thread", exact=True).get_attribute("href")
    )
    query = page.evaluate("encodeURIComponent", MARKUP)
    for path in (
        *("/me", "/me/activity", "/me/messages", "/me/review", "/me/groups", "/me/directory"),
        *("/me/who/globex/seller", "/me/account/tokens", "/me/account/settings", "/me/agents/payer"),
        *("/me/agents/reviewer/settings", "/me/agents/mute/settings", thread_path),
        *(f"/me/c/{channel}" for channel in (thread.channel, group.channel)),
        *(f"/me?q={query}", f"/me/write?to={query}", f"/me/c/{first.channel}?reply_to={first.id}"),
    ):
        assert page.goto(path).ok, path
        expect(page.locator("[data-x], [onerror]")).to_have_count(0)
        assert "onerror=alert(1)" in page.content(), path

    live = scene.reviewer.send("acme", **content)
    assert page.locator(f"#{live.id} .text").text_content() == content["text"]
    page.locator(f"#{live.id}").get_by_role("link", name="Reply").click()
    page.get_by_label("Attach images").set_input_files(
        {"name": MARKUP, "mimeType": "image/png", "buffer": b"x"}
    )
    expect(page.get_by_role("alert")).to_contain_text("onerror=alert(1)")
    expect(page.locator("[data-x], [onerror]")).to_have_count(0)
    page.goto(f"/me/sign-in?token={query}")
    expect(page.locator("[name=token]")).to_have_value(MARKUP)


def test_invisible_characters_are_shown_to_whoever_approves(scene, visitor):
    scene.buyer.send("acme/payer", "Pay \u202e001\U000e0041\0", data=["\u200b"], type="payment.request")
    text = visitor("acme").get("/me/review").text
    assert "Pay \\u202e001\\udb40\\udc41\\u0000" in text
    assert "\\u200b" in text


def test_the_policy_is_on_every_answer_and_stops_inline_script(scene, visitor, page):
    assert "default-src 'none'" in CONTENT_SECURITY_POLICY
    assert not re.search(r"unsafe|\*|data:|http", CONTENT_SECURITY_POLICY)
    client = visitor("acme")
    for path in (*paths(scene).values(), "/me/sign-in", "/me/missing", "/me/c/c_0", "/me/export"):
        headers = client.get(path).headers
        assert headers["content-security-policy"] == CONTENT_SECURITY_POLICY
        assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")
    page.goto("/me")
    with page.expect_console_message(lambda line: "Content Security Policy" in line.text):
        page.evaluate(
            """document.body.insertAdjacentHTML("beforeend", "<img src=/me/x onerror='ran = 1'>")"""
        )
    assert page.evaluate("window.ran") is None
    page.errors.clear()


def test_every_route_needs_a_session(site, scene, visitor):
    site.mesh.token("acme")
    stranger = visitor()
    for method in ("GET", "POST"):
        statuses = {stranger.request(method, path).status_code for path in addresses(site, scene, method)}
        assert statuses == {401}


def test_every_form_needs_its_own_token_and_origin(site, scene, visitor):
    client, other_session = visitor("acme"), visitor("acme")
    for path in addresses(site, scene, "POST"):
        for csrf, headers in (
            ("", {}),
            ("é", {}),
            (other_session.csrf, {}),
            (client.csrf, {"sec-fetch-site": "same-site"}),
            (client.csrf, {"origin": "http://127.0.0.1:1"}),
        ):
            answer = client.post(path, data={"csrf": csrf}, headers=headers)
            assert (answer.status_code, "another site" in answer.text) == (403, True), path
    assert scene.buyer.status(scene.held.id) == "held"


def test_another_site_can_neither_submit_sign_in_nor_frame(site, scene, page):
    html = f"""
        <iframe src="{site.url}/me/review"></iframe>
        <form method="post" action="{site.url}/me/review/{scene.held.id}/approved"><button>Approve</button></form>
        <form method="post" action="{site.url}/me/sign-in">
          <input name="token" value="{site.mesh.token("globex")}"><button>Swap</button>
        </form>
    """
    with another_site(html) as url:
        for button in ("Approve", "Swap"):
            page.goto(url)
            assert "Invoice" not in page.frames[1].content()
            page.get_by_role("button", name=button).click()
            expect(page.get_by_role("alert")).to_contain_text("came from another site")
    assert scene.buyer.status(scene.held.id) == "held"
    page.goto("/me")
    expect(page.get_by_text("4 agents in acme")).to_be_visible()
    page.errors[:] = [error for error in page.errors if "frame-ancestors" not in str(error)]


def test_a_foreign_host_or_origin_is_refused(scene, visitor):
    client = visitor("acme")
    for headers in ({"host": "rebound.example"}, {"origin": "https://other.example"}, {"origin": "null"}):
        assert client.get("/me", headers=headers).status_code == 403
        assert client.get("/me/sign-in", headers=headers).status_code == 403


def test_an_upload_is_never_served_as_a_page(scene, visitor, page):
    client = visitor("acme")
    headers = {"x-csrf": client.csrf, "content-type": "image/png"}
    for content in (
        b"<!doctype html><script>alert(1)</script>",
        b"<svg xmlns='http://www.w3.org/2000/svg'/>",
    ):
        assert client.post("/me/images", content=content, headers=headers).status_code == 400
    for start in (png(), b"GIF89a=1;"):
        uploaded = client.post("/me/images", content=start + MARKUP.encode(), headers=headers)
        response = page.goto(f"/me/images/{uploaded.json()['id']}")
        assert response.headers["content-security-policy"].startswith("sandbox; default-src 'none'")
        assert response.headers["x-content-type-options"] == "nosniff"
        assert page.evaluate("document.contentType") in ("image/png", "image/gif")
        expect(page.locator("[data-x]")).to_have_count(0)
    page.errors[:] = [error for error in page.errors if "style" not in str(error)]  # Chromium's image viewer.


def test_one_account_sees_and_changes_nothing_of_anothers(site, scene, visitor):
    site.mesh.agent("initech/bot")
    visitor("acme")
    outsider = visitor("initech")
    before = list(scene.owner.export()), scene.owner.agents(), scene.owner.tokens()
    private = [
        "acme/writer",
        "acme/payer",
        "acme/buyer",
        "Invoice",
        "fix-login",
        "latency",
        "1.4 is out",
        "PNG",
    ]
    for path in (*addresses(site, scene, "GET"), *paths(scene).values()):
        text = outsider.get(path).text.replace('value="acme/writer"', "")
        assert [word for word in private if word in text] == [], path
    fields = {"handle": "acme/writer", "of": "acme/payer", "thread_id": scene.own.thread_id, "text": "Hello"}
    for path in addresses(site, scene, "POST"):
        if not path.endswith(("/read", "/account/settings", "/sign-out")):
            assert outsider.submit(path, channel=scene.own.channel, **fields).status_code in (
                400,
                403,
                404,
            ), path
    outsider.submit(f"/me/c/{scene.own.channel}/read")
    assert (list(scene.owner.export()), scene.owner.agents(), scene.owner.tokens()) == before

    for hidden, absent in (
        (f"/me/c/{scene.review.channel}", f"/me/c/c_{'0' * 20}"),
        ("/me/who/acme/payer", "/me/who/acme/payes"),
    ):
        assert outsider.get(hidden).text == outsider.get(absent).text


def test_bad_input_is_refused_and_never_fails(site, scene, visitor):
    client = visitor("acme")
    names = (
        "q cursor skip before after id only reply_to thread_id name handle days data text to closes_at up_to"
    )
    for value in ("\0", "-1", "9" * 18, "[" * 1100, "é/../%"):
        for name in [None, "cursor", "before", "skip"]:
            fields = dict.fromkeys([name] if name else names.split(), value)
            for path in addresses(site, scene, "GET"):
                if not path.endswith("/wait"):
                    assert client.get(path, params=fields).status_code < 500, (path, fields)
        for path in addresses(site, scene, "POST"):
            if not path.endswith(("/sign-out", "/revoke", "/remove", "/leave")):
                fields = dict.fromkeys(names.split(), value) | {"csrf": client.csrf}
                assert client.post(path, data=fields).status_code < 500, (path, value)
    assert (
        client.post(
            "/me/sign-in",
            content=b"token=\xff",
            headers={"content-type": "application/x-www-form-urlencoded"},
        ).status_code
        < 500
    )
