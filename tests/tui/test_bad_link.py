"""The dashboard on a host whose log still comes, while its requests fail or are turned away."""

import re

import pytest

from tests.helpers.served import serve_process
from tests.helpers.terminal import terminal
from tests.helpers.workflows import one_step_json, save, step
from tests.tui.pilot import joined, on_asyncio
from tests.tui.relay import HANG_UP, relayed

LONG_MOVE = one_step_json("demo.move", duration_ms=600_000, stop_ms=0)
ALL_BUT_THE_LOG = r"(?!GET /events)"
ALL_BUT_THE_LOG_AND_STOPS = r"(?!GET /events|POST /stop)"
TOO_BUSY = re.compile(r"\b429\b")  # Not within a port or a run's id.


@pytest.fixture
def server():
    with serve_process() as server:
        server.start(LONG_MOVE)
        yield server


@pytest.fixture
def relay(server):
    with relayed(server.url) as relay:
        yield relay


def state(server):
    return server.http.get("/runs").json()["runs"][0]["state"]


@pytest.mark.parametrize(
    ("key", "what", "status", "end"),
    [
        ("x", "stop-all", 401, "canceled"),
        ("c", "cancel", 503, "canceled"),
        ("p", "pause", HANG_UP, "paused"),
    ],
)
@on_asyncio
async def test_a_stop_is_sent_until_the_host_has_it(server, relay, key, what, status, end):
    async with joined(relay.url) as operator:
        await operator.see("RUNNING")
        relay.refuse("POST", status)
        await operator.press(key)
        await operator.see(f"{what} NOT delivered")
        assert state(server) == "running"
        relay.mend()
        await operator.until(lambda: state(server) == end)
        await operator.lose_sight_of("NOT delivered")


@on_asyncio
async def test_a_stop_that_was_given_up_stays_given_up(server, relay):
    async with joined(relay.url) as operator:
        await operator.see("RUNNING")
        relay.refuse("POST /stop|GET /health", 503)
        await operator.press("x", "x")
        await operator.see("[a] give up")
        await operator.press("a")
        await operator.see("Given up")

        async def let_time_pass():
            checks = relay.refused.count("GET /health")
            await operator.until(lambda: relay.refused.count("GET /health") > checks + 1)

        await let_time_pass()
        sent = relay.refused.count("POST /stop")
        await let_time_pass()
        assert relay.refused.count("POST /stop") == sent
        assert "[a] give up" not in operator.screen()


@on_asyncio
async def test_an_undelivered_cancel_passes_when_its_run_ends(server, relay):
    async with joined(relay.url) as operator:
        await operator.see("RUNNING")
        relay.refuse("POST", 503)
        await operator.press("c")
        await operator.see("cancel NOT delivered")
        server.http.post("/stop")
        await operator.lose_sight_of("NOT delivered")


@on_asyncio
async def test_failing_requests_are_told_of_while_the_log_still_comes(relay):
    async with joined(relay.url) as operator:
        await operator.see("stop-all off")
        relay.refuse(ALL_BUT_THE_LOG, HANG_UP)
        await operator.see("Requests FAIL")
        relay.mend()
        await operator.lose_sight_of("Requests FAIL")


@on_asyncio
async def test_a_busy_host_spoils_no_workflow(relay, tmp_path):
    save(tmp_path, step("go", "demo.move"))
    relay.refuse("POST /workflows", 429)
    async with joined(relay.url, tmp_path) as operator:
        await operator.until(lambda: len(relay.refused) > 1)
        assert not TOO_BUSY.search(operator.screen())
        relay.mend()
        await operator.see("▸ Test")


def test_it_opens_on_a_host_that_is_too_busy_for_all_but_a_stop(server, relay):
    relay.refuse(ALL_BUT_THE_LOG_AND_STOPS, 429)
    with terminal("tui", "--connect", relay.url) as tui:
        tui.wait_for("RUNNING")
        tui.press("x")
        tui.wait_for("Stopped: confirmed")
        assert not TOO_BUSY.search(tui.screen())


def test_quitting_tells_of_a_stop_that_never_arrived(server, relay):
    with terminal("tui", "--connect", relay.url) as tui:
        tui.wait_for("RUNNING")
        relay.refuse("POST", 503)
        tui.press("x")
        tui.wait_for("Still trying")
        tui.press("q")
        assert tui.wait_for_exit() == 1
        assert "! stop-all NOT delivered: the robot may still be moving" in tui.screen()


@on_asyncio
async def test_a_start_with_no_reply_is_not_taken_for_a_refusal(relay, tmp_path, monkeypatch):
    monkeypatch.setattr("roboarc.client.connection.START_PATIENCE_S", 0.1)
    save(tmp_path, step("go", "demo.instant_success"))
    async with joined(relay.url, tmp_path) as operator:
        await operator.see("▸ Test")
        relay.refuse("POST /runs", HANG_UP)
        await operator.press("r")
        await operator.see("start NOT answered")
        await operator.press("a")
        await operator.lose_sight_of("start NOT answered")
