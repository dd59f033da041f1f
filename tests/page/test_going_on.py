"""The page on a run that makes way, and on one that an interlock has paused."""

from playwright.sync_api import expect

from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.helpers.workflows import document, node, sequence, step
from tests.page.browser import PHONE, button, press, visit
from tests.page.hosts import FAR, TOKENS, begin, link

DRIVE = step("go", "demo.move", **FAR)
ROUND = document(sequence(node("here", "checkpoint"), DRIVE), name="Round")


def test_a_run_that_has_made_way_is_in_the_queue_until_it_comes_back(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        host.start(ROUND)
        expect(page.locator(".doing")).to_contain_text("duration: 10 min")
        host.start(document(DRIVE, name="Errand", priority=10))
        queued = page.locator(".queued")
        expect(queued).to_contain_text("It made way for “Errand”, and goes on at checkpoint 'here'")
        expect(queued.locator(".badge")).to_contain_text("Made way")
        press(button(page, "Cancel Errand"))
        expect(page.locator(".run")).to_contain_text("and came back at checkpoint 'here'")
        expect(page.locator("#recent li").first).to_contain_text("Asked to stop by")


def test_an_operator_may_resume_only_if_the_interlock_found_the_robot_at_rest(browser, flags):
    with (
        serve_process(*flags, env=TOKENS) as host,  # The shared one's body is never at rest.
        visit(browser, link(host), **PHONE) as page,
    ):
        host.http.post("/senses", json={"door_open": False})
        wait_until(lambda: host.http.post("/resume").status_code == 200)
        begin(host, "Ask first")
        expect(page.locator(".prompt")).to_be_visible()
        host.http.post("/senses", json={"door_open": True})
        expect(page.locator(".run")).to_contain_text("Interlock 'door' found it at rest.")
        expect(button(page, "Resume")).to_be_disabled()
        expect(button(page, "Continue Ask first")).to_be_disabled()
        press(button(page, "yes"))
        host.http.post("/senses", json={"door_open": False})
        press(button(page, "Resume"))
        press(button(page, "Continue Ask first"))
        expect(page.locator(".doing")).to_contain_text("duration: 10 min")

        host.http.post("/senses", json={"door_open": True})
        expect(page.locator(".run")).to_contain_text("Stop-all by")
        host.http.post("/senses", json={"door_open": False})
        expect(page.locator("#banners")).to_contain_text("A supervisor can resume now.")
        expect(button(page, "Resume")).to_have_count(0)
