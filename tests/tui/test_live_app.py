"""The dashboard against a real host."""

import asyncio
import signal

import pytest
from textual import events

from tests.helpers import hearsay_robot
from tests.helpers.served import serve_process
from tests.helpers.workflows import for_each, json_lines, list_of, one_step_json, save, step
from tests.tui.pilot import joined, on_asyncio

LONG_MOVE = one_step_json("demo.move", duration_ms=600_000, stop_ms=0)


@pytest.fixture
def server():
    with serve_process("--cleanup-ms", 2500) as server:
        yield server


@on_asyncio
async def test_a_stop_that_nothing_measures_is_only_reported():
    with serve_process(command=(*hearsay_robot.COMMAND, "serve")) as server:
        server.http.post("/runs", json=LONG_MOVE)
        async with joined(server.url, size=(160, 24)) as operator:
            await operator.see("base ←")
            await operator.press("c")
            screen = await operator.see("stopped: ")
    assert "stopped: Reported" in screen
    assert hearsay_robot.CAVEAT in screen


@on_asyncio
async def test_a_run_is_started_with_its_inputs_canceled_and_exported(
    server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    drive = step("drive", "demo.move", bind={"duration_ms": "inputs.ms"}, stop_ms=1500)
    save(tmp_path, drive, inputs={"ms": {"type": "duration_ms"}})
    async with joined(server.url, tmp_path) as operator:
        await operator.see("READY")
        await operator.press("r", "enter")
        await operator.see("Ms is required")
        assert server.states() == []
        await operator.press(*"99s", "enter")
        await operator.see("base ← drive")
        # Look meanwhile, since the pilot's press may outlast the stop.
        _, screen = await asyncio.gather(operator.press("c"), operator.see("left to confirm it"))
        assert "CANCELED" not in screen
        await operator.see("stopped: Confirmed")
        assert server.states() == ["canceled"]
        await operator.press("e")
        await operator.see("Wrote the trace")
    [trace] = tmp_path.glob("*.jsonl")
    assert json_lines(trace.read_text())[0]["data"]["inputs"] == {"ms": 99000}


@on_asyncio
async def test_a_list_is_typed_as_json_and_the_output_is_shown(server, tmp_path):
    echo = step("echo", "demo.instant_success", bind={"value": "name"})
    loop = for_each("each", "inputs.names", "name", echo, "echo.value")
    save(tmp_path, loop, inputs={"names": list_of("string")}, outputs={"said": "each.collected"})
    async with joined(server.url, tmp_path) as operator:
        await operator.see("READY")
        await operator.press("r")
        await operator.see("a list, each text, as JSON")
        await operator.press(*'["A","b"]', "enter", "enter")
        assert "name b (2 of 2)" in await operator.see("said: 2 rows")


@on_asyncio
async def test_a_job_that_has_not_ended_is_started_again_only_after_a_yes(server, tmp_path):
    save(tmp_path, step("drive", "demo.move", duration_ms=600_000), version=2)
    async with joined(server.url, tmp_path) as operator:
        await operator.see("READY")
        await operator.press("enter")
        await operator.see("RUNNING")
        await operator.press("enter", "enter")
        await operator.see("has not ended")
        assert len(server.states()) == 1
        await operator.press("y")
        await operator.until(lambda: len(server.states()) == 2)


@on_asyncio
async def test_stop_all_works_from_every_screen_and_a_resume_asks(server):
    def latched():
        return server.http.get("/resources").json()["stopped"]

    async with joined(server.url) as operator:
        for keys in (["x"], ["?", "x"], ["/", "x", "ctrl+x", "escape"], ["b", "x"]):
            await operator.see("stop-all off")
            await operator.press(*keys)
            assert "STOP-ALL LATCHED" in await operator.see("Stopped: confirmed")
            await operator.press("u")
            await operator.see("Lift the stop-all?")
            assert latched()
            await operator.press("y")
        await operator.until(lambda: not latched())


@on_asyncio
async def test_a_frozen_host_reads_as_stale_and_a_cancel_as_undelivered_until_it_thaws(server):
    run_id = server.start(LONG_MOVE)
    async with joined(server.url) as operator:
        await operator.see("RUNNING")
        server.process.send_signal(signal.SIGSTOP)
        await operator.press("c")
        await operator.see("STALE")
        assert "CANCELED" not in await operator.see("cancel NOT delivered")
        server.process.send_signal(signal.SIGCONT)
        await operator.see("CANCELED")
        assert operator.app.model.events == server.http.get(f"/runs/{run_id}").json()["last_seq"]


@on_asyncio
async def test_a_run_that_died_with_its_host_has_an_unknown_outcome(server):
    server.start(LONG_MOVE)
    async with joined(server.url) as operator:
        await operator.see("RUNNING")
        server.process.kill()
        await operator.see("STALE")
        with serve_process("--port", server.port):
            assert "CANCELED" not in await operator.see("outcome UNKNOWN")


@on_asyncio
async def test_read_only_sends_nothing_and_quitting_leaves_the_host_alone(server):
    server.start(LONG_MOVE)
    async with joined(server.url, read_only=True) as operator:
        await operator.see("RUNNING")
        await operator.press("c", "x")
        await operator.see("Nothing was sent")
        await operator.press("q")
    assert server.states() == ["running"]


@on_asyncio
async def test_an_edited_file_is_picked_up_and_text_stays_text(server, tmp_path):
    save(tmp_path, step("it", "demo.fial"))
    async with joined(server.url, tmp_path, size=(200, 50)) as operator:
        assert "Did you mean 'demo.fail'?" in await operator.see("CAN'T RUN")
        save(tmp_path, step("it", "demo.fail", message="\x1b[2J[/]"), name="[bold]B[/bold]")
        await operator.see("READY  [bold]B[/bold]")
        await operator.press("enter")
        assert "\x1b" not in await operator.see(r"(capability_failed): \x1b[2J[/]")
        await operator.press("/", *"failed", "enter")
        await operator.until(lambda: "node.started" not in operator.screen())


@on_asyncio
async def test_a_test_sense_sets_off_a_rule_in_the_behavior_view(tmp_path):
    (tmp_path / "rules.toml").touch()
    with serve_process("--rules", tmp_path / "rules.toml") as server:
        async with joined(server.url, size=(120, 30)) as operator:
            await operator.see("b behavior")
            await operator.press("b", "p")
            await operator.see("fired → pet-reaction")
            await operator.see("head     ● pet-reaction")
            server.start(one_step_json("speech.say", text="Good morning"))
            await operator.see("“Good morning”")


@pytest.mark.parametrize(("last_key", "frames"), [("question_mark", 1), ("x", 0)])
@on_asyncio
async def test_a_held_key_costs_one_frame_and_a_stop_behind_it_waits_for_none(
    server, monkeypatch, last_key, frames
):
    monkeypatch.setattr("roboarc_tui.app.FRAME_S", 3600)
    async with joined(server.url) as operator:
        app, painted = operator.app, []
        await operator.settled_screen()
        monkeypatch.setattr(app, "paint", lambda: painted.append(app.screen))
        for key in ["j"] * 200 + [last_key]:
            app.post_message(events.Key(key, None))
        await operator.until(lambda: app.model.board.stopped or set(painted) - {app.main})
        assert len(painted) == frames


@on_asyncio
async def test_the_outcome_is_drawn_while_the_stop_key_is_held(server, monkeypatch):
    monkeypatch.setattr("roboarc_tui.app.FRAME_S", 0.5)  # So that keys surely outpace frames.
    server.start(LONG_MOVE)
    async with joined(server.url) as operator:
        await operator.see("RUNNING")

        def hold():
            operator.app.post_message(events.Key("x", None))
            return "CANCELED" in operator.screen()

        await operator.until(hold)
        assert server.states() == ["canceled"]
