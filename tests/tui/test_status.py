"""The dashboard repeats the host's verdict and alarms, and lifts only what the operator saw."""

import signal

import msgspec
import pytest
from textual.events import Key

from roboarc.contracts.status import Status
from tests.helpers import hearsay_robot
from tests.helpers.served import serve_process
from tests.helpers.workflows import one_step_json
from tests.tui.pilot import joined, on_asyncio

LONG_MOVE = one_step_json("demo.move", duration_ms=600_000, stop_ms=0)
STUCK = one_step_json("demo.stuck_action")
DOOR = """
[[interlocks]]
id = "door"
require = { field = "door_open", op = "is_false" }
"""
WIDE = (240, 40)  # So that no sentence is wrapped.


@pytest.fixture
def server():
    with serve_process("--cleanup-ms", 1000) as server:
        yield server


def status(server):
    return server.http.get("/status").json()


def jam_the_arm(server):
    run_id = server.start(STUCK)
    server.http.post(f"/runs/{run_id}/cancel")
    server.result(run_id)


async def see_the_verdict(operator, server, verdict):
    await operator.until(lambda: status(server)["verdict"] == verdict)
    said = status(server)
    await operator.see(f"{said['headline']}. {said['detail']}")


@on_asyncio
async def test_an_alarm_lasts_until_it_is_released_and_the_verdict_says_so(server):
    jam_the_arm(server)
    async with joined(server.url, size=WIDE) as operator:
        [alarm] = status(server)["alarms"]
        await operator.see(f"{alarm['headline']}: {alarm['text']}")
        await operator.press("a", "escape")
        assert alarm["text"] in await operator.settled_screen()
        await operator.press("x")
        await see_the_verdict(operator, server, "unconfirmed")
        await operator.press("l", "enter", "n")
        assert status(server)["alarms"]
        await operator.press("l", "y")
        await see_the_verdict(operator, server, "released")
        await operator.lose_sight_of("ALARM")


@on_asyncio
async def test_no_view_or_dialog_hides_an_alarm_on_a_small_screen(server):
    server.result(server.start(one_step_json("behavior.play", name="nod", duration_ms=1)))
    jam_the_arm(server)
    async with joined(server.url) as operator:
        await operator.see("what next")
        await operator.until(lambda: operator.app.model.behavior.is_in_use)
        for key in "?zblhd":
            await operator.press(key)
            assert "! Stop NOT confirmed: arm" in await operator.settled_screen()
            await operator.press("escape")


@on_asyncio
async def test_a_drivers_word_is_only_reported():
    with serve_process(command=(*hearsay_robot.COMMAND, "serve")) as server:
        async with joined(server.url, size=WIDE) as operator:
            await operator.press("x")
            await see_the_verdict(operator, server, "reported")


@on_asyncio
async def test_any_alarm_of_a_crash_can_be_released_and_the_lost_run_gets_its_outcome(tmp_path):
    store = ("--store", tmp_path / "robot.db")
    with serve_process(*store) as first:
        first.start(STUCK)
        async with joined(first.url, size=WIDE) as operator:
            await operator.see("arm ←")
            first.process.kill()
            first.process.wait()
            with serve_process(*store, "--port", first.port) as second:
                await see_the_verdict(operator, second, "unconfirmed")
                await operator.lose_sight_of("outcome UNKNOWN")
                assert [alarm["release"] for alarm in status(second)["alarms"]] == ["arm", "robot"]
                await operator.until(lambda: operator.app.model.status_is_live)
                await operator.settled_screen()  # A release needs a drawn status.
                await operator.press("l", "2")
                await operator.see("Release the whole robot?")
                await operator.press("y")
                await operator.see("1 ALARM ")
                assert [alarm["release"] for alarm in status(second)["alarms"]] == ["arm"]


@on_asyncio
async def test_an_alarm_that_a_new_host_does_not_know_is_not_forgotten(server):
    jam_the_arm(server)
    async with joined(server.url) as operator:
        await operator.see("1 ALARM")
        server.process.kill()
        assert "arm may still be moving" in await operator.see("STALE")
        with serve_process("--port", server.port):
            await operator.see("alarm LOST when the host restarted: arm")


@pytest.mark.parametrize("is_gap_seen", [True, False])
@on_asyncio
async def test_a_release_does_not_cover_an_alarm_that_came_during_the_question(server, is_gap_seen):
    jam_the_arm(server)
    async with joined(server.url, size=WIDE) as operator:
        await operator.see("[l] release")
        await operator.settled_screen()
        await operator.press("l")
        await operator.see("Release arm?")
        server.http.post("/resources/arm/release")
        if is_gap_seen:
            await operator.lose_sight_of("ALARM")
        jam_the_arm(server)
        if not is_gap_seen:  # As when a reply overtakes the log.
            operator.app.model.apply_status(msgspec.convert(status(server), Status))
        await operator.see("ALARM")
        await operator.settled_screen()
        await operator.press("y")
        await operator.see("Not released")
    assert status(server)["alarms"]


@on_asyncio
async def test_a_verdict_is_not_passed_off_as_live_while_the_host_is_silent(server):
    async with joined(server.url) as operator:
        await operator.press("x")
        await operator.see("■ Stopped: confirmed")
        await operator.press("u")
        server.process.send_signal(signal.SIGSTOP)
        assert "stop-all ?" in await operator.see("Last heard: Stopped: confirmed")
        await operator.press("y")
        await operator.see("Not resumed: the host is not answering")


@on_asyncio
async def test_a_stop_that_came_during_the_question_is_not_lifted(server):
    server.http.post("/stop")
    async with joined(server.url) as operator:
        await operator.see("Stopped: confirmed")
        await operator.press("u")
        before = operator.app.model.status.ts
        server.http.post("/stop")
        await operator.until(lambda: operator.app.model.status.ts > before)
        await operator.settled_screen()
        await operator.press("y")
        await operator.see("Not resumed: ")
    assert status(server)["stopped"]


@on_asyncio
async def test_a_continue_that_queued_behind_a_new_pause_does_not_lift_it(server):
    run_id = server.start(LONG_MOVE)
    server.http.post(f"/runs/{run_id}/pause")
    async with joined(server.url) as operator:
        await operator.see("PAUSED")
        assert "resume" not in await operator.see("Rules are held")
        await operator.settled_screen()
        pressed, before = Key("o", "o"), operator.app.model.status.ts
        server.http.post(f"/runs/{run_id}/pause")
        await operator.until(lambda: operator.app.model.status.ts > before)
        await operator.settled_screen()
        operator.app.post_message(pressed)
        await operator.see("Not continued: ")
        await operator.press("o")
        await operator.see("RUNNING")


@on_asyncio
async def test_a_standstill_is_shown_and_lifted(server):
    server.start(LONG_MOVE)
    async with joined(server.url, size=WIDE) as operator:
        await operator.see("RUNNING")
        await operator.press("p")
        await operator.see("PAUSED")
        await operator.press("c")
        await operator.see("CANCELED")
        await operator.see(status(server)["standstill"])
        await operator.press("u", "y")
        await operator.lose_sight_of("Rules are held")
    assert status(server)["standstill"] is None


@on_asyncio
async def test_a_door_is_named_while_it_is_open_and_then_a_resume_is_offered(tmp_path):
    (settings := tmp_path / "site.toml").write_text(DOOR)
    with serve_process("--profile-config", settings) as server:
        async with joined(server.url, size=WIDE) as operator:
            await operator.see("stop-all off")
            server.http.post("/senses", json={"door_open": True}).raise_for_status()
            assert "[u] resume" not in await operator.see(status(server)["resume_refusal"])
            server.http.post("/senses", json={"door_open": False}).raise_for_status()
            await operator.see(f"{status(server)['causes'][0]} A resume would work.")
            assert "No resume" not in await operator.settled_screen()
