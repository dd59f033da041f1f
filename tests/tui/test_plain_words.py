"""The dashboard shows what an operator can read, and only what this robot uses."""

import re

from tests.helpers.served import serve_process
from tests.helpers.workflows import document, one_step_json, step
from tests.tui.pilot import joined, on_asyncio

DRIVE = step("drive", "demo.move", duration_ms=600_000, stop_ms=0)
GENERATED_ID = re.compile(r"[a-z_]+-\d\b")
SHORT_FORMS = """
workflow_schema_version: 3
id: short
name: Short
workflow:
  - {type: race, children: [{type: wait, duration_ms: 0}, {type: wait, duration_ms: 1m}]}
  - type: fallback
    children:
      - {type: timeout, timeout_ms: 1, child: {type: wait, duration_ms: 1m}}
      - {type: wait, duration_ms: 0}
  - type: ensure
    child: {do: demo.move, description: Go to the ward, args: {duration_ms: 5m, stop_ms: 0}}
    cleanup: {type: fail, reason: door_shut}
    cleanup_timeout_ms: 1s
"""


@on_asyncio
async def test_no_panel_shows_a_generated_id(tmp_path):
    (tmp_path / "short.yaml").write_text(SHORT_FORMS)
    with serve_process("--workflows", tmp_path) as server:
        async with joined(server.url, size=(200, 70)) as operator:
            screens = [await operator.see("Go to the ward")]
            await operator.press("r")
            screens.append(await operator.see("base ← Go to the ward"))
            await operator.press("c")
            await operator.see("The mission gave up: door shut")
            for key in ["2", "3", "4", "g", *"j" * 11]:
                await operator.press(key)
                screens.append(operator.screen())
    assert "won by Wait" in screens[-1]
    assert [found for screen in screens for found in GENERATED_ID.findall(screen)] == []


@on_asyncio
async def test_the_behavior_view_comes_with_the_first_behavior_and_lists_no_idle_sense():
    with serve_process() as server:
        async with joined(server.url, size=(170, 44)) as operator:
            await operator.until(lambda: operator.app.model.behavior.view)
            await operator.press("b")
            assert "b behavior" not in await operator.see("3 Resources")
            server.start(one_step_json("behavior.play", name="nod", duration_ms=1))
            await operator.see("b behavior")
            await operator.press("b")
            assert "transcript" not in await operator.see("self_moving")
            server.http.post("/behavior/senses", json={"transcript": "Hello"}).raise_for_status()
            await operator.see("transcript")


@on_asyncio
async def test_a_robot_with_no_body_and_no_resource_has_no_panel_for_them(tmp_path):
    (rules := tmp_path / "rules.toml").touch()
    with serve_process("--profile", "deterministic-simulation", "--rules", rules) as server:
        async with joined(server.url, size=(170, 44)) as operator:
            await operator.see("b behavior")
            assert not re.search("Resources|Path|Senses|Queue", await operator.settled_screen())
            await operator.press("b")
            assert not re.search("Pose|Senses|doa|p pat", await operator.see("Decisions"))


@on_asyncio
async def test_the_queue_says_what_each_run_is_for_and_goes_on_as_a_whole():
    errand = document(DRIVE, name="Errand", priority=-5, inputs={"to_ward": {"type": "string"}})
    with serve_process() as server:
        server.start(document(DRIVE, name="First"))
        server.http.post("/runs", json=errand, params={"input.to_ward": "north"})
        async with joined(server.url) as operator:
            screen = await operator.see("It waits for “First” to end.")
            assert re.search("Errand to ward: north +priority -5", screen)
            await operator.press("2", "j")
            assert re.search(r"QUEUED  Errand +0\.0s", await operator.see("QUEUED  Errand"))
            server.http.post("/runs/pause")
            await operator.until(lambda: server.states() == ["paused", "paused"])
            await operator.see("Rules are held")
            await operator.settled_screen()
            await operator.press("O", "enter")
            await operator.see("Let every paused run go on")
            assert server.states() == ["paused", "paused"]
            await operator.press("y")
            await operator.until(lambda: server.states() == ["queued", "running"])
