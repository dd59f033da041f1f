import math

import pytest
import trio

from roboarc import State, load_workflow
from tests.helpers.support import ROOT, require_reachy2_sdk
from tests.helpers.workflows import one_step
from tests.profiles.robots import arm_step, events, open_reachy, outcome, until

require_reachy2_sdk()

from roboarc_profiles.reachy2.endpoint import world  # noqa: E402
from tests.profiles.cancel_trials import cancel_arm  # noqa: E402
from tests.profiles.reachy2.arms import FORWARD, angles, turn_off, until_moving  # noqa: E402

REACH = [-40, 25, -15, -70, -10, -15, -30]
PAST_THE_WRIST_LIMIT = [0, 0, 0, 0, 40, 0, 0]


@pytest.mark.parametrize("capability", ["goto", "pose_joints"])
@pytest.mark.parametrize("duration_ms", [0, 200])
async def test_a_move_that_succeeds_has_arrived(endpoint, capability, duration_ms):
    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(arm_step(capability, "left", REACH, duration_ms))
        assert (await run.result()).state is State.SUCCEEDED
        assert angles(endpoint, "left") == pytest.approx(REACH, abs=0.5)
    assert angles(endpoint, "right") == pytest.approx([0] * 7, abs=0.5)
    assert (await events(run, "node.finished"))[0]["output"] == {"side": "left", "completed": True}
    last = (await events(run, "capability.progress"))[-1]
    assert (last["stage"], last["percent"], last["source"]) == ("posing", 100, "estimated")


async def test_a_gesture_is_mirrored_on_the_right_arm(endpoint):
    async with open_reachy(endpoint.port) as host:
        present = one_step("reachy.arm.gesture", gesture="present", side="right", duration_ms=200)
        run = host.runtime.start(present)
        await run.result()
    assert angles(endpoint, "right") == pytest.approx([30, -35, 20, -55, 0, -20, 0], abs=0.5)
    output = (await events(run, "node.finished"))[0]["output"]
    assert output == {"gesture": "present", "side": "right", "completed": True}


async def test_a_goto_that_cannot_arrive_fails_and_names_the_joint(endpoint):
    async with open_reachy(endpoint.port) as host:
        error = (await outcome(host, arm_step("goto", "left", PAST_THE_WRIST_LIMIT, 100))).error
    assert error.message == "The robot aborted the goto, and wrist_roll is at 20° instead of 40°."


async def test_a_goto_is_not_believed_when_the_robot_claims_to_have_arrived(endpoint, monkeypatch):
    monkeypatch.setattr(world, "ARRIVAL_TOLERANCE", math.inf)
    async with open_reachy(endpoint.port) as host:
        result = await outcome(host, arm_step("goto", "left", PAST_THE_WRIST_LIMIT, 100))
    assert (result.state, result.error.details) == (State.FAILED, {"reason": "off_target"})


async def test_streamed_setpoints_past_a_limit_succeed_with_a_warning(endpoint):
    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(arm_step("pose_joints", "left", PAST_THE_WRIST_LIMIT, 100))
        assert (await run.result()).state is State.SUCCEEDED
    [warning] = await events(run, "log")
    assert "wrist_roll is at 20° instead of 40°" in warning["message"]


@pytest.mark.parametrize("capability", ["goto", "pose_joints"])
async def test_an_arm_that_is_off_fails_although_the_sdk_raises_nothing(endpoint, capability):
    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(arm_step(capability, "left", FORWARD, 10_000))
        await until_moving(endpoint, "left")
        turn_off(endpoint, "left")
        during = await run.result()
        before = await outcome(host, arm_step(capability, "left", FORWARD, 100))
        assert not host.arbiter.is_quarantined("left_arm")
    for result in (during, before):
        assert (result.state, result.error.details) == (State.FAILED, {"reason": "arm_off"})


async def test_whenever_a_goto_says_canceled_the_joints_are_at_rest(endpoint):
    async with open_reachy(endpoint.port) as host:
        trials = [await cancel_arm(seed, host, endpoint.world) for seed in range(3)]
    # On a busy machine a cancel can come too late, and the goto then truly succeeds.
    canceled = [trial for trial in trials if trial.state is not State.SUCCEEDED]
    assert canceled
    assert all(trial.truthful for trial in canceled), trials


async def test_canceling_one_arm_leaves_the_other_moving(endpoint):
    async with open_reachy(endpoint.port) as host:
        left = host.runtime.start(arm_step("goto", "left", FORWARD, 10_000))
        right = host.runtime.start(arm_step("goto", "right", FORWARD, 2000))
        await until_moving(endpoint, "right")
        left.cancel()
        assert (await left.result()).state is State.CANCELED
        assert (await right.result()).state is State.SUCCEEDED
    assert angles(endpoint, "left")[0] > -45
    assert angles(endpoint, "right")[0] == pytest.approx(-90, abs=0.5)


async def test_a_goto_that_another_client_cancels_has_failed(endpoint):
    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(arm_step("goto", "left", FORWARD, 5000))
        await until_moving(endpoint, "left")
        with endpoint.world.up_to_date():
            arm = endpoint.world.arms["left"]
            arm.cancel(arm.gotos[0])
        result = await run.result()
    assert result.state is State.FAILED
    assert result.error.message.startswith("Another client canceled the goto")


async def test_no_setpoint_follows_the_end_of_a_pose_that_could_not_be_canceled(endpoint):
    def goal():
        with endpoint.world.up_to_date():
            return endpoint.world.arms["left"].goal.tolist()

    async with open_reachy(endpoint.port, cleanup_ms=100) as host:
        run = host.runtime.start(arm_step("pose_joints", "left", FORWARD, 10_000))
        await until_moving(endpoint, "left")
        run.cancel()
        error = (await run.result()).error
        assert (error.code, error.details["disposition"]) == (
            "cancellation_incomplete",
            "unsupported",
        )
        assert host.arbiter.is_quarantined("left_arm")
        assert host.arbiter.is_quarantined("arm_motion")

        await until(lambda: not host.arbiter.is_quarantined("left_arm"))  # Rest has been seen.
        last = goal()
        await trio.sleep(0.3)  # Three more setpoints would have been due.
        assert goal() == last
        assert angles(endpoint, "left")[0] > -80


@pytest.mark.parametrize(
    "streamed",
    [
        arm_step("pose_joints", "left", FORWARD, 10_000),
        one_step("reachy.arm.gesture", gesture="present", side="left", duration_ms=10_000),
    ],
    ids=["pose", "gesture"],
)
async def test_a_stop_all_ends_a_stream_of_setpoints(endpoint, streamed):
    def goal():
        with endpoint.world.up_to_date():
            return endpoint.world.arms["left"].goal.tolist()

    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(streamed)
        await until_moving(endpoint, "left")
        host.runtime.stop_all()
        assert (await run.result()).state is State.CANCELED
        last = goal()
        await trio.sleep(0.3)  # Three more setpoints would have been due.
        assert goal() == last
        assert abs(angles(endpoint, "left")[0]) < 25


async def test_the_example_raises_both_arms_at_once_and_lowers_them_after_a_cancel(endpoint):
    example = load_workflow(ROOT / "examples/workflows/reachy-both-arms.yaml")
    async with open_reachy(endpoint.port) as host:
        run = host.runtime.start(example)
        await until(lambda: all(angles(endpoint, side)[0] < -10 for side in ("left", "right")))
        run.cancel()
        assert (await run.result()).state in (State.CANCELED, State.SUCCEEDED)
    for side in ("left", "right"):
        assert angles(endpoint, side) == pytest.approx([0, 0, 0, -20, 0, 0, 0], abs=0.5)
