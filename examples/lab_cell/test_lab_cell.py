"""Run these with `pytest` in this folder."""

import time
from pathlib import Path

import lab_sdk
import trio
from lab_cell import PROFILE, Settings

from roboarc import CapabilityResult, open_runtime
from roboarc.testing import Act, check_profile, play

WEIGH = Path(__file__).with_name("weigh.yaml")
SHUT = {"door_open": False}
UNSTEADY = CapabilityResult.failure("The reading did not settle.", reason="unsteady")


def test_the_adapter_never_claims_a_stop_too_soon():
    cell = lab_sdk.connect("cell-1")
    steps = [
        {"do": "arm.move", "args": {"to": "rack"}},
        {"do": "gripper.set", "args": {"closed": True}},
        {"do": "balance.weigh"},
        {"do": "gripper.set", "args": {"closed": False}},
        {"do": "arm.move", "args": {"to": "home"}},
    ]
    report = check_profile(
        PROFILE, steps, lambda: cell.arm.is_moving or cell.gripper.is_moving, moments=3, watch_ms=50
    )
    assert report.findings == []


def test_a_stop_all_halts_an_arm_that_another_program_moves():
    arm = lab_sdk.connect("cell-2").arm

    async def stop_it():
        async with (
            open_runtime(PROFILE, settings=Settings("cell-2")) as runtime,
            trio.open_nursery() as nursery,
        ):
            nursery.start_soon(trio.to_thread.run_sync, arm.move, 100.0)
            await trio.to_thread.run_sync(wait_for_motion)
            runtime.stop_all()
            return (await runtime.stop_verdict()).verdict, arm.is_moving

    def wait_for_motion():
        while not arm.is_moving:
            time.sleep(0.01)

    assert trio.run(stop_it) == ("confirmed", False)


def test_an_unsteady_balance_is_read_again():
    readings = [CapabilityResult.success(grams=9.9), UNSTEADY, CapabilityResult.success(grams=10.2)]
    played = play(WEIGH, PROFILE, steps={"weigh": readings}, senses=SHUT)
    assert played.result.output == {"grams": [9.9, 10.2]}


def test_the_arm_parks_when_the_balance_never_settles():
    played = play(WEIGH, PROFILE, steps={"weigh": UNSTEADY}, senses=SHUT)
    assert played.result.error.reason == "unsteady"
    assert played.calls[-1] == ("arm.move", {"to": "home"})


def test_nothing_moves_once_the_door_has_opened():
    door = {"door_open": {0: False, 500: True}}
    played = play(WEIGH, PROFILE, steps={"arm.move": Act(takes_ms=2000)}, senses=door)
    assert played.result.state != "succeeded"
    assert played.calls == [("arm.move", {"to": "rack"}), ("cell.stop", {})]
