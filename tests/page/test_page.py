"""The operator's page in Chromium, against hosts that run as processes of their own."""

import httpx
from playwright.sync_api import expect

from tests.helpers.served import serve_process
from tests.helpers.support import ROOT, require_module
from tests.helpers.workflows import save, step
from tests.page.browser import PHONE, button, open_form, press, start, table, visit
from tests.page.hosts import MARKUP, TOKENS, link, newest_events


def test_the_page_needs_no_token_and_cannot_be_framed(host):
    reply = httpx.get(host.url, headers={"Sec-Fetch-Site": "cross-site"}, trust_env=False)
    policy = reply.headers["Content-Security-Policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
    assert httpx.get(f"{host.url}/page/__init__.py", trust_env=False).status_code == 401


def test_a_double_tap_answers_one_prompt_and_the_trace_says_who_did(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        start(page, "Survey")
        expect(page.locator(".prompt")).to_contain_text("Room a?")
        button(page, "no").dblclick(delay=100)
        expect(page.locator(".prompt")).to_contain_text("Room b?")
        press(button(page, "yes"))
        assert table(page, "Said") == [["room", "said"], ["a", "no"], ["b", "yes"]]
        assert page.url == f"{host.url}/"
    answers = [e["data"] for e in newest_events(host) if e["type"] == "node.answered"]
    assert answers[0]["answered_by"] == "page at 127.0.0.1 (operator)"


def test_a_run_is_paused_continued_and_cancelled_and_the_next_takes_its_turn(browser, host):
    host.http.post("/runs?workflow=w0")  # Before the page is there to see it start.
    with visit(browser, link(host)) as page:
        run, queue = page.locator(".run"), page.locator("#queue")
        start(page, "Drive")
        expect(queue).to_contain_text("1. Drive")
        press(button(run, "Pause Drive"))
        expect(run.locator(".badge")).to_contain_text("Paused")
        press(button(run, "Continue Drive"))
        expect(run.locator(".at-work progress")).to_be_visible()
        press(button(run, "Cancel Drive"))
        expect(page.locator("#recent")).to_contain_text("after the request")
        assert "confirmed" not in page.locator("body").inner_text().lower()
        expect(queue).to_be_empty()
        expect(run.locator(".badge")).to_contain_text("Running")


def test_stop_is_in_view_and_first_for_the_keyboard_and_says_what_was_seen(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        page.keyboard.press("Tab")
        expect(button(page, "Stop")).to_be_focused()
        start(page, "Drive")
        expect(page.locator(".at-work")).to_be_visible()
        button(page, "Sign out").scroll_into_view_if_needed()
        expect(button(page, "Stop")).to_be_in_viewport(ratio=1)
        button(page, "Stop").tap()
        expect(page.locator("#banners")).to_contain_text("Stopped: confirmed")
        assert newest_events(host)[-1]["data"]["state"] == "canceled"
        expect(button(page, "Resume")).to_have_count(0)
        press(button(form := open_form(page, "Drive"), "Start"))
        expect(form).to_contain_text("Not started")


def test_a_form_gives_each_type_and_a_start_whose_reply_was_lost_runs_once(browser, host):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    before = len(host.http.get("/runs").json()["runs"])
    with visit(browser, link(host)) as page:
        form = open_form(page, "Form")
        form.get_by_label("who").press_sequentially("x & 1")  # Here `x` is a letter, and no stop.
        form.get_by_label("loud").check()
        form.get_by_label("speed").select_option(label="1.5")
        press(button(form, "Remove from stops").first)
        press(button(form, "Add to stops"))
        page.route(lambda url: "workflow=" in url, lose_the_reply, times=1)
        press(button(form, "Start"))
        expect(form).to_contain_text("may or may not have started")
        press(button(form, "Start"))
        expect(form).to_have_count(0)
    assert len(host.http.get("/runs").json()["runs"]) == before + 1
    stops = [{"room": "b"}, {"room": "hall"}]
    inputs = {"who": "x & 1", "laps": 2, "loud": True, "speed": 1.5, "stops": stops}
    assert newest_events(host)[0]["data"]["inputs"] == inputs


def test_markup_in_names_stays_text_and_fits_a_phone(browser, host):
    with visit(browser, link(host), **PHONE) as page:
        start(page, MARKUP)
        expect(page.locator(".prompt h2")).to_contain_text(MARKUP)
        expect(page.locator(".run h3")).to_have_text(MARKUP)
        assert page.locator("main").evaluate("it => it.scrollWidth") == 360
        press(button(page.locator(".prompt"), MARKUP))
        expect(page.locator("#recent")).to_contain_text(f"said: {MARKUP}")
        expect(page.locator("img, b")).to_have_count(0)


def test_the_demos_mission_is_seen_through_from_the_page_alone(browser, tmp_path):
    require_module("mujoco")
    mission = ROOT / "examples/mission"
    office = tmp_path / "office.toml"
    office.write_text((mission / office.name).read_text().replace("= 60.0", "= 22.0"))
    flags = ["--profile=tiago-sim", "--profile-config", office]
    flags += ["--workflows", mission / "workflows", "--store", tmp_path / "store.db"]
    with serve_process(*flags, env=TOKENS) as host, visit(browser, link(host)) as page:
        run = page.locator(".run")
        start(page, "Take the post round")
        form = open_form(page, "Go to a place")
        form.locator("select").select_option(label="home", timeout=5000)
        press(button(form, "Start"))
        expect(page.locator("#queue")).to_contain_text("Queued")
        robot = page.locator(".map .robot")
        expect(robot).not_to_have_attribute("transform", robot.get_attribute("transform"))
        expect(page.locator(".map")).to_contain_text("m from reception")
        press(button(page, "Taken"))
        press(run.locator("[data-action=pause]"))
        expect(run.locator(".badge")).to_contain_text("Paused")
        expect(run).not_to_contain_text("Driving")
        press(run.locator("[data-action=continue]"))
        press(button(page, "None for us"))
        expect(run).to_contain_text("only while battery > 20, and battery was")
        expect(run.locator(".doing")).to_contain_text("home")
        recent = page.locator("#recent")
        expect(recent).to_contain_text("the robot went home. · answers: 2 rows")
        expect(recent).to_contain_text("Succeeded")
        expect(page.locator("[data-key=Senses] h3")).to_have_text(["Battery", "Base moves"])


def test_a_default_place_that_the_map_lacks_leaves_the_form_to_choose_another(browser, tmp_path):
    require_module("mujoco")
    go = step("go", "navigation.goto_location", bind={"target": "inputs.to"})
    save(tmp_path, go, inputs={"to": {"type": "map_location", "default": "attic"}})
    with (
        serve_process("--profile=tiago-sim", "--workflows", tmp_path) as host,
        visit(browser, host.url, **PHONE) as page,
    ):
        expect(form := open_form(page, "Test")).to_contain_text(
            "“attic” is not on this robot's map"
        )
        form.get_by_label("To").select_option(label="home")
        press(button(form, "Start"))
        expect(page.locator(".run .badge")).to_contain_text("Succeeded")
