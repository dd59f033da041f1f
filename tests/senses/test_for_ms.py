"""A guard or an interlock whose test may fail for a while; and `not`, `within` and `{ref}`."""

import pytest
import trio

import roboarc
from roboarc import Interlock
from tests.helpers.fake_robot import Script
from tests.helpers.workflows import node, step, wait, workflow
from tests.senses.robots import ALL_WELL, CHARGED, DOOR_SHUT, SensingRobot, guard

DRIVE = step("drive", "move.base", timeout_ms=60_000)
OPEN = {"field": "door_open", "op": "is_true"}
FORMS = [DOOR_SHUT | {"for_ms": "2s"}, {"not": OPEN | {"for_ms": 2000}}]
LEAST = {"least": {"type": "number", "default": 50}}
ABOVE_THE_INPUT = {"field": "battery", "op": "gt", "value": {"ref": "inputs.least"}}


async def drive_while(condition, where, readings, first=ALL_WELL, **top):
    """Drive for 8 s. Return the result, and when the drive began and was asked to stop."""
    interlocks = [Interlock("door", condition)] if where == "interlock" else []
    robot = SensingRobot(first, interlocks, drive=Script(work_s=8))
    async with robot.open() as runtime:
        root = DRIVE if interlocks else guard("g", condition, DRIVE)
        run = runtime.start(workflow(root, **top))
        for at, values in readings.items():
            await trio.sleep_until(at)
            robot.site.sense(**values)
        result = await run.result()
    drives = [each for each in robot.motions if each.node_id == "drive"]
    return result, [(it.began_at, *map(round, it.called("request_cancel"))) for it in drives]


@pytest.mark.parametrize("where", ["guard", "interlock"])
@pytest.mark.parametrize("condition", FORMS, ids=["plain", "under not"])
@pytest.mark.parametrize(
    ("doors", "stopped"),
    [
        ({1: True}, [3]),
        ({1: True, 2: True, 2.5: True}, [3]),
        ({1: True, 2.9: False, 3: True, 4.9: False}, []),
        ({1: True, 2: False, 4: True}, [6]),
        ({1: None}, [1]),
        ({1: True, 2: None}, [2]),
    ],
    ids=["open", "reported again", "flickers", "opens again", "unknown", "open, then unknown"],
)
async def test_it_trips_once_it_has_failed_that_long_or_is_unknown(
    where, condition, doors, stopped, autojump_clock
):
    readings = {at: {"door_open": value} for at, value in doors.items()}
    _, drives = await drive_while(condition, where, readings)
    assert drives == [(0, *stopped)]


@pytest.mark.parametrize(
    ("readings", "drives", "state"),
    [({1: {"door_open": False}}, [(1,)], "succeeded"), ({}, [], "failed")],
)
async def test_nothing_begins_on_a_test_that_is_failing(readings, drives, state, autojump_clock):
    result, seen = await drive_while(FORMS[0], "guard", readings, first={"door_open": True})
    assert (result.state, seen) == (state, drives)


async def test_a_guard_that_waits_to_begin_can_be_paused_and_cancelled(autojump_clock):
    robot = SensingRobot({"door_open": True})
    async with robot.open() as runtime:
        run = runtime.start(workflow(guard("g", FORMS[0], DRIVE)))
        await trio.sleep(0.5)
        run.pause()
        await trio.sleep(0.1)
        robot.site.sense(door_open=False)
        await trio.sleep(0.4)
        assert run.state == "paused"
        run.cancel()
        assert ((await run.result()).state, robot.started) == ("canceled", [])


@pytest.mark.parametrize("rest", ["pause", "making way"])
@pytest.mark.parametrize(
    ("shuts", "began", "state"), [(1, [0, 4], "succeeded"), (3, [0], "failed")]
)
async def test_a_run_goes_on_only_once_its_test_passes(rest, shuts, began, state, autojump_clock):
    robot = SensingRobot(drive=Script(work_s=4))
    async with robot.open() as runtime:
        run = runtime.start(workflow(guard("g", FORMS[0], [node("here", "checkpoint"), DRIVE])))
        await trio.sleep(1)
        if rest == "pause":
            run.pause()
        else:
            urgent = [wait("w", "1h"), step("other", "move.base")]
            urgent = runtime.start(workflow(urgent), priority=10)
        await trio.sleep_until(2.5)
        robot.site.sense(door_open=True)
        await trio.sleep_until(3)
        run.continue_() if rest == "pause" else urgent.cancel()
        await trio.sleep(shuts)
        robot.site.sense(door_open=False)
        assert (await run.result()).state == state
    assert [each.began_at for each in robot.motions] == began


async def test_an_interlock_excuses_nothing_at_the_start_or_in_a_resume(autojump_clock):
    robot = SensingRobot({"door_open": True}, [Interlock("door", FORMS[0])])
    async with robot.open() as runtime:
        assert runtime.status().stopped
        robot.site.sense(door_open=False)
        robot.site.sense(door_open=True)
        with pytest.raises(roboarc.Stopped, match="door_open is true"):
            runtime.resume()
        robot.site.sense(door_open=False)
        runtime.resume()
        assert not runtime.status().stopped


async def test_a_guard_compares_with_an_input_and_says_its_value(autojump_clock):
    readings = {1: {"battery": 51}, 2: {"battery": 50}}
    result, drives = await drive_while(ABOVE_THE_INPUT, "guard", readings, inputs=LEAST)
    assert drives == [(0, 2)]
    assert result.error.message == "Guard 'g' tripped: battery is 50, and must be above 50."


async def test_start_when_compares_with_an_input(autojump_clock):
    top = {"inputs": LEAST, "start_when": ABOVE_THE_INPUT}
    first = {**ALL_WELL, "battery": 40}
    _, drives = await drive_while(CHARGED, "guard", {1: {"battery": 60}}, first, **top)
    assert drives == [(1,)]


async def test_the_opposite_of_unknown_is_unknown(autojump_clock):
    result, drives = await drive_while({"not": OPEN}, "guard", {}, first={})
    assert (result.error.reason, drives) == ("stale", [])
    choice = node("if", "if", condition={"not": OPEN}, then=DRIVE, **{"else": wait("no", 1)})
    async with SensingRobot({}).open() as runtime:
        assert (await runtime.run(workflow(choice))).error.code == "sense_unknown"


async def test_a_message_says_what_a_not_asks_for(autojump_clock):
    near = {"field": "battery", "op": "within", "value": 80, "percent": 5}
    result, _ = await drive_while({"not": near}, "guard", {})
    assert "battery is 80, and must not be within 5% of 80" in result.error.message


async def test_sense_wait_takes_a_written_duration_for_a_sense_that_is_one(autojump_clock):
    senses = {"left": roboarc.Sense(roboarc.ValueSpec("duration_ms"), None)}
    root = step("wait", "sense.wait", field="left", op="lt", value="2m")
    async with SensingRobot({"left": 119_999}, senses=senses).open() as runtime:
        assert (await runtime.run(workflow(root))).state == "succeeded"


async def test_sense_wait_waits_until_a_reading_is_within_a_margin(autojump_clock):
    root = step("wait", "sense.wait", field="battery", op="within", value=37, tolerance=0.5)
    async with (robot := SensingRobot()).open() as runtime:
        run = runtime.start(workflow(root, outputs={"seen": "wait.value"}))
        for reading in (38, 37.5):
            await trio.sleep(1)
            robot.site.sense(battery=reading)
        assert (await run.result()).output == {"seen": 37.5}
