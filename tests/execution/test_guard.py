import pytest
import trio

import roboarc
from roboarc.assembly import open_host
from roboarc_profiles import mock
from tests.helpers.fake_robot import NEVER, Script
from tests.helpers.workflows import ensure, events_of, group, node, step, wait, workflow
from tests.senses.robots import CHARGED, DOOR_SHUT, SensingRobot, guard

DRIVE = step("drive", "move.base", timeout_ms=60_000)
LONG = Script(work_s=50)
TIDY = group("tidy", "sequence", step("park", "move.arm"), step("brake", "stop.base"))


def mission(root, **top):
    return workflow(root, **top)


def why(result):
    return result.state, result.error.code, result.error.details.get("reason")


async def run_and_report(robot, root, *readings):
    """Each of `readings` is reported, in one instant, half a second into the run."""
    async with robot.open() as runtime:
        run = runtime.start(mission(root))
        await trio.sleep(0.5)
        for each in readings:
            robot.site.sense(**each)
        return await run.result(), await events_of(run)


async def test_a_guard_that_holds_has_its_childs_outcome(autojump_clock):
    result, _ = await run_and_report(SensingRobot(), guard("g", CHARGED, DRIVE), {"battery": 21})
    assert result.state == "succeeded"


@pytest.mark.parametrize(
    ("first", "reason"),
    [({"door_open": True}, "condition"), ({}, "stale")],
    ids=["open", "unknown"],
)
async def test_the_child_is_never_called_unless_the_condition_holds(first, reason, autojump_clock):
    robot = SensingRobot(first)
    result, _ = await run_and_report(robot, guard("g", DOOR_SHUT, ensure("e", DRIVE, TIDY)))
    assert (why(result), robot.started) == (("failed", "guard_tripped", reason), [])


async def test_a_reading_that_lasts_one_moment_trips_it_in_that_moment(autojump_clock):
    robot = SensingRobot(drive=LONG)
    blip = {"battery": 15}, {"battery": 80}
    result, events = await run_and_report(robot, guard("g", CHARGED, DRIVE), *blip)
    assert why(result) == ("failed", "guard_tripped", "condition")
    assert result.error.message == "Guard 'g' tripped: battery is 15, and must be above 20."
    assert robot["drive"].called("request_cancel") == [0.5]
    assert (events[1].data["readings"], result.error.details["readings"]) == (
        {"battery": 80},
        {"battery": 15},
    )


async def test_a_sensor_that_dies_trips_it_as_stale(autojump_clock):
    robot = SensingRobot(drive=LONG)
    result, _ = await run_and_report(robot, guard("g", DOOR_SHUT, DRIVE), {"door_open": False})
    assert why(result) == ("failed", "guard_tripped", "stale")
    assert robot["drive"].called("request_cancel") == [pytest.approx(10.5)]


async def test_only_stops_run_inside_a_tripped_guard_and_a_cleanup_outside_it_moves(autojump_clock):
    robot = SensingRobot(drive=LONG)
    inside = guard("g", DOOR_SHUT, ensure("inner", DRIVE, TIDY))
    root = ensure("outer", inside, step("look", "move.head"))
    result, _ = await run_and_report(robot, root, {"door_open": True})
    assert (why(result)[1], robot.started) == ("guard_tripped", ["drive", "brake", "look"])


async def test_a_trip_cuts_the_cleanup_that_follows_a_cancel(autojump_clock):
    robot = SensingRobot(drive=LONG)
    async with robot.open() as runtime:
        run = runtime.start(mission(guard("g", DOOR_SHUT, ensure("e", DRIVE, TIDY))))
        await trio.sleep(0.5)
        run.cancel()
        await trio.sleep(0.5)
        robot.site.sense(door_open=True)
        assert why(await run.result())[1] == "guard_tripped"
    assert robot["park"].called("request_cancel") == [0.4]


async def test_a_trip_spares_a_stop_that_is_under_way_in_a_cleanup(autojump_clock):
    robot = SensingRobot(drive=Script(work_s=0.25))
    root = ensure("e", DRIVE, guard("g", DOOR_SHUT, step("brake", "stop.base")))
    result, _ = await run_and_report(robot, root, {"door_open": True})
    assert (robot["brake"].called("request_cancel"), result.error.unconfirmed) == ([], False)


async def test_an_unconfirmed_stop_outranks_the_trip_and_is_not_recovered_from(autojump_clock):
    robot = SensingRobot(drive=Script(work_s=50, stop_s=NEVER))
    root = group("or", "fallback", guard("g", DOOR_SHUT, DRIVE), step("look", "move.head"))
    result, _ = await run_and_report(robot, root, {"door_open": True})
    assert (why(result)[1], robot.started) == ("cancellation_incomplete", ["drive"])


async def test_a_stop_all_cuts_the_cleanups_inside_a_guard_that_holds(autojump_clock):
    robot = SensingRobot(drive=LONG)
    async with robot.open() as runtime:
        run = runtime.start(mission(guard("g", DOOR_SHUT, ensure("e", DRIVE, TIDY))))
        await trio.sleep(0.5)
        runtime.stop_all()
        assert ((await run.result()).state, robot.started) == ("canceled", ["drive", "brake"])


async def test_any_holds_while_one_part_does_though_another_is_unknown(autojump_clock):
    robot = SensingRobot({"battery": 80})
    result, _ = await run_and_report(robot, guard("g", {"any": [DOOR_SHUT, CHARGED]}, DRIVE))
    assert result.state == "succeeded"


async def test_a_posted_face_trips_a_guard_ahead_of_its_tick(autojump_clock):
    alone = guard("g", {"field": "face", "op": "is_false"}, wait("pause", 5000))
    async with open_host(mock.PROFILE) as host:
        host.senses.report({"frame_available": True})
        run = host.runtime.start(mission(alone))
        await trio.sleep(0.505)
        host.senses.report({"face": "Ada"})
        assert why(await run.result()) == ("failed", "guard_tripped", "condition")
        assert trio.current_time() == pytest.approx(0.505)


async def test_if_and_until_read_senses_and_the_trace_has_the_readings(autojump_clock):
    low = {"field": "battery", "op": "lt", "value": -5}
    laps = node("laps", "repeat", count=9, until=low, child=wait("pause", 200))
    root = group("root", "sequence", laps, node("if", "if", condition=low, then=DRIVE))
    robot = SensingRobot()
    _, events = await run_and_report(robot, root, {"battery": -7.5})
    told = [(e.node_id, e.data["fields"]["readings"]["battery"]) for e in events if e.type == "log"]
    assert told == [("laps", 80), ("laps", 80), ("laps", -7.5), ("if", -7.5)]
    assert robot.started == ["drive"]


@pytest.mark.parametrize(
    ("test", "code", "words"),
    [
        (("batery", "gt", 20), "unknown_sense", "Did you mean 'battery'?"),
        (("battery", "gt", "20"), "invalid_sense_test", "needs a number"),
        (("battery", "gt", 100), "invalid_sense_test", "no further than 100"),
        (("doa", "is_false", None), "invalid_sense_test", "never absent"),
        (("door_open", "ne", "true"), "invalid_sense_test", "always differs"),
        (("transcript", "ne", "stop"), "momentary_guard", "trips at once"),
    ],
)
async def test_a_condition_that_cannot_mean_what_it_says_is_named(
    test, code, words, autojump_clock
):
    condition = dict(zip(("field", "op", "value"), test, strict=True))
    async with roboarc.open_runtime() as runtime:
        [issue] = runtime.validate(mission(guard("g", condition, wait("w", 1)))).issues
    assert (issue.code, issue.path, words in issue.message) == (code, "node:g.while", True)


async def test_a_guard_keeps_watching_while_its_run_is_paused(autojump_clock):
    robot = SensingRobot(drive=LONG)
    root = group("or", "fallback", guard("g", DOOR_SHUT, ensure("e", DRIVE, TIDY)), wait("w", 1))
    async with robot.open() as runtime:
        run = runtime.start(mission(root))
        await trio.sleep(0.5)
        run.pause()
        await trio.sleep(1)
        robot.site.sense(door_open=True)
        robot.site.sense(door_open=False)
        await trio.sleep(5)
        assert (run.state, robot.started) == ("paused", ["drive", "brake"])
        run.continue_()
        assert ((await run.result()).state, robot.started) == ("succeeded", ["drive", "brake"])


async def test_a_queued_missions_guard_is_judged_when_its_turn_comes(autojump_clock):
    robot = SensingRobot()
    async with robot.open() as runtime:
        runtime.start(mission(step("first", "move.base")))
        second = runtime.start(mission(guard("g", DOOR_SHUT, DRIVE)))
        await trio.sleep(0.5)
        robot.site.sense(door_open=True)
        assert second.state == "queued"
        assert (why(await second.result())[1], robot.started) == ("guard_tripped", ["first"])
