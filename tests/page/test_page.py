"""The operator's page in Chromium, against hosts that run as processes of their own."""

import json
import signal
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from tests import hearsay_robot
from tests.certificates import certificate
from tests.page.browser import PHONE, button, open_form, start, visit
from tests.served import serve_process
from tests.support import ROOT, require_module, wait_until
from tests.workflows import ask, document, for_each, node, step

FULL, OPERATOR = "the/full=secret", "the+operators/secret="
TOKENS = {"ROBOARC_TOKEN": FULL, "ROBOARC_OPERATOR_TOKEN": OPERATOR}
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;</b>'
INTERLOCK = """
[[interlocks]]
id = "door"
require = {field = "door_open", op = "is_false"}
"""
FORM = {
    "who": {"type": "string"},
    "laps": {"type": "integer", "minimum": 1, "default": 2},
    "loud": {"type": "boolean", "default": False},
    "speed": {"type": "number", "enum": [0.5, 1.5]},
    "stops": {
        "type": "list",
        "items": {"type": "object", "fields": {"room": {"type": "string", "default": "hall"}}},
        "default": [{"room": "a"}, {"room": "b"}],
    },
}
ASKED = node("q", "ask", choices=["yes", "no"], bind={"text": {"template": "Room {room}?"}})
WORKFLOWS = {
    "Drive": document(step("go", "demo.move", duration_ms=600_000, stop_ms=300), 3),
    "Jam": document(step("reach", "demo.stuck_action"), 2),
    "Survey": document(
        for_each("all", "inputs.rooms", "room", ASKED, "q.answer"),
        3,
        inputs={"rooms": {"type": "list", "items": {"type": "string"}, "default": ["a", "b"]}},
        outputs={"said": "all.collected"},
    ),
    "Form": document(node("w", "wait", duration_ms=0), 3, inputs=FORM),
    MARKUP: document(
        ask("q", MARKUP + "W" * 80, [MARKUP], description=MARKUP),
        3,
        description=MARKUP,
        inputs={"x": {"type": "string", "title": MARKUP, "default": MARKUP}},
        outputs={"said": "q.answer"},
    ),
}


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    for at, (name, workflow) in enumerate(WORKFLOWS.items()):
        (folder / f"w{at}.json").write_text(json.dumps(workflow | {"id": f"w{at}", "name": name}))
    (folder / "settings.toml").write_text(INTERLOCK)
    return ["--workflows", folder, "--profile-config", folder / "settings.toml"]


@pytest.fixture(scope="module")
def shared_host(flags):
    with serve_process(*flags, "--alive", env=TOKENS) as served:
        yield served


@pytest.fixture
def host(shared_host):
    yield shared_host
    shared_host.http.post("/stop")
    wait_until(lambda: not shared_host.http.post("/stop").json()["active_runs"])
    shared_host.http.post("/senses", json={"door_open": False})
    shared_host.http.post("/resources/arm/release")
    assert shared_host.http.post("/resume").status_code == 200


def link(host, token=OPERATOR):
    return f"{host.url}/#token={quote(token)}"


def newest_events(host):
    run_id = host.http.get("/runs").json()["runs"][0]["run_id"]
    return host.http.get(f"/runs/{run_id}/events").json()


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
        button(page, "yes").tap()
        expect(page.locator(".run")).to_contain_text("said: no, yes")
        assert page.url == f"{host.url}/"
    answers = [e["data"] for e in newest_events(host) if e["type"] == "node.answered"]
    assert answers[0]["answered_by"] == "page at 127.0.0.1 (operator)"


def test_a_run_is_paused_continued_and_cancelled_and_the_next_takes_its_turn(browser, host):
    host.http.post("/runs?workflow=w0")  # Before the page is there to see it start.
    with visit(browser, link(host)) as page:
        run, queue = page.locator(".run"), page.locator("#queue")
        start(page, "Drive")
        expect(queue).to_contain_text("1. Drive")
        button(run, "Pause Drive").click()
        expect(run.locator(".badge")).to_contain_text("Paused")
        button(run, "Continue Drive").click()
        expect(run.locator(".at-work progress")).to_be_visible()
        button(run, "Cancel Drive").click()
        expect(page.locator("#recent")).to_contain_text("after the request")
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
        button(form := open_form(page, "Drive"), "Start").tap()
        expect(form).to_contain_text("Not started")


def test_a_stop_that_was_not_seen_is_never_called_confirmed(browser, host):
    with visit(browser, link(host, FULL)) as page:
        banners = page.locator("#banners")
        page.evaluate(
            """said = []; new MutationObserver(() => said.push(banners.textContent))
            .observe(banners, {subtree: true, childList: true, characterData: true})"""
        )
        start(page, "Jam")
        expect(page.locator(".at-work")).to_be_visible()
        page.keyboard.press("x")
        expect(banners).to_contain_text("Stop NOT confirmed arm may still be moving")
        expect(page.locator(".run .badge")).to_contain_text("Stop NOT confirmed")
        said = " ".join(page.evaluate("said"))
        assert ("Stop requested" in said, "Stopped" in said) == (True, False)
        page.get_by_text("Release…").click()
        button(page, "I have seen it at rest: release").click()
        expect(banners).not_to_contain_text("may still be moving")
        button(page, "Resume").click()
        expect(banners).to_be_empty()


def test_a_stop_that_nothing_measures_is_only_reported(browser, flags):
    with (
        serve_process(*flags, command=(*hearsay_robot.COMMAND, "serve")) as host,
        visit(browser, host.url) as page,
    ):
        start(page, "Drive")
        expect(page.locator(".at-work progress")).to_be_visible()
        button(page, "Stop").click()
        expect(page.locator("#banners")).to_contain_text("Stopped")
        assert "confirmed" not in page.locator("body").inner_text().lower()
        for part in ("#banners", ".verdict"):
            expect(page.locator(part)).to_contain_text(hearsay_robot.CAVEAT)


def test_an_interlock_says_why_it_holds_the_robot(browser, host):
    with visit(browser, link(host)) as page:
        expect(page.locator("[data-key=Interlocks]")).to_contain_text("Holds")
        host.http.post("/senses", json={"door_open": True, "battery": 41.5})
        expect(page.locator("#banners")).to_contain_text("door_open is true")
        expect(page.locator("[data-key=Interlocks]")).to_contain_text("Does not hold")
        expect(page.locator("[data-key=battery]")).to_contain_text("41.5")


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
        button(form, "Remove from stops").first.click()
        button(form, "Add to stops").click()
        page.route(lambda url: "workflow=" in url, lose_the_reply, times=1)
        button(form, "Start").click()
        expect(form).to_contain_text("may or may not have started")
        button(form, "Start").click()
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
        button(page.locator(".prompt"), MARKUP).tap()
        expect(page.locator("#recent")).to_contain_text(f"said: {MARKUP}")
        expect(page.locator("img, b")).to_have_count(0)


def test_a_wrong_token_shows_nothing_and_its_stop_is_not_delivered(browser, host):
    with visit(browser, host.url) as page:
        page.get_by_label("Token").fill("wröng")
        button(page, "Sign in").click()
        expect(page.locator("#sign-in")).to_contain_text("does not accept this token")
        button(page, "Stop").click()
        expect(page.locator("#banners")).to_contain_text("Stop NOT delivered")
        expect(page.locator("#robot")).to_be_hidden()
        page.get_by_label("Token").fill(f" {OPERATOR} ")
        page.keyboard.press("Enter")
        expect(page.locator("#library")).to_be_visible()
        page.reload()
        button(page, "Sign out").click()
        expect(page.locator("#sign-in")).to_be_visible()
    assert not host.http.get("/latch").json()["stopped"]
    assert "secret" not in host.stderr()


def test_a_frozen_host_is_stale_and_gets_the_stop_once_it_wakes(browser, host):
    with visit(browser, link(host)) as page:
        banners = page.locator("#banners")
        expect(page.locator("#library")).to_be_visible()
        host.process.send_signal(signal.SIGSTOP)
        try:
            button(page, "Stop").click()
            expect(banners).to_contain_text("STALE")
            expect(banners).to_contain_text("Stop NOT delivered")
        finally:
            host.process.send_signal(signal.SIGCONT)
        expect(banners).to_contain_text("Stopped: confirmed")
        expect(banners).not_to_contain_text("NOT delivered")


@pytest.mark.parametrize("has_store", [False, True])
def test_a_killed_host_is_stale_and_its_successor_confirms_nothing(
    browser, flags, tmp_path, has_store
):
    cert, key = certificate(tmp_path)
    flags = [*flags, "--tls-cert", cert, "--tls-key", key]
    flags += ["--store", tmp_path / "store.db"] if has_store else []
    with (
        serve_process(*flags) as first,
        visit(browser, first.url, ignore_https_errors=True) as page,
    ):
        banners = page.locator("#banners")
        start(page, "Drive")
        expect(page.locator(".at-work progress")).to_be_visible()
        first.process.kill()
        expect(banners).to_contain_text("STALE")
        button(page, "Stop").click()
        expect(banners).to_contain_text("Stop NOT delivered")
        with serve_process(*flags, "--port", httpx.URL(first.url).port) as second:
            expect(banners).not_to_contain_text("NOT delivered")
            assert "page at 127.0.0.1" in second.http.get("/latch").text
            if not has_store:
                expect(banners).to_contain_text("its end was not seen")
                button(page, "Acknowledge").click()
            expect(button(page, "Resume")).to_be_visible()
            expect(banners).to_contain_text("Stop NOT confirmed")
            assert "Stopped" not in banners.inner_text()
            assert "Stop requested" not in banners.inner_text()
            expect(page.locator(".tree .running, .at-work")).to_have_count(0, timeout=1000)


def test_the_demos_mission_is_seen_through_from_the_page_alone(browser, tmp_path):
    require_module("mujoco")
    mission = ROOT / "examples/mission"
    flags = ["--profile=tiago-sim", "--profile-config", mission / "office.toml"]
    flags += ["--workflows", mission / "workflows", "--store", tmp_path / "store.db"]
    with serve_process(*flags, env=TOKENS) as host, visit(browser, link(host)) as page:
        run = page.locator(".run")
        start(page, "Take the post round")
        form = open_form(page, "Go to a place")
        form.locator("select").select_option(label="home", timeout=5000)
        button(form, "Start").click()
        expect(page.locator("#queue")).to_contain_text("Queued")
        button(page, "Taken").click()
        run.locator("[data-action=pause]").click()
        expect(run.locator(".badge")).to_contain_text("Paused")
        run.locator("[data-action=continue]").click()
        button(page, "None for us").click()
        expect(run).to_contain_text("and must be above 20")
        expect(run.locator(".doing")).to_contain_text("home")
        recent = page.locator("#recent")
        expect(recent).to_contain_text("the robot went home. · answers: Taken, None for us")
        expect(recent).to_contain_text("Succeeded")
