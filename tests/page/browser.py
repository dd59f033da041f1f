"""Debian's Chromium, driven by Playwright."""

import json
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.helpers.support import require_program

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
        # What earlier tests did on a shared host is no news.
        news = json.dumps({"since": time.time()})
        context.add_init_script(f"localStorage['roboarc-news'] ??= '{news}'")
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


def press(target):
    """Click as a person does: again, if the page ignored it because the button had just moved."""
    watch = """button => {
        window.isTaken = false;
        const note = event => (isTaken = button.contains(event.target) && !event.defaultPrevented);
        addEventListener("click", note, {capture: true, once: true});
    }"""
    for _ in range(10):
        target.evaluate(watch)
        target.click()
        if target.page.evaluate("isTaken"):
            return
    raise AssertionError(f"the page keeps ignoring {target}")


class Glass:
    """Fingers on the screen. Each touch says when it was made, however late the test sends it."""

    def __init__(self, page):
        self._send = page.context.new_cdp_session(page).send

    def touch(self, phase, *points, at=None):
        fingers = [{"id": n, "x": x, "y": y} for n, (x, y) in enumerate(points) if x is not None]
        event = {"type": phase, "touchPoints": fingers, "timestamp": at or time.time()}
        self._send("Input.dispatchTouchEvent", event)

    def tap(self, point, at=None):
        at = at or time.time()
        self.touch("touchStart", point, at=at)
        self.touch("touchEnd", at=at + 0.05)
        return at


def middle(target):
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def posts(page):
    """A list that grows by the path and query of each POST that the page sends."""
    sent = []
    page.on("request", lambda it: it.method == "POST" and sent.append(it.url.split("/api/v1")[1]))
    return sent


def record(page, selector):
    """Returns a function that gives each text that the element has had since this call."""
    said = page.locator(selector).evaluate_handle(
        """it => {
            const said = [it.textContent];
            const all = {subtree: true, childList: true, characterData: true};
            new MutationObserver(() => said.push(it.textContent)).observe(it, all);
            return said;
        }"""
    )
    return lambda: " ".join(said.json_value())


def table(page, name):
    """Return the text of each cell of a table of results, by row."""
    (rows := page.get_by_role("group", name=name).locator("tr")).first.wait_for()
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(it => it.textContent))")


def open_form(page, name):
    page.locator("#library summary").filter(has_text=name).click()
    return page.locator("#library details[open]")


def start(page, name):
    form = open_form(page, name)
    press(button(form, "Start"))
    expect(form).to_have_count(0)
