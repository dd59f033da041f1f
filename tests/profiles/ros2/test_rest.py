"""Rest from joint states, which needs no ROS. Odometry is tested against a real publisher."""

import math
from types import SimpleNamespace

import msgspec
import pytest

from roboarc_profiles.ros2.child.rest import RestSensor
from roboarc_profiles.ros2.settings import Rest

TIMES = [n / 10 for n in range(1, 6)]


def arm():
    return RestSensor(msgspec.to_builtins(Rest(joint_states="/joints", joints=("a", "b"))))


def report(sensor, now, stamp=None, velocity=(), **positions):
    stamp = SimpleNamespace(sec=0, nanosec=round((now if stamp is None else stamp) * 1e9))
    header, names = SimpleNamespace(stamp=stamp), list(positions)
    message = SimpleNamespace(
        header=header, name=names, position=list(positions.values()), velocity=velocity
    )
    sensor.on_message(message, now)


@pytest.mark.parametrize("velocity", [(), (math.nan,), (0.005,)])
def test_joints_from_several_publishers_rest_with_or_without_velocities(velocity):
    sensor = arm()
    for now in TIMES:
        assert sensor.why_not_at_rest(now) or now > 0.35
        report(sensor, now, velocity=velocity, a=1.0)
        report(sensor, now, velocity=velocity, wheel=now, b=2.0)
    assert sensor.why_not_at_rest(0.5) is None
    sensor.restart()
    assert sensor.why_not_at_rest(0.5) == "/joints shows no rest of a, b"


@pytest.mark.parametrize(
    "sample",
    [
        lambda now: {"a": 0.0, "b": now * 0.05},
        lambda now: {"a": 0.0, "b": 0.0, "velocity": (0.0, -0.5)},
        lambda now: {"a": 0.0, "b": math.nan},
        lambda now: {"a": 0.0},
        lambda now: {"a": 0.0, "b": 0.0, "stamp": 7.0},
        lambda now: {"a": 0.0, "b": 0.0, "stamp": now / 100},
        lambda now: {"a": 0.0, "b": 0.0, "stamp": 9 - now},
    ],
    ids=["creeps", "has speed", "NaN", "missing", "paused", "slow clock", "clock runs back"],
)
def test_what_is_not_rest(sample):
    sensor = arm()
    for now in TIMES:
        report(sensor, now, **sample(now))
    assert sensor.why_not_at_rest(0.5)


def test_old_rest_is_not_rest():
    sensor = arm()
    for now in TIMES:
        report(sensor, now, a=0.0, b=0.0)
    assert "no new measurement" in sensor.why_not_at_rest(2.0)


def test_motion_is_unknown_then_true_until_rest_and_unknown_again_in_silence():
    sensor, seen = arm(), []
    for step, position in enumerate([0, 0, 1, 1, 1, 1, 1]):
        report(sensor, step / 8, a=position, b=0.0)
        seen.append(sensor.moves(step / 8))
    assert seen == [None, None, True, True, True, False, False]
    assert sensor.moves(2.0) is None


def test_neither_a_slow_drift_nor_a_new_wait_for_rest_is_motion():
    sensor = arm()
    for step in range(300):
        report(sensor, step / 10, a=step / 10_000, b=0.0)  # A tenth of the limit.
        if step == 100:
            sensor.restart()
        assert step < 5 or sensor.moves(step / 10) is False


def test_joints_that_two_nodes_publish_rest_though_one_is_late():
    sensor = arm()
    for step in range(10, 40):
        report(sensor, step / 50, a=1.0, b=2.0)
        report(sensor, step / 50, stamp=step / 50 - 0.1, a=1.0, b=2.0)
    assert sensor.why_not_at_rest(0.8) is None


def test_the_late_one_of_two_nodes_can_still_show_motion():
    sensor = arm()
    for step in range(10, 40):
        report(sensor, step / 50, a=0.0, b=0.0)
        report(sensor, step / 50, stamp=step / 50 - 0.1, a=step / 50, b=0.0)
        assert sensor.why_not_at_rest(step / 50)


def test_rest_is_seen_again_after_the_clock_is_set_back():
    sensor = arm()
    report(sensor, 0.0, stamp=500.0, a=0.0, b=0.0)
    for step in range(1, 40):
        report(sensor, step / 50, a=0.0, b=0.0)
    assert sensor.why_not_at_rest(0.8) is None


def test_a_misspelt_joint_is_named():
    sensor = RestSensor(msgspec.to_builtins(Rest(joint_states="/joints", joints=("elbo",))))
    report(sensor, 0.1, elbow=0.0)
    assert sensor.why_unusable() == "It has no joint 'elbo'. Did you mean 'elbow'?"
