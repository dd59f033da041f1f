"""The dashboard on a real host where a round makes way, and on that round's trace."""

import pytest

from roboarc.view.traces import list_traces
from roboarc_tui.replay_app import ReplayDashboard
from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.helpers.workflows import document, node, sequence, step, wait
from tests.tui.pilot import joined, on_asyncio, operate

DRIVE = step("drive", "demo.move", duration_ms=600_000, stop_ms=0)
ROUND = document(sequence(wait("first", 0), node("here", "checkpoint"), DRIVE), name="Round")
WIDE = (170, 44)


def queue_behind_an_errand(server):
    """Have the round make way. An equal of its own was started before it."""
    never = {"field": "battery", "op": "lt", "value": 25}
    server.http.post("/runs", json=document(DRIVE, name="Early", start_when=never))
    run_id = server.start(ROUND)
    wait_until(lambda: '"node_id":"drive"' in server.http.get(f"/runs/{run_id}/events").text)
    server.start(document(DRIVE, name="Errand", priority=10))


@pytest.fixture
def flags(tmp_path):
    return "--store", tmp_path / "robot.db", "--trace-dir", tmp_path / "traces"


def exit_cleanly(server):
    server.process.terminate()
    assert server.process.wait(60) == 0


@on_asyncio
async def look_and_quit(server):
    async with joined(server.url, size=WIDE, owns_host=True) as operator:
        await operator.see("base ← drive of Errand")
        await operator.press("2", "j")
        screen = await operator.see("goes on here")
        assert "It made way for “Errand”, and goes on at checkpoint 'here'." in screen
        await operator.press("j")
        await operator.see("It waits for “Errand” to end. It also needs battery < 25. Its priority")
        await operator.press("q")
        await operator.until(lambda: operator.app.return_code is not None)
    assert operator.app.return_code == 0
    (message,) = operator.app.exit_messages()
    assert message.startswith("■ CANCELED Errand: stopped: Confirmed")


@on_asyncio
async def continue_the_round(server):
    async with joined(server.url, size=WIDE) as operator:
        assert "« Wait 0 s [first]" in await operator.see(
            "Once continued, it goes on at checkpoint 'here'."
        )
        await operator.see("stop-all off")
        await operator.press("o")
        assert "« Wait 0 s [first]" in await operator.see("base ← drive of Round")


def test_quitting_leaves_the_queue_to_the_store_and_the_next_host_shows_it(flags):
    with serve_process(*flags) as server:
        queue_behind_an_errand(server)
        look_and_quit(server)
        exit_cleanly(server)
    with serve_process(*flags) as server:
        continue_the_round(server)


@on_asyncio
async def test_the_trace_of_a_run_that_was_left_in_the_queue_is_not_an_unknown(flags):
    def listed():
        return [(each.state, each.canceled_by) for each in list_traces(flags[-1])]

    with serve_process(*flags) as server:
        queue_behind_an_errand(server)
        wait_until(lambda: listed() == [("running", None), ("queued", None), ("queued", None)])
        exit_cleanly(server)
    assert listed() == [("canceled", "stop-all by SIGTERM"), ("paused", None), ("paused", None)]
    async with operate(ReplayDashboard(list_traces(flags[-1])[1].path), WIDE) as operator:
        await operator.see("‖ paused")
        await operator.press(*["right"] * 20)
        screen = await operator.see("■ ended")
    assert "goes on here" in screen
    assert "UNKNOWN" not in screen
    assert "base ←" not in screen


@on_asyncio
async def test_the_cancel_key_goes_over_to_the_run_for_which_the_selected_one_made_way():
    with serve_process() as server:
        async with joined(server.url, size=WIDE) as operator:
            server.start(ROUND)
            await operator.see("base ← drive of Round")
            errand = server.start(document(DRIVE, name="Errand", priority=10))
            await operator.see("RUNNING  Errand")
            await operator.press("c")
            await operator.see("and came back at checkpoint 'here'")
            await operator.press("2", "j")
            await operator.see("asked to stop by dashboard")
        assert server.result(errand)["state"] == "canceled"


@on_asyncio
async def test_a_run_that_only_waits_is_shown_to_keep_its_resource():
    with serve_process() as server:
        async with joined(server.url, size=WIDE) as operator:
            await operator.see("free")
            server.start(document(sequence(wait("first", 600_000), DRIVE), name="Round"))
            await operator.see("base kept by Round")
