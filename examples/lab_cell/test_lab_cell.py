"""Run these with `pytest` in this folder."""

from pathlib import Path

import lab_sdk
import trio
from lab_cell import PROFILE, Settings
from trio.testing import MockClock

from roboarc import CapabilityResult, load_workflow, open_runtime
from roboarc.testing import Act, check_profile, play

WEIGH = load_workflow(Path(__file__).with_name("weigh.yaml"))
SHUT = {"door_open": False}
IN_THEIR_SLOTS = {slot: slot for slot in lab_sdk.GRAMS}


def vials(*slots):
    return {"vials": [{"label": slot, "slot": slot, "expected": 12.5} for slot in slots]}


def verdicts(result):
    return [(row["grams"], row["verdict"]) for row in result.output["rows"]]


async def until(condition):
    with trio.fail_after(60):
        while not condition():  # noqa: ASYNC110 - the SDK has no event to wait for.
            await trio.sleep(0.002)


# The workflow, with stand-ins


def test_a_fault_of_the_cell_ends_the_run_and_parks_the_arm():
    no_room = CapabilityResult.failure("Something is on the balance.", reason="no_room")
    played = play(WEIGH, PROFILE, inputs=vials("A1", "A2"), steps={"load": no_room}, senses=SHUT)
    assert played.result.error.reason == "no_room"
    assert played.calls[-2:] == [("gripper.put", {}), ("arm.move", {"to": "home"})]


def test_nothing_moves_once_the_door_has_opened():
    door, slow = {"door_open": {0: False, 500: True}}, {"arm.move": Act(takes_ms=2000)}
    played = play(WEIGH, PROFILE, inputs=vials("A1"), steps=slow, senses=door)
    assert played.result.state != "succeeded"
    assert played.calls == [("arm.move", {"to": "A1"}), ("cell.stop", {})]


# The workflow and the adapter, in virtual time


def test_each_vial_gets_its_verdict_and_goes_back_to_its_slot(monkeypatch):
    cell = lab_sdk.simulate(trio.current_time)
    monkeypatch.setattr(lab_sdk, "simulate", lambda clock: cell)

    async def weigh():
        async with open_runtime(PROFILE) as runtime:
            return await runtime.run(WEIGH, vials("A2", "A3", "A4", "A6", "A1"))

    assert verdicts(trio.run(weigh, clock=MockClock(autojump_threshold=0))) == [
        (12.47, "good"),  # At the second reading.
        (None, "no_vial"),
        (11.62, "wrong_fill"),
        (None, "unsteady"),
        (12.51, "good"),
    ]
    assert cell.vials == IN_THEIR_SLOTS


# The adapter, in real time


def test_the_adapter_never_claims_a_stop_too_soon():
    cell = lab_sdk.connect("cell-1")
    steps = [
        {"do": "arm.move", "args": {"to": "A1"}},
        {"do": "gripper.take"},
        {"do": "gripper.put"},
        {"do": "arm.move", "args": {"to": "home"}},
    ]
    report = check_profile(
        PROFILE, steps, lambda: cell.arm.is_moving or cell.gripper.is_moving, moments=2, watch_ms=50
    )
    assert report.findings == []


def test_a_stop_all_halts_an_arm_that_another_program_moves():
    arm = lab_sdk.connect("cell-2").arm

    async def stop_it():
        async with open_runtime(PROFILE, settings=Settings("cell-2")) as runtime:
            arm.start(1000.0)
            runtime.stop_all()
            return (await runtime.stop_verdict()).verdict, arm.is_moving

    assert trio.run(stop_it) == ("confirmed", False)


def test_the_rack_is_finished_after_the_door_was_opened():
    cell = lab_sdk.connect("cell-3")

    async def interrupt():
        async with open_runtime(PROFILE, settings=Settings("cell-3")) as runtime:
            runtime.on_prompt(lambda prompt: runtime.answer(prompt.id, "Done"))
            run = runtime.start(WEIGH, vials("A1", "A4"))
            await until(lambda: "A4" not in cell.vials)
            lab_sdk.DOOR_FILE.touch()
            assert "door" in (await run.result()).canceled_by
            assert (await runtime.stop_verdict()).verdict == "confirmed"
            lab_sdk.DOOR_FILE.unlink()
            await until(lambda: runtime.status().resume_refusal is None)
            runtime.resume()
            rest = await runtime.resubmit(run.run_id, remaining=True, unfinished="redo")
            return await rest.result()

    assert verdicts(trio.run(interrupt)) == [(12.51, "good"), (11.62, "wrong_fill")]
    assert cell.vials == IN_THEIR_SLOTS
