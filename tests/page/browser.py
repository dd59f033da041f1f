"""Debian's Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import require_program

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1180, "height": 820}}
PATIENCE_MS = 60_000
# It may reach loopback, and nothing else.
FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    path = require_program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def visit(browser, url, **device):
    """Fails if a script fails, the policy is broken, or the page asks another host for anything."""
    faults, urls = [], []
    with browser.new_context(**DESKTOP | device) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(url)
        try:
            yield page
        finally:
            assert not faults
    origin = "/".join(url.split("/")[:3])
    assert all(each.startswith(origin) and "token" not in each.partition("#")[0] for each in urls)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def open_form(page, name):
    page.locator("#library summary").filter(has_text=name).click()
    return page.locator("#library details[open]")


def start(page, name):
    form = open_form(page, name)
    button(form, "Start").click()
    expect(form).to_have_count(0)
