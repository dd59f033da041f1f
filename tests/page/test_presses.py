"""Which touches count: each on Stop, and none on a button that has just come under the finger."""

import time
from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError, expect

from tests.helpers.support import wait_until
from tests.page.browser import PHONE, Glass, button, middle, open_form, posts, press, visit
from tests.page.hosts import begin, is_stopped, link, state

THUMB = (8, 600)
LIFTED = (None, None)
SECOND_TAP_S = 0.5


def two_fingers(glass, x, y):
    glass.touch("touchStart", (x - 20, y), (x + 20, y))
    glass.touch("touchEnd")


def slide(glass, x, y):
    glass.touch("touchStart", (x, y))
    glass.touch("touchMove", (x, y + 20))
    glass.touch("touchEnd")


def beside_a_thumb(glass, x, y):
    at = time.time()
    glass.touch("touchStart", THUMB, at=at)
    glass.touch("touchStart", THUMB, (x, y), at=at + 0.01)
    glass.touch("touchEnd", LIFTED, (x, y), at=at + 0.06)


def hold(glass, x, y):
    glass.touch("touchStart", (x, y))


def settled(target):
    expect(target).to_be_enabled()
    return middle(target)


def expect_it_ignored(page, sent, count):
    expect(page.locator("#note")).to_contain_text("Nothing was done", timeout=10_000)
    assert len(sent) == count


@pytest.mark.parametrize("gesture", [two_fingers, slide, beside_a_thumb, hold])
def test_stop_acts_on_the_press(browser, host, gesture):
    with visit(browser, link(host), **PHONE) as page:
        expect(page.locator("#library")).to_be_visible()
        gesture(Glass(page), *middle(button(page, "Stop")))
        wait_until(lambda: is_stopped(host), patience_s=20)


def test_each_way_to_press_stop_sends_one_stop(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        sent, stop = posts(page), button(page, "Stop")
        expect(page.locator("#library")).to_be_visible()
        stop.dispatch_event("click")  # As a screen reader does.
        stop.press("Enter")
        stop.press(" ")
        page.keyboard.press("x")
        Glass(page).tap(middle(stop))
        expect(page.locator("#banners")).to_contain_text("Stopped: confirmed")
        assert sent == ["/stop"] * 5


@pytest.mark.parametrize(("name", "end"), [("Pause", "Paused"), ("Cancel", "Cancelled")])
def test_a_resting_thumb_does_not_keep_a_run_going(browser, host, name, end):
    begin(host, "Drive")
    with visit(browser, link(host), **PHONE) as page:
        expect(page.locator(".at-work progress")).to_be_visible()
        beside_a_thumb(Glass(page), *settled(button(page, f"{name} Drive")))
        expect(page.locator(".run .badge")).to_contain_text(end, timeout=20_000)


@pytest.mark.parametrize("is_answered_here", [True, False])
def test_a_tap_meant_for_a_prompt_that_has_closed_cancels_nothing(browser, host, is_answered_here):
    run_id = begin(host, "Ask first")
    with visit(browser, link(host), **PHONE) as page:
        glass, sent, cancel = Glass(page), posts(page), button(page, "Cancel Ask first")
        settled(cancel)
        answer, at = settled(button(page, "no")), time.time()
        if is_answered_here:
            glass.tap(answer, at)
        else:
            (prompt,) = host.http.get("/prompts").json()
            host.http.post(f"/prompts/{prompt['id']}/answer", json={"answer": "yes"})
        expect(page.locator(".prompt")).to_have_count(0)
        # Another tablet's answer leaves its news where the prompt was.
        glass.tap(middle(cancel if is_answered_here else button(page, "Seen")), at + SECOND_TAP_S)
        expect_it_ignored(page, sent, int(is_answered_here))
        assert state(host, run_id) == "running"
        press(cancel)
        wait_until(lambda: state(host, run_id) == "canceled")


def test_a_second_tap_on_start_does_not_reach_the_new_run(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        glass, sent = Glass(page), posts(page)
        start = button(open_form(page, "Drive"), "Start")
        while not sent:  # The earlier runs may be drawn late, and move the button from the finger.
            start.scroll_into_view_if_needed()
            with suppress(TimeoutError), page.expect_request("**/runs?*", timeout=5000):
                at = glass.tap(settled(start))
        expect(page.locator(".at-work progress")).to_be_visible()
        glass.tap(settled(button(page, "Cancel Drive")), at + SECOND_TAP_S)
        expect_it_ignored(page, sent, 1)


def test_a_second_tap_on_a_queued_cancel_spares_the_next_mission(browser, host):
    *_, last = [begin(host, "Drive") for _ in range(3)]
    with visit(browser, link(host), **PHONE) as page:
        glass, sent = Glass(page), posts(page)
        cancels = button(page.locator("#queue"), "Cancel Drive")
        expect(cancels).to_have_count(2)
        expect(page.locator(".at-work progress")).to_be_visible()
        at = glass.tap(point := settled(cancels.first))
        expect(cancels).to_have_count(1)
        glass.tap(point, at + SECOND_TAP_S)
        expect_it_ignored(page, sent, 1)
        assert state(host, last) == "queued"


def test_a_button_that_the_person_has_scrolled_to_takes_a_tap_at_once(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        settled(sign_out := button(page, "Sign out"))
        expect(sign_out).not_to_be_in_viewport()
        at = time.time()
        sign_out.scroll_into_view_if_needed()
        Glass(page).tap(middle(sign_out), at + SECOND_TAP_S)
        expect(page.locator("#sign-in")).to_be_visible()
