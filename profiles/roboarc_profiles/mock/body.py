"""A body in memory. It trails its setpoints a little, as a real one does."""

import math
from collections.abc import Set

import trio

from roboarc import BodyLimits, Channel, Pose, Reading

LAG_S = 0.04
_NEAR_ENOUGH = 0.001


class MockBody:
    limits = BodyLimits()

    def __init__(self) -> None:
        self._pose = self._setpoint = Pose()
        self._serial = 0
        self._read_at = trio.current_time()

    def read(self) -> Reading:
        now = trio.current_time()
        if self._pose != self._setpoint:
            kept = math.exp((self._read_at - now) / LAG_S)
            pairs = zip(self._pose.values(), self._setpoint.values(), strict=True)
            self._pose = Pose(
                *[to if abs(at - to) < _NEAR_ENOUGH else to + (at - to) * kept for at, to in pairs]
            )
        self._read_at = now
        self._serial += 1
        return Reading(self._pose, self._serial)

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        self._setpoint = self._setpoint.updated(pose, channels)
