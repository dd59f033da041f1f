"""The history, a run's record, and what to do next, against a real host."""

import signal

import pytest

from roboarc.view.record import Table
from roboarc_tui.drawing.tables import table_lines
from tests.helpers.served import serve_process
from tests.helpers.workflows import (
    ask,
    document,
    for_each,
    group,
    list_of,
    node,
    sequence,
    step,
    wait,
)
from tests.tui.pilot import joined, on_asyncio

DRIVE = step("drive", "demo.move", duration_ms=600_000, stop_ms=0)
WARDS = {"wards": list_of("string", default=["north", "south"])}
JAM = sequence(node("here", "checkpoint"), step("lift", "demo.fail", message="It is [b]jammed."))
ROUND = document(for_each("each", "inputs.wards", "ward", JAM), name="Round", inputs=WARDS)


@pytest.fixture
def server():
    with serve_process() as server:
        yield server


def finish(server, body):
    server.result(run_id := server.start(body))
    return run_id


def newest_start(server):
    run_id = server.http.get("/runs").json()["runs"][0]["run_id"]
    return server.http.get(f"/runs/{run_id}/events").json()[0]["data"]


@on_asyncio
async def test_the_history_is_paged_and_filtered(server):
    finish(server, ROUND | {"id": "round"})
    for number in range(21):
        finish(server, document(wait("rest", 0), name=f"Rest {number}."))
    async with joined(server.url) as operator:
        await operator.press("h")
        assert "Round" not in await operator.see("Rest 20.")
        await operator.press("right")
        assert "Rest 1." not in await operator.see("wards: north, south")
        await operator.press("left")
        await operator.see("Rest 20.")
        for keys in ("32", "22"):  # What did not succeed, and then the first workflow.
            await operator.press(*keys)
            assert "Rest" not in await operator.see("FAILED    Round")
            await operator.press(keys[0], "1")
            await operator.see("Rest 20.")
        await operator.press("1", "3")
        assert "day: yesterday" in await operator.see("No run has ended")
        await operator.press("1", "2")
        await operator.see("Rest 20.")
        finish(server, document(wait("rest", 0), name="Latest"))
        await operator.see("Latest")


@on_asyncio
async def test_a_record_has_whole_outputs_and_every_step_by_its_lap(server):
    echo = step("echo", "demo.instant_success", bind={"value": "vial"})
    inputs = {"vials": list_of("string", default=[f"v{n}" for n in range(201)])}
    outputs = {"said": "each.collected", "grams": {"value": 0.0004}}
    loop = for_each("each", "inputs.vials", "vial", echo, "echo.value")
    finish(server, document(loop, inputs=inputs, outputs=outputs))
    async with joined(server.url, size=(80, 440)) as operator:
        await operator.see("SUCCEEDED")
        await operator.press("2", "enter")
        screen = await operator.see("Steps 1 to 200 of 201")
        assert all(text in screen for text in ("0.0004", "v200  v200", "Started by python-httpx"))
        await operator.press("right")
        await operator.see("vial v200 (201 of 201)")


@pytest.mark.parametrize("width", [20, 40, 200])
def test_a_table_breaks_no_value_at_any_width(width):
    rows = [["0.000412345678", "north", "The door was shut and nobody came"], ["12", "", "end"]]
    table = Table("visits", ["grams", "ward", "problem"], rows)
    lines = ["".join(part.text for part in line) for line in table_lines(table, width)]
    assert max(map(len, lines)) <= width
    assert {word for row in rows for it in row for word in it.split()} <= {*" ".join(lines).split()}


@on_asyncio
async def test_what_remains_is_done_only_after_a_choice_and_a_yes(server):
    old = finish(server, ROUND)
    async with joined(server.url) as operator:
        await operator.see("It got as far as")
        await operator.press("d", "d")
        screen = await operator.see("2 Do what remains: Skip ward north (1 of 2)")
        assert "It is [b]jammed." in screen
        await operator.press("enter", "y", "2", "2", "enter", "enter")
        await operator.see("y  yes")
        assert len(server.states()) == 1
        await operator.press("y", "y", "enter")
        await operator.see("It takes up run")
        assert len(server.states()) == 2
        started = newest_start(server)
        assert (started["remainder_of"], started["skips"][0]["laps"]) == (old, {"each": 1})

        await operator.see("what next")
        await operator.press("d")
        await operator.see("s Start again")
        await operator.press("s", "y")
        await operator.until(lambda: len(server.states()) == 3)
        assert not newest_start(server).get("remainder_of")


@on_asyncio
async def test_a_read_only_dashboard_shows_the_plan_and_takes_nothing_up(server):
    finish(server, ROUND)
    async with joined(server.url, read_only=True) as operator:
        await operator.see("what next")
        await operator.press("d")
        assert "s Start again" not in await operator.see("Look at the robot first")
        await operator.press("1", "y", "s", "y")
        await operator.see("Nothing was sent")
    assert server.states() == ["failed"]


@on_asyncio
async def test_nothing_is_taken_up_after_a_later_stop_or_on_a_silent_host(server):
    finish(server, ROUND)
    async with joined(server.url) as operator:
        await operator.see("what next")
        await operator.press("d")
        await operator.see("s Start again")
        await operator.settled_screen()
        await operator.press("1")
        await operator.see("y  yes")
        for path in ("/stop", "/resume"):
            server.http.post(path).raise_for_status()
        await operator.press("y")
        await operator.see("Not started")
        await operator.press("d")
        await operator.see("s Start again")
        await operator.press("s")
        server.process.send_signal(signal.SIGSTOP)
        await operator.see("STALE")
        await operator.press("y")
        await operator.see("Not started: the host is not answering")
        server.process.send_signal(signal.SIGCONT)
    assert server.states() == ["failed"]


@on_asyncio
async def test_the_stop_keys_work_in_the_history_in_a_record_and_in_their_dialogs(server):
    finish(server, ROUND | {"id": "round"})
    async with joined(server.url) as operator:
        await operator.press("h")
        await operator.see("FAILED    Round")
        for keys, words in (
            ([], "History: page"),
            (["3"], "Which outcome?"),
            (["escape", "G", "enter"], "s Start again"),
            (["s"], "y  yes"),
        ):
            run_id = server.start(document(DRIVE))
            operator.app.model.runs.selected.status.finished_at = 0  # Or its outcome would linger.
            await operator.until(lambda id=run_id: operator.app.model.runs.selected.id == id)
            await operator.see("c cancels it")
            await operator.press(*keys)
            await operator.see(words)
            await operator.press("c")
            assert server.result(run_id)["state"] == "canceled"
            await operator.lose_sight_of("c cancels it")
        await operator.press("x", "y")
        assert "y  yes" not in await operator.see("STOP-ALL LATCHED")
    assert len(server.states()) == 5


@on_asyncio
async def test_a_failure_and_a_missed_prompt_stay_in_view_until_they_are_seen(server):
    missed = group("either", "fallback", ask("one", "Tray?", timeout_ms=1), wait("rest", 0))
    async with joined(server.url, size=(120, 30)) as operator:
        await operator.see("stop-all off")
        finish(server, document(sequence(missed, JAM | {"id": "jam"}), name="Round"))
        server.start(document(ask("two", "Sure?", timeout_ms=600_000), name="Next"))
        await operator.see("“Round” asked “Tray?” Nobody answered")
        await operator.see("s left [w] answer")
        await operator.press("2", "g")
        await operator.see("[a] seen 1 of 2")
        await operator.press("a")
        await operator.see("“Round” failed. It got as far as")
        await operator.press("a")
        await operator.lose_sight_of("[a] seen")
        [prompt] = server.http.get("/prompts").json()
        server.http.post(f"/prompts/{prompt['id']}/answer", json={"answer": "no"})
        await operator.see("“no” was answered by python-httpx")


@on_asyncio
async def test_a_run_that_died_with_its_host_is_told_of_and_can_be_taken_up(tmp_path):
    store = ("--store", tmp_path / "robot.db")
    with serve_process(*store) as first:
        first.start(document(ask("one", "Tray?"), name="Round"))
        async with joined(first.url, size=(120, 30)) as operator:
            await operator.see("Tray? (yes / no)")
            first.process.kill()
            first.process.wait()
            with serve_process(*store, "--port", first.port):
                await operator.see("what next")
                await operator.press("h")
                await operator.see("✗ “Round” failed. The robot's program ended")
                await operator.see("FAILED    Round")
                await operator.press("enter")
                assert "[a] seen" not in await operator.see("1 Do what remains")
