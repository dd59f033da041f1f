"""An interlock holds the whole host, and says why."""

import pytest
import trio

import roboarc
from roboarc import Interlock
from roboarc.assembly import open_host
from tests.helpers.fake_robot import Script
from tests.helpers.support import read_all
from tests.helpers.workflows import ensure, events_of, group, step, workflow
from tests.senses.robots import CHARGED, DOOR_SHUT, SensingRobot

DOOR = [Interlock("door", DOOR_SHUT)]
WHY = "door_open is true, and must be false"
DRIVE = step("drive", "move.base", timeout_ms=60_000)
LOOK = workflow(step("look", "move.head"), version=2)


async def asker_of_the_cancel(run):
    [cancel] = [event for event in await events_of(run) if event.type == "run.cancel_requested"]
    return cancel.data["requested_by"]


async def test_a_breach_of_one_moment_stops_all_until_a_person_resumes(autojump_clock):
    robot = SensingRobot(interlocks=DOOR, drive=Script(work_s=50))
    tidy = group("tidy", "sequence", step("park", "move.arm"), step("brake", "stop.base"))
    async with robot.open() as runtime:
        run = runtime.start(workflow(ensure("e", DRIVE, tidy)))
        await trio.sleep(1)
        robot.site.sense(door_open=True)
        robot.site.sense(door_open=False)
        assert await asker_of_the_cancel(run) == f"stop-all by interlock 'door' ({WHY})"
        assert (robot["drive"].called("request_cancel"), robot.started) == ([1], ["drive", "brake"])
        with pytest.raises(roboarc.Stopped, match=WHY):
            runtime.start(LOOK)
        runtime.resume()
        assert (await runtime.run(LOOK)).state == "succeeded"


async def test_until_it_holds_only_stops_start_and_resume_is_refused(autojump_clock):
    robot = SensingRobot({"door_open": True}, DOOR)
    async with robot.open() as runtime:
        with pytest.raises(roboarc.Stopped, match=f"interlock 'door' does not hold: {WHY}"):
            runtime.resume()
        with pytest.raises(roboarc.Stopped, match=WHY):
            runtime.start(LOOK, queue=True)
        assert (await runtime.run(workflow(step("brake", "stop.base")))).state == "succeeded"


async def test_it_leaves_a_paused_mission_paused_and_pauses_the_queue(autojump_clock):
    robot = SensingRobot(interlocks=DOOR, drive=Script(work_s=50))
    async with robot.open() as runtime:
        runs = [runtime.start(workflow(DRIVE)) for _ in range(3)]
        await trio.sleep(1)
        runs[0].pause()
        runs[1].pause()
        await trio.sleep(1)
        assert [run.state for run in runs] == ["paused", "paused", "queued"]
        robot.site.sense(door_open=True)
        await trio.sleep(1)
        assert [run.state for run in runs] == ["paused"] * 3
        for run in runs:
            with pytest.raises(roboarc.Stopped, match=WHY):
                run.continue_()
    assert robot.started == ["drive"]


async def test_a_sensor_that_dies_breaks_it(autojump_clock):
    robot = SensingRobot(interlocks=DOOR, drive=Script(work_s=50))
    async with robot.open() as runtime:
        assert "door_open is unknown" in await asker_of_the_cancel(runtime.start(workflow(DRIVE)))
        robot.site.sense(door_open=False)
        assert runtime.resources().stopped
    assert robot["drive"].called("request_cancel") == [pytest.approx(10)]


@pytest.mark.parametrize("by_a_person_too", [False, True])
async def test_a_first_reading_lifts_only_its_own_latch(by_a_person_too, autojump_clock):
    robot = SensingRobot({}, DOOR)
    async with robot.open() as runtime:
        with pytest.raises(roboarc.Stopped, match="never been reported"):
            runtime.start(LOOK)
        if by_a_person_too:
            runtime.stop_all()
        robot.site.sense(door_open=False)
        assert runtime.resources().stopped == by_a_person_too


@pytest.mark.parametrize("first", [{}, {"battery": 80}], ids=["another is awaited", "alone"])
async def test_a_first_reading_that_breaks_it_needs_a_person(first, autojump_clock):
    robot = SensingRobot(first, [Interlock("site", {"all": [DOOR_SHUT, CHARGED]})])
    async with open_host(robot.profile) as host:
        robot.site.sense(door_open=True)
        assert [each.cause for each in host.arbiter.latched.causes] == ["interlock"]
        robot.site.sense(door_open=False, battery=80)
        told = read_all(host.log.announcements)
        assert (host.arbiter.stopped, "resumed" in [each.kind for each in told]) == (True, False)


async def test_a_profile_stops_all_from_its_own_thread_with_a_reason():
    robot = SensingRobot(drive=Script(work_s=50, stop_s=0))
    async with robot.open() as runtime:
        run = runtime.start(workflow(DRIVE))
        await trio.to_thread.run_sync(robot.site.stop_all, "the bumper is pressed")
        assert "(the bumper is pressed)" in await asker_of_the_cancel(run)
        with pytest.raises(roboarc.Stopped, match="the bumper is pressed"):
            runtime.start(LOOK)
