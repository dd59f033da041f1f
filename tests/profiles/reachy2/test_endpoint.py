import signal

import pytest

from tests.helpers.support import require_reachy2_sdk, roboarc

require_reachy2_sdk()

from roboarc_profiles.reachy2.link import _Sdk  # noqa: E402


@pytest.fixture
def sdk(endpoint):
    port = endpoint.port
    sdk = _Sdk("127.0.0.1", sdk_port=port, audio_port=port, video_port=port)
    yield sdk
    sdk.disconnect()


def test_the_sdk_reaches_its_own_default_posture(sdk):
    posture = sdk.r_arm.get_default_posture_joints()
    sdk.r_arm.goto(posture, duration=0.2, wait=True)
    assert sdk.r_arm.get_current_positions() == pytest.approx(posture, abs=0.5)


def test_gotos_queue_per_arm_and_can_all_be_canceled(sdk):
    first, second = (sdk.l_arm.goto([-90, 0, 0, 0, 0, 0, 0], duration=60) for _ in range(2))
    assert sdk.l_arm.get_goto_playing() == first
    assert sdk.l_arm.get_goto_queue() == [second]
    assert sdk.r_arm.get_goto_playing().id == -1
    assert sdk.cancel_all_goto().ack
    assert sdk.is_goto_finished(second)


def test_a_goal_for_one_joint_reaches_that_joint_alone(sdk, endpoint):
    sdk.r_arm.elbow.pitch.goal_position = -90
    sdk.send_goal_positions()
    with endpoint.world.up_to_date():
        goals = {side: arm.goal.tolist() for side, arm in endpoint.world.arms.items()}
    assert goals["right"] == pytest.approx([0, 0, 0, -1.5708, 0, 0, 0], abs=0.05)
    assert goals["left"] == pytest.approx([0] * 7, abs=0.05)


def test_the_command_refuses_a_port_in_use_and_ends_cleanly(start_sim):
    process, port = start_sim()
    second = roboarc("sim", "reachy2", "--port", port)
    assert second.returncode == 2
    assert f"Cannot listen on 127.0.0.1:{port}" in second.stderr
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0


def test_a_goto_is_canceled_while_the_arm_still_moves(sdk, endpoint):
    sdk.l_arm.goto([-90, 0, 0, 0, 0, 0, 0], duration=1)
    with endpoint.world.up_to_date():
        arm = endpoint.world.arms["left"]
        while abs(arm.speed[0]) < 1:
            endpoint.world.step()
        arm.cancel(goto := arm.gotos[0])
        assert goto.status.name == "CANCELED"


def test_a_goto_of_three_milliseconds_jams_the_arm(sdk, endpoint):
    short = sdk.l_arm.goto([-10, 0, 0, 0, 0, 0, 0], duration=0.003)
    with endpoint.world.up_to_date():
        endpoint.world.step()
    sdk.cancel_goto_by_id(short)
    following = sdk.l_arm.goto([-10, 0, 0, 0, 0, 0, 0], duration=0.1)
    with endpoint.world.up_to_date():
        for _ in range(100):
            endpoint.world.step()
    assert not sdk.is_goto_finished(following)
