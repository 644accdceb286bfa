import re
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from meshcore.blocking import open_mesh

from ..support import missing
from .rig import WIDTHS, chromium, chromium_path
from .scene import NO_RATES, furnish

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    """Not for the session: while Playwright runs, this thread has an asyncio loop that other tests would meet."""
    if chromium_path() is None:
        missing("Chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def site():
    with open_mesh(":memory:", limits=NO_RATES) as mesh, mesh.serve_http("127.0.0.1:0") as url:
        yield SimpleNamespace(mesh=mesh, url=url)


@pytest.fixture
def scene(site):
    return furnish(site.mesh)


@pytest.fixture
def visitor(site):
    """Gives an HTTP client, signed in to the account if one is named. `csrf` is what its forms carry."""
    clients = []

    def visit(account=None):
        client = httpx2.Client(base_url=site.url, timeout=30, verify=False)
        clients.append(client)
        if account:
            assert client.post("/me/sign-in", data={"token": site.mesh.token(account)}).status_code == 303
            client.csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/me").text)[1]
            client.submit = lambda path, **fields: client.post(path, data={"csrf": client.csrf, **fields})
        return client

    yield visit
    for client in clients:
        client.close()


@pytest.fixture
def new_page(browser, site, visitor):
    """Gives a tab in a browser profile of its own. A script error or a policy violation fails the test."""
    contexts, errors = [], []

    def open_page(account=None, **options):
        context = browser.new_context(**{"base_url": site.url, "viewport": WIDTHS["wide"], **options})
        contexts.append(context)
        if account:
            [cookie] = visitor(account).cookies.jar
            context.add_cookies([{"name": cookie.name, "value": cookie.value, "url": f"{site.url}/me"}])
        if options.get("java_script_enabled", True):
            context.clock.install()
        page = context.new_page()
        page.errors = errors
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.on(
            "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else errors.append(dialog)
        )
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def page(scene, new_page):
    return new_page("acme")
