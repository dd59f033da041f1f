"""Declared senses: zero is false, and unknown is neither true nor false."""

import pytest
import trio

from roboarc import Interlock, Sense, ValueSpec
from tests.helpers.fake_robot import Script
from tests.helpers.workflows import group, node, step, workflow
from tests.senses.robots import CHARGED, DOOR_SHUT, SensingRobot, guard

DRIVE = step("drive", "move.base", timeout_ms=60_000)
LOOK = step("look", "move.head")
LOW = {"field": "battery", "op": "le", "value": 20}
LONG_SHUT = {"field": "door_open", "op": "absent_for", "value": 3}


def choice(condition):
    return workflow(node("if", "if", condition=condition, then=DRIVE, **{"else": LOOK}))


def gate_robot(kind, first, **more):
    return SensingRobot({"gate": first}, senses={"gate": Sense(ValueSpec(kind), None)}, **more)


@pytest.mark.parametrize(
    ("kind", "true", "false"), [("integer", 1, 0), ("number", -0.5, 0.0), ("string", "0", "")]
)
@pytest.mark.parametrize("in_interlock", [False, True])
async def test_zero_and_empty_text_stop_the_robot(kind, true, false, in_interlock, autojump_clock):
    closed = {"field": "gate", "op": "is_true"}
    interlocks = [Interlock("gate", closed)] if in_interlock else []
    robot = gate_robot(kind, true, interlocks=interlocks, drive=Script(work_s=50))
    async with robot.open() as runtime:
        run = runtime.start(workflow(DRIVE if in_interlock else guard("g", closed, DRIVE)))
        await trio.sleep(1)
        robot.site.sense(gate=false)
        await run.result()
    assert robot["drive"].called("request_cancel") == [1]


@pytest.mark.parametrize(("test", "at"), [({"op": "is_false"}, 1), (LONG_SHUT, 4)])
async def test_a_wait_takes_zero_for_false(test, at, autojump_clock):
    robot = gate_robot("integer", 1)
    async with robot.open() as runtime:
        run = runtime.start(workflow(step("w", "sense.wait", **test | {"field": "gate"})))
        await trio.sleep(1)
        robot.site.sense(gate=0)
        assert ((await run.result()).state, trio.current_time()) == ("succeeded", at)


@pytest.mark.parametrize(
    "spec", [ValueSpec("integer", minimum=1), ValueSpec("string", enum=["open", "shut"])]
)
async def test_is_false_is_refused_for_a_sense_that_cannot_be_false(spec, autojump_clock):
    async with SensingRobot({}, senses={"gate": Sense(spec, None)}).open() as runtime:
        [issue] = runtime.validate(choice({"field": "gate", "op": "is_false"})).issues
    assert "never false" in issue.message


@pytest.mark.parametrize(
    ("condition", "started"),
    [
        (DOOR_SHUT, []),
        ({"field": "door_open", "op": "is_true"}, []),
        (LONG_SHUT, []),
        ({"all": [DOOR_SHUT, CHARGED]}, []),
        ({"any": [DOOR_SHUT, LOW]}, []),
        ({"all": [DOOR_SHUT, LOW]}, ["look"]),
        ({"any": [DOOR_SHUT, CHARGED]}, ["drive"]),
        ({"all": [CHARGED, {"any": [DOOR_SHUT, CHARGED]}]}, ["drive"]),
        ({"any": [LOW, {"all": [DOOR_SHUT, CHARGED]}]}, []),
    ],
)
async def test_an_if_fails_unless_what_is_known_decides(condition, started, autojump_clock):
    robot = SensingRobot({"battery": 80})
    async with robot.open() as runtime:
        await trio.sleep(5)
        error = (await runtime.run(choice(condition))).error
    assert robot.started == started
    if not started:
        assert (error.code, error.details["senses"]) == ("sense_unknown", ["door_open"])
        assert "door_open is unknown: it has never been reported" in error.message


async def test_a_loop_ends_when_the_sense_of_its_until_dies(autojump_clock):
    robot = SensingRobot(drive=Script(work_s=4))
    laps = node("laps", "repeat", count=9, until=LOW, child=DRIVE)
    async with robot.open() as runtime:
        result = await runtime.run(workflow(laps))
    assert (result.error.code, robot.started) == ("sense_unknown", ["drive"] * 3)


async def test_a_fallback_can_recover_from_an_unknown_sense(autojump_clock):
    robot = SensingRobot({})
    blind = node("if", "if", condition=CHARGED, then=DRIVE)
    root = node("or", "fallback", errors=["sense_unknown"], children=[blind, LOOK])
    async with robot.open() as runtime:
        await runtime.run(workflow(root))
    assert robot.started == ["look"]


async def test_an_absence_counts_only_while_the_sensor_lives(autojump_clock):
    robot = SensingRobot({}, drive=Script(work_s=50))
    guarded = workflow(guard("g", LONG_SHUT, DRIVE))
    async with robot.open() as runtime:
        await trio.sleep(5)
        assert (await runtime.run(guarded)).error.details["reason"] == "stale"
        robot.site.sense(door_open=False)
        assert (await runtime.run(guarded)).error.details["reason"] == "condition"
        await trio.sleep(3)
        assert (await runtime.run(guarded)).error.details["reason"] == "stale"
    assert robot["drive"].called("request_cancel") == [pytest.approx(7)]


async def test_a_wait_for_an_absence_fails_on_a_dead_sensor_and_ends_its_race(autojump_clock):
    robot = SensingRobot({"door_open": True}, drive=Script(work_s=50))
    race = group("race", "race", step("w", "sense.wait", **LONG_SHUT), DRIVE)
    async with robot.open() as runtime:
        result = await runtime.run(workflow(group("s", "sequence", race, LOOK)))
    assert (result.error.code, robot.started) == ("sense_unknown", ["drive"])
    assert robot["drive"].called("request_cancel") == [pytest.approx(13)]


async def test_any_other_wait_goes_on_until_there_is_a_reading(autojump_clock):
    robot = SensingRobot({})
    async with robot.open() as runtime:
        run = runtime.start(workflow(step("w", "sense.wait", **DOOR_SHUT)))
        await trio.sleep(60)
        robot.site.sense(door_open=False)
        assert ((await run.result()).state, trio.current_time()) == ("succeeded", 60)
