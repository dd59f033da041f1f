"""The dashboard's missions, against a real host."""

import shutil

import pytest

from roboarc_tui.replay_app import ReplayDashboard
from tests.helpers.served import serve_process
from tests.helpers.support import ROOT, roboarc
from tests.helpers.workflows import ask, calling, document, group, node, save, sequence, step, wait
from tests.tui.pilot import joined, on_asyncio, operate

DRIVE = step("drive", "demo.move", duration_ms=600_000, stop_ms=0)


@pytest.fixture
def server():
    with serve_process() as server:
        yield server


@on_asyncio
async def test_a_paused_mission_keeps_its_robot_and_the_next_waits(server):
    server.start(document(DRIVE, name="First"))
    server.http.post("/runs", json=document(DRIVE, name="Second")).raise_for_status()
    async with joined(server.url, size=(170, 44)) as operator:
        await operator.see("1 active · 1 waiting")
        await operator.press("p")
        await operator.see("Confirmed at rest")
        await operator.see("base kept by First")
        assert server.states() == ["queued", "paused"]
        await operator.press("o")
        await operator.see("base ← drive of First")
        await operator.press("c")
        await operator.see("base ← drive of Second")


@on_asyncio
async def test_a_prompt_is_answered_and_never_takes_the_cancel_key(server):
    run_id = server.start(document(sequence(ask("one", "Taken?"), ask("two", "[b]Sure?"))))
    async with joined(server.url) as operator:
        await operator.see("Taken? (yes / no)")
        await operator.press("w", "2")
        await operator.see("[b]Sure? (yes / no)")
        await operator.press("w", "c")
        await operator.see("This prompt has closed")
    events = server.http.get(f"/runs/{run_id}/events").json()
    (answered,) = (each["data"] for each in events if each["type"] == "node.answered")
    assert (answered["answer"], answered["answered_by"][:9]) == ("no", "dashboard")
    assert server.states() == ["canceled"]


@on_asyncio
async def test_a_form_picks_among_places_and_stays_open_for_one_that_the_robot_lacks(tmp_path):
    go = step("go", "navigation.goto_location", bind={"target": "inputs.place"})
    save(tmp_path, go, inputs={"place": {"type": "map_location"}})
    with serve_process("--profile", "tiago-sim") as server:
        async with joined(server.url, tmp_path, size=(170, 44)) as operator:
            await operator.see("READY")
            assert "antennas" not in await operator.see("◇")
            await operator.press("r", *"moon", "enter")
            assert "enter starts it" in await operator.see("✗")
            assert server.states() == []
            await operator.press("down", "enter")
            await operator.until(lambda: server.states())


@on_asyncio
async def test_a_deep_node_stays_readable_on_a_small_screen_and_a_finished_call_is_folded(server):
    deep = DRIVE | {"id": "drive-to-the-ward"}
    for level in range(14):
        deep = group(f"level{level}", "sequence", deep)
    first = calling("greet", sequence(wait("hidden-wait", 0), wait("another", 0)))
    server.start(document(sequence(first, deep)))
    async with joined(server.url) as operator:
        await operator.see("● Move [drive-to-the")
        await operator.press("4", "g")
        await operator.see("▸3 [greet]")
        await operator.press("j", "enter")
        await operator.see("✓ Wait 0 s [hidden-wait]")


@on_asyncio
async def test_the_history_of_an_earlier_host_is_listed(tmp_path):
    store = shutil.copy(ROOT / "tests/stored/store-1/robot.db", tmp_path)
    with serve_process("--store", store) as server:
        async with joined(server.url, size=(170, 44)) as operator:
            await operator.see("stored-3")
            await operator.press("2", "G")
            await operator.see("grams=[12.37,12.88,12.14]")


@pytest.fixture
def trace(tmp_path):
    broken = sequence(wait("first", 100), node("broken", "fail", reason="shut"))
    path = save(tmp_path, group("both", "parallel_all", broken, DRIVE))
    assert roboarc("simulate", path, "--trace", tmp_path / "t.jsonl").returncode == 1
    return tmp_path / "t.jsonl"


@on_asyncio
async def test_a_folder_of_traces_opens_at_the_end_of_the_newest(trace):
    async with operate(ReplayDashboard(trace.parent), (170, 44)) as operator:
        assert "1 Traces" in await operator.see("■ ended")


@on_asyncio
async def test_n_selects_the_node_that_failed_and_not_its_running_sibling(trace):
    async with operate(ReplayDashboard(trace), (170, 44)) as operator:
        await operator.see("‖ paused")
        await operator.press("n")
        await operator.see("Details: broken")
