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
    sensor.on_joint_states(message, now)


@pytest.mark.parametrize("velocity", [(), (math.nan,), (0.005,)])
def test_joints_from_several_publishers_rest_with_or_without_velocities(velocity):
    sensor = arm()
    for now in TIMES:
        assert sensor.unrest(now) or now > 0.35
        report(sensor, now, velocity=velocity, a=1.0)
        report(sensor, now, velocity=velocity, wheel=now, b=2.0)
    assert sensor.unrest(0.5) is None
    sensor.restart()
    assert sensor.unrest(0.5) == "/joints shows no rest of a, b"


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
    assert sensor.unrest(0.5)


def test_old_rest_is_not_rest():
    sensor = arm()
    for now in TIMES:
        report(sensor, now, a=0.0, b=0.0)
    assert "no new measurement" in sensor.unrest(2.0)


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
