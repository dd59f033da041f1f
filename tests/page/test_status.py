"""The page repeats the host's verdict and alarms, and says what a restarted host has lost."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.helpers import hearsay_robot
from tests.helpers.certificates import certificate
from tests.helpers.served import serve_process
from tests.helpers.support import frozen, wait_until
from tests.page.browser import PHONE, button, posts, press, record, start, visit
from tests.page.hosts import FULL, TOKENS, begin, is_stopped, link, state


def status(host):
    return host.http.get("/status").json()


def expect_the_hosts_words(page, host, verdict):
    wait_until(lambda: status(host)["verdict"] == verdict)
    now = status(host)
    for words in (now["headline"], now["detail"], *now["causes"]):
        expect(page.locator(".banner[data-key=stop]")).to_contain_text(words)
    for alarm in now["alarms"]:
        expect(page.locator("#banners")).to_contain_text(f"{alarm['headline']} {alarm['text']}")
    expect(page.locator(".banner")).to_have_count(1 + len(now["alarms"]))


def jam(host):
    run_id = begin(host, "Jam")
    wait_until(lambda: "node.started" in host.http.get(f"/runs/{run_id}/events").text)


def test_a_stop_that_was_not_seen_is_an_alarm_until_a_supervisor_releases_it(browser, flags):
    with (
        serve_process(*flags, env=TOKENS) as host,  # Its own, since a host remembers a release.
        visit(browser, link(host, FULL), **PHONE) as page,
        visit(browser, link(host), **PHONE) as operators,
    ):
        said = record(page, "#banners")
        start(page, "Jam")
        expect(page.locator(".at-work")).to_be_visible()
        button(page, "Stop").tap()
        for each in (page, operators):
            expect_the_hosts_words(each, host, "unconfirmed")
        expect(page.locator(".run .badge")).to_contain_text("Stop NOT confirmed")
        expect(operators.locator("#banners button")).to_have_count(0)
        assert "Stopped:" not in said()
        press(button(page.locator(".banner.alarm"), "Release arm"))
        expect_the_hosts_words(page, host, "released")
        assert "Stopped: confirmed" not in said()
        assert "may still be moving" not in page.locator("body").inner_text()
        press(button(page, "Resume"))
        expect(page.locator("#banners")).to_be_empty()


def test_a_stop_that_nothing_measures_is_only_reported(browser, flags):
    with (
        serve_process(*flags, command=(*hearsay_robot.COMMAND, "serve")) as host,
        visit(browser, host.url, **PHONE) as page,
    ):
        start(page, "Drive")
        expect(page.locator(".at-work progress")).to_be_visible()
        button(page, "Stop").tap()
        expect_the_hosts_words(page, host, "reported")
        expect(page.locator(".sentence")).to_contain_text(hearsay_robot.CAVEAT)
        assert "confirmed" not in page.locator("body").inner_text().lower()


def test_once_the_door_has_closed_it_says_that_resume_would_work(browser, host):
    with visit(browser, link(host, FULL), **PHONE) as page:
        banners = page.locator("#banners")
        expect(page.locator("[data-key=Interlocks]")).to_contain_text("Holds")
        host.http.post("/senses", json={"door_open": True})
        expect(banners).to_contain_text("door_open is true")
        expect(page.locator("[data-key=Interlocks]")).to_contain_text("Does not hold")
        host.http.post("/senses", json={"door_open": False})
        expect(banners).to_contain_text("Resume would work now.", timeout=20_000)
        expect_the_hosts_words(page, host, "confirmed")
        assert "door_open is true" not in banners.inner_text()
        host.http.post("/senses", json={"door_open": True})
        expect(banners).to_contain_text(wait_until(lambda: status(host)["resume_refusal"]))
        expect(button(page, "Resume")).to_have_attribute("disabled", "")


def test_no_verdict_is_shown_while_the_host_is_silent(browser, host):
    host.http.post("/stop")
    with visit(browser, link(host, FULL), **PHONE) as page:
        expect_the_hosts_words(page, host, "confirmed")
        with frozen(host.process):
            expect(page.locator("#banners")).to_contain_text("Stop not known", timeout=20_000)
            assert "confirmed" not in page.locator("body").inner_text()
            expect(button(page, "Resume")).to_have_count(0)
        expect_the_hosts_words(page, host, "confirmed")


def test_a_standstill_is_shown_until_it_is_resumed(browser, host):
    run_id = begin(host, "Drive")
    with visit(browser, link(host, FULL), **PHONE) as page:
        expect(page.locator(".at-work progress")).to_be_visible()
        host.http.post(f"/runs/{run_id}/pause")
        wait_until(lambda: state(host, run_id) == "paused")
        expect(page.locator(".run .badge")).to_contain_text("Paused")
        expect(page.locator("#banners")).to_contain_text(status(host)["standstill"])
        expect(button(page, "Resume")).to_have_count(0)
        host.http.post(f"/runs/{run_id}/cancel")
        wait_until(lambda: state(host, run_id) == "canceled")
        expect(page.locator("#banners")).to_contain_text(status(host)["standstill"])
        press(button(page, "Resume"))
        expect(page.locator("#banners")).to_be_empty()
        assert status(host)["standstill"] is None


@pytest.mark.parametrize("name", ["Resume", "Continue"])
def test_a_press_that_is_overtaken_by_another_stop_lifts_nothing(browser, host, name):
    run_id = begin(host, "Drive")
    halt = "/stop" if name == "Resume" else f"/runs/{run_id}/pause"

    def overtake(route):
        host.http.post(halt)
        route.continue_()

    with visit(browser, link(host, FULL), **PHONE) as page:
        expect(page.locator(".at-work progress")).to_be_visible()
        host.http.post(halt)
        wait_until(lambda: state(host, run_id) in ("paused", "canceled"))
        page.route(f"**/{name.lower()}*", overtake, times=1)
        press(lift := page.locator(f"[data-action={name.lower()}]"))
        expect(page.locator("#note")).to_contain_text(f"{name} refused", timeout=20_000)
        assert is_stopped(host) or state(host, run_id) == "paused"
        press(lift)
        wait_until(lambda: not is_stopped(host) and state(host, run_id) != "paused")


def test_a_pause_that_comes_while_continue_is_held_down_is_not_lifted(browser, host):
    run_id = begin(host, "Drive")
    host.http.post(f"/runs/{run_id}/pause")
    wait_until(lambda: state(host, run_id) == "paused")
    with visit(browser, link(host), **PHONE) as page:
        sent, go_on = posts(page), button(page, "Continue Drive")
        expect(go_on).to_be_enabled()
        seen = go_on.get_attribute("data-seen")
        go_on.hover()
        page.mouse.down()
        host.http.post(f"/runs/{run_id}/pause")  # Nothing on the screen moves for it.
        expect(go_on).not_to_have_attribute("data-seen", seen)
        expect(go_on).to_be_enabled()
        page.mouse.up()
        expect(page.locator("#note")).to_contain_text("Nothing was done", timeout=20_000)
        assert (sent, state(host, run_id)) == ([], "paused")


@pytest.mark.parametrize("has_store", [False, True])
def test_a_killed_hosts_successor_gets_the_stop_and_its_run_is_not_forgotten(
    browser, flags, tmp_path, has_store
):
    cert, key = certificate(tmp_path)
    flags = [*flags, "--tls-cert", cert, "--tls-key", key]
    flags += ["--store", tmp_path / "store.db"] if has_store else []
    with (
        serve_process(*flags) as first,
        visit(browser, first.url, ignore_https_errors=True, **PHONE) as page,
    ):
        banners = page.locator("#banners")
        start(page, "Drive")
        expect(page.locator(".at-work progress")).to_be_visible()
        first.process.kill()
        expect(banners).to_contain_text("STALE")
        button(page, "Stop").tap()
        expect(banners).to_contain_text("Stop NOT delivered")
        with serve_process(*flags, "--port", httpx.URL(first.url).port) as second:
            expect(banners).not_to_contain_text("NOT delivered")
            assert "page at 127.0.0.1" in second.http.get("/latch").text
            if has_store:
                expect(banners).to_contain_text("Stop NOT confirmed")
                for alarm in status(second)["alarms"]:
                    expect(page.locator(".recovery")).to_contain_text(alarm["text"])
            else:
                expect(banners).to_contain_text("Its end was not seen")
                press(button(page, "Acknowledge"))
                expect(banners).not_to_contain_text("LOST")
            expect(page.locator(".tree .running, .at-work")).to_have_count(0)


@pytest.mark.parametrize("has_store", [False, True])
def test_it_says_what_a_restarted_host_has_lost(browser, flags, tmp_path, has_store):
    flags = [*flags, "--store", tmp_path / "store.db"] if has_store else flags
    with serve_process(*flags) as first, visit(browser, first.url, **PHONE) as page:
        banners = page.locator("#banners")
        jam(first)
        first.http.post("/stop")
        expect_the_hosts_words(page, first, "unconfirmed")
        expect(page.locator("#recent")).to_contain_text("Jam")
        first.process.kill()
        page.route("**/access", lambda route: route.abort())
        with serve_process(*flags, "--port", httpx.URL(first.url).port) as second:
            # With the store, a person ends both before the page is back, and nothing is lost.
            for alarm in status(second)["alarms"]:
                second.http.post(f"/resources/{alarm['release']}/release")
            second.http.post("/resume").raise_for_status()
            expect(banners).to_contain_text("STALE")
            page.unroute("**/access")
            expect(page.locator(".health")).to_contain_text("live")
            lost = [] if has_store else ["Alarm LOST", "Stop LOST"]
            assert banners.locator("strong").all_inner_texts() == lost


def test_what_happened_while_the_link_was_down_counts_when_a_run_is_lost(browser, flags):
    def answer_after_an_event(route):
        reply = route.fetch()
        page.wait_for_timeout(300)  # Progress goes on meanwhile, as over any slow link.
        route.fulfill(response=reply)

    with serve_process(*flags) as first, visit(browser, first.url, **PHONE) as page:
        links, is_up = [], True
        page.route_web_socket(
            "**/events*", lambda ws: links.append(ws.connect_to_server()) if is_up else ws.close()
        )
        page.reload()
        ahead, _ = begin(first, "Drive"), begin(first, "Drive")
        expect(page.locator("#queue")).to_contain_text("1. Drive")
        is_up = False
        links[-1].close()
        expect(page.locator("#banners")).to_contain_text("STALE")
        first.http.post(f"/runs/{ahead}/cancel")
        wait_until(lambda: state(first, ahead) == "canceled")
        page.route("**/view*", answer_after_an_event)
        is_up = True
        expect(page.locator("#queue")).to_be_empty(timeout=20_000)
        page.unroute_all(behavior="wait")
        page.route("**/view*", lambda route: route.abort())
        first.process.kill()
        with serve_process(*flags, "--port", httpx.URL(first.url).port):
            lost = page.locator(".banner", has_text="Run LOST")
            expect(lost.first).to_be_visible(timeout=20_000)
            page.unroute_all()
            expect(page.locator(".health")).to_contain_text("live")
            expect(lost).to_have_count(1)
            expect(lost).to_contain_text("may still be moving")
