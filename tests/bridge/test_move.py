"""A move ends only on rest that no setpoint can still overtake."""

import pytest

from roboarc import BodyLimits, Pose, Reading
from roboarc_profiles.mock import MockBody
from tests.bridge.hosts import open_mock
from tests.bridge.late_setpoints import GOTO, NOD, LateBody, check_that_nothing_moves_after_the_end
from tests.helpers.workflows import cancel_after, quarantined, step, workflow


class ShakyBody(MockBody):
    """Its right antenna never keeps still."""

    def read(self):
        reading = super().read()
        return Reading(Pose(antenna_right=0.6 * (-1) ** reading.serial), reading.serial)


@pytest.mark.parametrize("seed", range(30))
async def test_nothing_moves_after_a_step_has_ended_however_late_setpoints_land(
    seed, autojump_clock
):
    await check_that_nothing_moves_after_the_end(seed)


async def test_a_gesture_that_is_still_on_its_way_is_not_judged_by_where_the_robot_is(
    autojump_clock,
):
    async with open_mock(LateBody(2.5)) as host:
        assert (await host.runtime.run(NOD)).state == "succeeded"


async def test_a_setpoint_that_outlasts_the_cleanup_leaves_the_stop_unconfirmed(autojump_clock):
    async with open_mock(LateBody(2.5)) as host:
        result, _ = await cancel_after(0.5, host.runtime.start(GOTO))
        assert (result.error.unconfirmed, quarantined(host.runtime)) == (True, ["head"])


@pytest.mark.parametrize(("tolerance", "confirmed"), [(1.0, False), (1.5, True)])
async def test_rest_is_judged_by_the_tolerance_of_each_axis(tolerance, confirmed, autojump_clock):
    body = ShakyBody()
    body.limits = BodyLimits(rest_tolerance=Pose(antenna_right=tolerance))
    async with open_mock(body) as host:
        run = host.runtime.start(workflow(step("wave", "motion.goto", antenna_right=30)))
        result, _ = await cancel_after(0.5, run)
        assert (result.state == "canceled") == confirmed
