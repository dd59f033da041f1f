"""Reads and upsets the arms of an endpoint in this process."""

import math

import numpy as np

from tests.profiles.robots import until

FORWARD = [-90, 0, 0, 0, 0, 0, 0]
NUDGE = [-10, 0, 0, 0, 0, 0, 0]


def angles(endpoint, side):
    with endpoint.world.up_to_date():
        return [math.degrees(angle) for angle in endpoint.world.arms[side].position]


def turn_off(endpoint, side):
    with endpoint.world.up_to_date():
        endpoint.world.arms[side].turn_off()


async def until_moving(endpoint, side):
    await until(lambda: abs(angles(endpoint, side)[0]) > 1)


def add_noise(endpoint, side, amplitudes_deg):
    arm, random = endpoint.world.arms[side], np.random.default_rng(0)
    true_report = arm.report

    def report():
        truth, noise = true_report(), np.radians(amplitudes_deg) * random.uniform(-1, 1, 7)
        return truth._replace(position=truth.position + noise, speed=truth.speed + 100 * noise)

    arm.report = report


def round_readings(endpoint, side):
    """Round the arm's readings, so that at rest they are all the same, as in an ideal simulator."""
    arm = endpoint.world.arms[side]
    true_report = arm.report
    arm.report = lambda: (truth := true_report())._make(values.round(2) + 0.0 for values in truth)


def freeze_joints(endpoint, side):
    """Make the server answer from its cache, with new stamps. Return a function that undoes it."""
    with endpoint.world.up_to_date():
        arm = endpoint.world.arms[side]
        live, cached = arm.report, arm.report()
        arm.report = lambda: cached
    return lambda: setattr(arm, "report", live)
