"""The time that the computer slept counts towards a reading's age.

These run on the real clock, since a virtual one knows no sleep. No reading ages by itself in them.
"""

import time

import pytest
import trio

from roboarc import Interlock, Sense, ValueSpec
from roboarc.assembly import open_host
from roboarc.support.clock import time_with_sleep
from roboarc_profiles import mock
from tests.helpers.fake_robot import Script
from tests.helpers.workflows import node, step, wait, workflow
from tests.senses.robots import DOOR_SHUT, SensingRobot, guard

HOUR_S = 3600
DRIVE = step("drive", "move.base", timeout_ms=600_000)
GUARDED = guard("g", DOOR_SHUT, DRIVE)


@pytest.fixture
def suspend(monkeypatch):
    """Moves the system's clock that counts sleep, and not the one that Trio uses."""
    real, naps = time.clock_gettime, []
    monkeypatch.setattr(
        time, "clock_gettime", lambda it: real(it) + (it == time.CLOCK_BOOTTIME) * sum(naps)
    )
    return naps.append


def door_robot(**more):
    senses = {"door_open": Sense(ValueSpec("boolean"), HOUR_S * 1000)}
    return SensingRobot({"door_open": False}, senses=senses, **more)


async def test_the_clock_counts_it(suspend):
    before = time_with_sleep()
    suspend(HOUR_S)
    assert time_with_sleep() - before == pytest.approx(HOUR_S, abs=60)


@pytest.mark.parametrize(("naps", "started"), [(1, ["drive"]), (2, [])])
async def test_no_step_starts_on_a_reading_that_grew_too_old(suspend, naps, started):
    robot = door_robot(drive=Script(work_s=0))
    async with robot.open() as runtime:
        for _ in range(naps):
            run = runtime.start(workflow(wait("w", 0)))
            await run.result()
            suspend(0.6 * HOUR_S)
        await runtime.run(workflow(GUARDED))
    assert robot.started == started


@pytest.mark.parametrize("in_interlock", [False, True])
async def test_what_is_under_way_stops_on_waking_with_nothing_to_prompt_it(suspend, in_interlock):
    interlocks = [Interlock("door", DOOR_SHUT)] if in_interlock else []
    robot = door_robot(interlocks=interlocks, drive=Script(work_s=500, stop_s=0))
    async with robot.open() as runtime:
        run = runtime.start(workflow(DRIVE if in_interlock else GUARDED))
        await trio.sleep(0.25)
        suspend(2 * HOUR_S)
        with trio.fail_after(20):
            assert (await run.result()).state == ("canceled" if in_interlock else "failed")


async def test_a_reading_after_waking_is_fresh_and_sleep_is_no_absence(suspend):
    robot = door_robot(drive=Script(work_s=0))
    long_shut = {"field": "door_open", "op": "absent_for", "value": 600}
    async with open_host(robot.profile) as host:
        robot.runtime = host.runtime
        suspend(0.5 * HOUR_S)
        await host.runtime.run(workflow(guard("g", long_shut, DRIVE)))
        assert (robot.started, host.senses.state("door_open").age_ms // 60_000) == ([], 30)
        suspend(2 * HOUR_S)
        robot.site.sense(door_open=False)
        assert (await host.runtime.run(workflow(GUARDED))).state == "succeeded"


async def test_a_camera_and_a_recogniser_from_before_the_sleep_are_dead(suspend):
    quiet = {"any": [{"field": name, "op": "is_false"} for name in ("face", "transcript")]}
    async with open_host(mock.PROFILE) as host:
        host.senses.report({"frame_available": True, "name_mentioned": False})
        await trio.sleep(0.05)
        suspend(6)
        choice = workflow(node("if", "if", condition=quiet, then=wait("w", 0)))
        assert (await host.runtime.run(choice)).error.code == "sense_unknown"
