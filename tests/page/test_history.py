"""The history, a run's own address, what to do next, and the news."""

import time
from pathlib import Path

import httpx
from playwright.sync_api import expect

from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.helpers.workflows import ask, document, node, wait
from tests.page.browser import PHONE, button, open_form, posts, press, table, visit
from tests.page.hosts import FULL, TOKENS, begin, link, state

DAY_S = 24 * 3600


def go(page, name):
    page.get_by_role("link", name=name).first.click()


def answer(page, question, choice):
    press(button(page.locator(".prompt", has_text=question), choice))


def test_yesterdays_runs_are_paged_filtered_and_opened(browser, flags):
    with serve_process(*flags, env=TOKENS) as host, visit(browser, link(host), **PHONE) as page:
        survey = begin(host, "Survey")
        answer(page, "Room a?", "no")
        answer(page, "Room b?", "yes")
        for _ in range(20):
            host.result(host.start(document(wait("w", 0), name="Filler")))
        host.result(host.start(document(node("fail-3", "fail", reason="door_shut"), id="bad")))
        page.clock.set_system_time(time.time() + DAY_S)
        page.reload()
        runs = page.locator("#history li")
        go(page, "History")
        go(page, "Today")
        expect(page.locator("#history")).to_contain_text("No run fits.")
        go(page, "Yesterday")
        expect(runs).to_have_count(20)
        page.get_by_label("Outcome").select_option("failed")
        expect(runs).to_contain_text(["The mission gave up: door shut."])
        expect(runs).to_have_count(1)
        page.go_back()
        go(page, "Earlier")
        expect(runs.locator("h3")).to_have_text(["Filler", "Survey"])
        page.get_by_label("Mission").select_option(label="Survey")
        expect(runs.locator("h3")).to_have_text(["Survey"])
        runs.tap()
        page.wait_for_url(f"**/#/runs/{survey}")
        page.reload()
        assert table(page, "Said") == [["room", "said"], ["a", "no"], ["b", "yes"]]
        record = page.locator("#record")
        expect(record).to_contain_text("Room b (2 of 2)")
        expect(record).to_contain_text("“yes”, answered by page at 127.0.0.1 (operator)")
        expect(record).to_contain_text("Started by python-httpx")
        with page.expect_download() as download:
            press(button(page, "Download said"))
        saved = Path(download.value.path()).read_text("utf-8-sig")
        assert saved.split() == ["room,said", "a,no", "b,yes"]
        page.goto(f"{host.url}/#/runs/run-none")
        expect(page.locator("#record-head")).to_contain_text("run not found")


def test_a_crash_is_led_through_and_the_round_is_finished_from_two_tablets(
    browser, flags, tmp_path
):
    flags = [*flags, "--store", tmp_path / "store.db"]
    with (
        serve_process(*flags, env=TOKENS) as first,
        visit(browser, link(first), **PHONE) as operators,
        visit(browser, link(first, FULL), **PHONE) as page,
    ):
        form = open_form(operators, "Round")
        expect(form.locator(".outline")).to_contain_text("For each room in {rooms}")
        press(button(form, "Start"))
        answer(operators, "Room a?", "yes")
        expect(page.locator(".news")).to_contain_text("(operator) has answered 'yes'")
        queued = begin(first, "Drive")
        expect(page.locator(".queued")).to_contain_text("Priority 0. It waits for “Round” to end.")
        expect(page.locator(".doing")).to_contain_text("Move")
        first.http.post(f"/runs/{(held := begin(first, 'Jam'))}/pause")
        expect(page.locator(".queued").last).to_contain_text("It was paused by python-httpx")
        first.http.get("/runs")  # This waits until the store has it.
        first.process.kill()
        with serve_process(*flags, "--port", httpx.URL(first.url).port, env=TOKENS) as host:
            guide = page.locator(".recovery")
            expect(operators.locator(".recovery")).to_contain_text("Ask a supervisor")
            expect(operators.locator(".recovery button")).to_have_count(0)
            expect(guide).to_contain_text("The host ended while a step may have been moving it.")
            expect(page.locator("#banners")).to_contain_text("Stop NOT confirmed")
            expect(button(page, "Resume")).to_have_count(0)
            press(button(guide, "Release base"))
            expect(guide).to_contain_text("nothing has seen arm at rest")
            press(button(guide, "Release robot"))
            press(button(guide, "Resume"))
            expect(guide).to_contain_text("It got as far as: Move")
            assert "may still be moving" not in page.locator("body").inner_text()
            page.reload()
            press(button(guide, "Continue the queue"))
            expect(guide).to_have_count(0)
            wait_until(lambda: state(host, queued) == "running")
            assert state(host, held) == "paused"
            host.http.post(f"/runs/{queued}/cancel")

            go(operators, "See what to do")
            operators.locator("#runs-view summary", has_text="Do what remains").click()
            expect(operators.locator("[open] .plan")).to_contain_text(
                "“Weigh”, for room b (2 of 3), was done"
            )
            press(button(operators, "Skip room b (2 of 3), and go on"))
            answer(page, "Room c?", "no")
            skipped = ["b", "", "skipped, or no value"]
            assert table(operators, "Said")[1:] == [["a", "yes", ""], skipped, ["c", "no", ""]]
            expect(page.locator("#news")).not_to_contain_text("broken off")


def test_an_operator_starts_again_only_what_the_library_has(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        host.result(host.start(document(node("fail-3", "fail", reason="no"))))
        expect(page.locator("#runs")).to_contain_text("Only a supervisor can start it again")
        expect(page.locator(".offer")).to_have_count(0)
        host.http.post(f"/runs/{begin(host, 'Survey')}/cancel")
        page.locator("summary", has_text="Start again").click()
        sent = posts(page)
        page.route("**/view*", lambda route: None)  # So that the old run stays on the screen.
        press(button(offer := page.locator(".offer[open]"), "Start it from the beginning"))
        expect(page.locator("#note")).to_contain_text("Accepted “Survey”.")
        assert (offer.count(), len(sent)) == (0, 1)
        assert host.http.get("/prompts").json()[0]["text"] == "Room a?"


def test_a_failure_and_a_missed_prompt_stay_until_each_tablet_has_seen_them(browser, host):
    missed = node("f", "fallback", children=[ask("q", "Anyone?", timeout_ms=1), []])
    with visit(browser, link(host), **PHONE) as page, visit(browser, link(host), **PHONE) as other:
        news = page.locator(".news")
        expect(other.locator("#library")).to_be_visible()
        host.start(document(node("fail-3", "fail", reason="door_shut"), name="Errand"))
        host.start(document(missed))
        for _ in range(9):
            host.result(host.start(document(wait("w", 0))))
        begin(host, "Drive")
        page.reload()
        expect(news.locator("h3")).to_have_text(["Nobody answered in time", "“Errand” failed"])
        press(button(news, "Seen"))
        expect(news).to_have_count(0)
        with page.expect_response("**/view/news*"):
            page.reload()
        expect(page.locator(".at-work progress")).to_be_visible()
        expect(news).to_have_count(0)
        expect(other.locator(".news")).to_contain_text("Anyone?")
