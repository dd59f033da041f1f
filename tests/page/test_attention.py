"""A prompt is seen and heard, and all of the page can be read: small, in big text, and by axe."""

import re

import pytest
from playwright.sync_api import expect

from tests.helpers.support import ROOT, require_file
from tests.helpers.workflows import ask, document
from tests.page.browser import DESKTOP, PHONE, button, open_form, press, visit
from tests.page.hosts import FULL, begin, link

AXE = ROOT / "build/axe/node_modules/axe-core/axe.min.js"
# These go on to the browser's own.
SPIES = """
    window.notes = window.wakeLocks = 0;
    const { start } = OscillatorNode.prototype, { request } = WakeLock.prototype;
    OscillatorNode.prototype.start = function (...all) {
        notes += this.context.state === "running";
        return start.apply(this, all);
    };
    WakeLock.prototype.request = function (...all) {
        wakeLocks += 1;
        return request.apply(this, all);
    };
"""
BROKEN_WORDS = """() => {
    const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        const text = texts.currentNode, range = new Range();
        for (const word of text.data.matchAll(/(?<!\\S)[A-Za-z]{2,12}(?=[.,?:]?(\\s|$))/g)) {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            const lines = new Set([...range.getClientRects()].map((it) => it.top));
            if (lines.size > 1) broken.push(word[0]);
        }
    }
    const boxes = [...document.querySelectorAll("button, .button, main, #banners")];
    const cut = boxes.filter((it) => it.scrollWidth > it.clientWidth + 1);
    return [...broken, ...cut.map((it) => it.id || it.textContent)];
}"""


def test_a_prompt_that_opens_over_a_dropdown_is_heard_and_shown_with_its_time(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        page.add_init_script(SPIES)
        page.reload()
        (speed := open_form(page, "Form").get_by_label("speed")).focus()
        button(page, "Sign out").scroll_into_view_if_needed()
        assert page.evaluate("[notes, wakeLocks > 0]") == [0, True]
        host.start(document(ask("q", "Taken?", timeout_ms=240_000)))
        call = page.locator("#call")
        expect(call).to_contain_text("Taken?3 min 5")
        expect(call).to_be_in_viewport(ratio=1)
        expect(speed).to_be_focused()
        assert page.evaluate("notes") > 0
        press(button(call, "Show"))
        expect(button(page, "yes")).to_be_in_viewport(ratio=1)
        expect(call).to_be_empty()


@pytest.mark.parametrize(
    ("device", "text_px"),
    [(PHONE, 32), (PHONE | {"color_scheme": "dark"}, 16), (DESKTOP, 16)],
    ids=["big text", "dark", "desktop"],
)
def test_each_view_has_whole_words_and_no_serious_violation(browser, host, device, text_px):
    axe = require_file(AXE, "make axe").read_text()

    def check(ready):
        expect(ready).to_be_visible()
        assert page.evaluate(BROKEN_WORDS) == []
        found = page.evaluate(f"{axe}; axe.run({{resultTypes: ['violations']}})")["violations"]
        grave = [it for it in found if it["impact"] in ("serious", "critical")]
        assert [(it["id"], it["nodes"][0]["html"]) for it in grave] == []

    with visit(browser, host.url, **device) as page:
        sizes = {"fontSizes": {"standard": text_px}}
        page.context.new_cdp_session(page).send("Page.setFontSizes", sizes)
        check(page.locator("#sign-in"))
        page.goto(link(host, FULL))
        survey = begin(host, "Survey")
        host.start(document(ask("q", "Did it arrive?", ["Delivered", "Nobody there", "Refused"])))
        begin(host, "Drive"), begin(host, "Drive")
        press(button(page.locator(".prompt").first, "no"))
        press(button(form := open_form(page, "Form"), "Start"))
        check(form.get_by_text("Fill this in."))
        host.http.post("/stop")
        # axe misjudges the colours of a badge that is replaced while it reads the page.
        expect(page.locator("#banners")).to_contain_text("Stopped: confirmed", timeout=20_000)
        unsettled = page.locator(".badge", has_not_text=re.compile("Cancelled|Paused|Holds"))
        expect(unsettled).to_have_count(0, timeout=20_000)
        check(page.locator(".news"))
        page.goto(f"{host.url}/#/runs/{survey}")
        page.locator("summary", has_text="Do what remains").click()
        check(page.locator("#record table").first)
        page.get_by_role("link", name="History").click()
        check(page.locator("#history li").first)
