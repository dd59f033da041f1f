"""What the page judges for itself: whether it is signed in, live, and heard by the host."""

import time

import pytest
from playwright.sync_api import expect

from tests.helpers.support import frozen, wait_until
from tests.page.browser import PHONE, button, press, record, visit
from tests.page.hosts import FULL, OPERATOR, begin, is_stopped, link, state

API = "**/api/v1/**"
# A clock that a test can set, as a time server or a person does. Timers do not follow it.
SETTABLE_CLOCK = "const now = Date.now; window.stepMs = 0; Date.now = () => now() + stepMs;"


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def busy(route):
    route.fulfill(status=429, headers={"Retry-After": "1"}, json={"detail": "too many requests"})


def test_a_stop_that_was_pressed_while_signed_out_is_sent_after_the_sign_in(browser, host):
    with visit(browser, host.url, **PHONE) as page:
        banners = page.locator("#banners")
        sign_in(page, "wröng")
        expect(page.locator("#sign-in")).to_contain_text("does not accept this token")
        button(page, "Stop").tap()
        expect(banners).to_contain_text("Stop NOT delivered")
        expect(page.locator("#robot")).to_be_hidden()
        assert not is_stopped(host)
        sign_in(page, f" {OPERATOR} ")
        expect(banners).to_contain_text("Stopped: confirmed", timeout=20_000)
        expect(banners).not_to_contain_text("NOT delivered")
        page.reload()
        expect(page.locator("#library")).to_be_visible()
    assert "secret" not in host.stderr()


def test_a_stop_that_was_given_up_is_not_sent_again(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        expect(page.locator("#library")).to_be_visible()
        held = []
        page.route("**/stop", lambda route: held.append(route))
        with page.expect_event("requestfailed"):
            button(page, "Stop").tap()
            press(button(page, "Give up"))
            expect(button(page, "Give up")).to_have_count(0)
            said, tries = record(page, "#banners"), len(held)
        for _ in range(2):  # Each is a second, and so longer than the wait before a new try.
            page.wait_for_event("response", lambda reply: reply.url.endswith("/senses"))
        assert ("Still trying" in said(), len(held)) == (False, tries)


@pytest.mark.parametrize(("name", "end"), [("Cancel", "canceled"), ("Pause", "paused")])
def test_a_refused_cancel_or_pause_is_sent_until_it_is_taken(browser, host, name, end):
    run_id = begin(host, "Drive")
    with visit(browser, link(host), **PHONE) as page:
        path, banners = f"**/{name.lower()}", page.locator("#banners")
        page.route(path, lambda route: route.fulfill(status=503, json={"detail": "not now"}))
        press(button(page, f"{name} Drive"))
        expect(banners).to_contain_text(f"{name} NOT delivered", timeout=20_000)
        page.unroute(path)
        expect(banners).not_to_contain_text("NOT delivered", timeout=20_000)
        wait_until(lambda: state(host, run_id) == end)


def test_a_frozen_host_is_stale_and_gets_the_stop_once_it_wakes(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        banners = page.locator("#banners")
        expect(page.locator("#library")).to_be_visible()
        with frozen(host.process):
            button(page, "Stop").tap()
            expect(banners).to_contain_text("STALE")
            expect(banners).to_contain_text("Stop NOT delivered")
        expect(banners).to_contain_text("Stopped: confirmed")
        expect(banners).not_to_contain_text("NOT delivered")


def test_after_a_sign_out_a_wrong_token_shows_nothing(browser, host):
    begin(host, "Survey")
    with visit(browser, link(host), **PHONE) as page:
        expect(page.locator(".prompt")).to_be_visible()
        press(button(page, "Sign out"))
        expect(page.locator("#sign-in")).to_be_visible()
        said = record(page, "html")
        sign_in(page, "wrong")
        expect(page.locator("#sign-in")).to_contain_text("does not accept this token")
        assert [word for word in ("Room a?", "Survey", "door", "Mock") if word in said()] == []
        sign_in(page, OPERATOR)
        expect(page.locator(".prompt")).to_contain_text("Room a?")
        expect(page.locator("#library")).to_contain_text("Survey")


def test_a_right_token_shows_no_error_and_an_old_link_signs_nobody_out(browser, host):
    with visit(browser, host.url, **PHONE) as page:
        expect(page.locator("#sign-in")).to_be_visible()
        said = record(page, "#sign-in-problem")
        sign_in(page, OPERATOR)
        expect(page.locator(".health")).to_contain_text("live · operator")
        page.goto(link(host, "last year's"))
        expect(page.locator("#note")).to_contain_text("You stay signed in")
        expect(page.locator("#library")).to_be_visible()
        page.goto(link(host, FULL))
        expect(page.locator(".health")).to_contain_text("live · supervisor")
        assert said().strip() == ""


def test_a_sign_out_clears_every_tab_and_needs_no_host(browser, host):
    with visit(browser, link(host, FULL), **PHONE) as page:
        other = page.context.new_page()
        other.goto(host.url)
        for tab in (page, other):
            expect(tab.locator("#library")).to_contain_text("Survey")
        with frozen(host.process):
            expect(page.locator("#banners")).to_contain_text("STALE")
            press(button(page, "Sign out"))
            for tab in (page, other):
                expect(tab.locator("#sign-in")).to_be_visible(timeout=20_000)
                assert "Survey" not in tab.content()
        with other.expect_response("**/stop") as reply:
            button(other, "Stop").tap()
        assert reply.value.status == 401


@pytest.mark.parametrize(
    ("fail", "why"),
    [(lambda route: route.abort(), "does not answer"), (busy, "is busy")],
    ids=["lost", "429"],
)
def test_failing_requests_make_it_stale_though_the_log_still_comes(browser, host, fail, why):
    host.http.post("/stop")
    with visit(browser, link(host), **PHONE) as page:
        banners, health = page.locator("#banners"), page.locator(".health")
        expect(banners).to_contain_text("Stopped: confirmed")
        page.route(API, lambda route: fail(route))
        host.http.post("/senses", json={"battery": 12.5})
        expect(banners).to_contain_text(f"What you see is old: the host {why}", timeout=20_000)
        expect(health).to_contain_text("STALE")
        assert "Stopped:" not in banners.inner_text()
        page.unroute(API)
        expect(page.locator("[data-key=battery]")).to_contain_text("12.5")
        expect(banners).to_contain_text("Stopped: confirmed")
        expect(health).to_contain_text("live")


@pytest.mark.parametrize("path", ["access", "workflows"])
def test_a_busy_host_is_asked_again_no_sooner_than_it_says(browser, host, path):
    asked_at = []

    def refuse_once(route):
        asked_at.append(time.monotonic())
        return busy(route) if len(asked_at) == 1 else route.continue_()

    with visit(browser, host.url, **PHONE) as page:
        expect(page.locator("#sign-in")).to_be_visible()
        page.route(f"**/{path}", refuse_once)
        sign_in(page, OPERATOR)
        expect(page.locator("#library")).to_contain_text("Survey")
    assert asked_at[1] - asked_at[0] >= 1


def test_it_is_live_again_after_the_tablets_clock_steps_forward(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        page.evaluate(f"() => {{ {SETTABLE_CLOCK} }}")
        expect(page.locator("#library")).to_be_visible()
        said = record(page, ".health")
        page.evaluate("stepMs = 5000")
        page.wait_for_event("websocket", timeout=20_000)
        expect(page.locator(".health")).to_contain_text("live")
        assert "STALE" in said()  # It cannot tell a step from a sleep.


def test_a_clock_that_steps_back_hides_no_silence(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        page.evaluate(f"() => {{ {SETTABLE_CLOCK} }}")
        expect(page.locator("#library")).to_be_visible()
        expect(page.locator(".health")).to_contain_text("live")
        said = record(page, "#banners")
        with frozen(host.process):
            page.evaluate("stepMs = -3_600_000")
            expect(page.locator("#banners")).to_contain_text("STALE")
        assert "the host is silent" in said()  # Before the socket was given up.


def test_a_page_whose_script_did_not_load_says_that_stop_does_not_work(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        expect(page.locator("#library")).to_be_visible()
        expect(page.locator("#banners")).not_to_contain_text("Not loaded")
        page.route("**/model.js", busy)
        page.reload()
        expect(page.locator("#banners")).to_contain_text("Stop does not work", timeout=10_000)
