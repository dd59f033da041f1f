"""Behaviors that depend on time alone."""

import math

from roboarc.behavior.motion.curves import ramp
from roboarc.behavior.motion.targets import NEUTRAL, Params, Targets, head

ALIVE_CYCLE_S = 10.0
_ALIVE_MOVING_S = 6.0


def _wave(t: float, period: float) -> float:
    return math.sin(math.tau * t / period)


def feel_alive(p: Params, t: float) -> Targets:
    # Each cycle ends in a rest, because a pat can be felt only while the head is still.
    phase = t % ALIVE_CYCLE_S
    if phase >= _ALIVE_MOVING_S:
        return NEUTRAL
    energy = p["energy"] * math.sin(math.pi * phase / _ALIVE_MOVING_S) ** 2
    breath = energy * _wave(t, p["breathe_period"])
    antenna = energy * p["antenna"] * _wave(t, p["antenna_period"])
    # The gaze's periods share no factor with the cycle, so no two glances are alike.
    return {
        "head": head(
            z=breath * p["breathe_z"],
            pitch=breath * p["breathe_pitch"] + energy * p["gaze_pitch"] * _wave(t, 17.0),
            yaw=energy * p["gaze_yaw"] * _wave(t, 13.0),
        ),
        "antennas": (antenna, -antenna),
        "body_yaw": (energy * p["body_yaw"] * _wave(t, 23.0),),
    }


def nod(p: Params, t: float) -> Targets:
    return {"head": head(pitch=p["amp"] * _wave(t, p["period"]))}


def shake(p: Params, t: float) -> Targets:
    return {"head": head(yaw=p["amp"] * _wave(t, p["period"]))}


def speak(p: Params, t: float) -> Targets:
    pitch = p["pitch"] * _wave(t, p["period"])
    return {"head": head(pitch=pitch, yaw=p["yaw"] * _wave(t, 2.7 * p["period"]))}


def thoughtful(p: Params, t: float) -> Targets:
    share = ramp(t, p["rise"])
    return {"head": head(roll=share * p["roll"], pitch=share * p["pitch"], yaw=share * p["yaw"])}


def gaze_hold(p: Params, t: float) -> Targets:
    return {"head": head(z=p["z"], roll=p["roll"], pitch=p["pitch"], yaw=p["yaw"])}


def antenna_sway(p: Params, t: float) -> Targets:
    angle = p["amp"] * _wave(t, p["period"])
    return {"antennas": (angle, -angle)}


def body_turn_hold(p: Params, t: float) -> Targets:
    return {"body_yaw": (p["yaw"] * ramp(t, p["rise"]),)}
