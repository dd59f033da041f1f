import pytest
import trio

from roboarc import State
from tests.helpers.support import require_reachy2_sdk
from tests.profiles.robots import arm_step, open_reachy, outcome, until

require_reachy2_sdk()

from roboarc_profiles.reachy2.endpoint import server  # noqa: E402
from tests.profiles.reachy2.arms import (  # noqa: E402
    FORWARD,
    NUDGE,
    add_noise,
    angles,
    freeze_joints,
    round_readings,
    until_moving,
)

SHAKY_WRIST = [0, 0, 0, 0, 0, 0, 2]


async def assert_no_end(run):
    await trio.sleep(1)  # Three times as long as it takes to see rest.
    assert not run.done


@pytest.mark.parametrize("capability", ["goto", "pose_joints"])
async def test_rest_is_seen_through_noise(endpoint, capability):
    add_noise(endpoint, "left", 0.08)
    async with open_reachy(endpoint.port) as host:
        result = await outcome(host, arm_step(capability, "left", NUDGE, 100))
    assert result.state is State.SUCCEEDED


async def test_each_joint_has_its_own_tolerance(endpoint):
    add_noise(endpoint, "left", SHAKY_WRIST)
    pose = arm_step("pose_joints", "left", NUDGE, 100)
    other = {"rest_tolerance_deg": {"wrist_roll": 5}}
    async with open_reachy(endpoint.port, cleanup_ms=50, settings=other) as host:
        await assert_no_end(host.runtime.start(pose))
    right = {"rest_tolerance_deg": {"wrist_yaw": 5}}
    async with open_reachy(endpoint.port, settings=right) as host:
        for resource in ("left_arm", "arm_motion"):  # The robot's store has kept the quarantine.
            assert host.runtime.release(resource)
        assert (await outcome(host, pose)).error is None


@pytest.mark.parametrize("frozen", ["before the goto", "in mid-motion"])
async def test_cached_joints_under_a_fresh_stamp_are_not_rest(endpoint, frozen):
    round_readings(endpoint, "left")
    async with open_reachy(endpoint.port, cleanup_ms=1000) as host:
        if frozen == "before the goto":
            thaw = freeze_joints(endpoint, "left")
        run = host.runtime.start(arm_step("goto", "left", FORWARD, 5000))
        await until(lambda: angles(endpoint, "left")[0] < -5)
        if frozen == "in mid-motion":
            thaw = freeze_joints(endpoint, "left")
        run.cancel()
        result = await run.result()
        assert (result.state, host.arbiter.is_quarantined("left_arm")) == (State.FAILED, True)
        thaw()
        await until(lambda: not host.arbiter.is_quarantined("left_arm"))


async def test_only_a_simulator_is_believed_when_its_readings_repeat(endpoint, monkeypatch):
    round_readings(endpoint, "left")
    nudge = arm_step("goto", "left", NUDGE, 100)
    async with open_reachy(endpoint.port) as host:
        for _ in range(2):
            assert (await outcome(host, nudge)).state is State.SUCCEEDED

    monkeypatch.setattr(server, "CORE_MODE", "REAL")
    freeze_joints(endpoint, "left")
    async with open_reachy(
        endpoint.port, cleanup_ms=50, settings={"allow_real_robot": True}
    ) as host:
        await assert_no_end(host.runtime.start(nudge))


async def test_rest_does_not_count_while_a_setpoint_is_in_flight(endpoint, monkeypatch):
    in_flight, land = [], server.Service.set_goals

    def acknowledge(service, commands):
        in_flight.append((service, commands))
        return server.Empty()

    monkeypatch.setattr(server.Service, "set_goals", acknowledge)
    add_noise(endpoint, "left", 0.001)
    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(arm_step("pose_joints", "left", NUDGE, 100))
        await until(lambda: len(in_flight) == 2)
        land(*in_flight[0])
        await until_moving(endpoint, "left")
        await assert_no_end(run)
        land(*in_flight[1])
        assert (await run.result()).state is State.SUCCEEDED
    assert angles(endpoint, "left") == pytest.approx(NUDGE, abs=0.5)


async def test_a_goto_that_never_left_the_queue_is_canceled(endpoint):
    with endpoint.world.up_to_date():
        endpoint.world.queue_goto("left", [0.0] * 7, 0.001, float)  # Another client jams it.
    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(arm_step("goto", "left", FORWARD, 100))
        await until(lambda: len(endpoint.world.gotos) == 2)
        await trio.sleep(0.2)
        run.cancel()
        assert (await run.result()).state is State.CANCELED
