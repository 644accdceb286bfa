import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

WIDTHS = {"wide": {"width": 1120, "height": 700}, "narrow": {"width": 360, "height": 700}}
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS)
        yield browser
        browser.close()


def sign_in(page, token):
    page.goto("/me/sign-in")
    page.get_by_label("Link or token").fill(token)
    page.keyboard.press("Enter")
    page.wait_for_url("**/me")


def skip_to_refresh(page):
    page.clock.fast_forward(10_000)


def stop_refreshing(page):
    """With the page's timers stopped, only a long poll can bring it news."""
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
