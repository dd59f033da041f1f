"""Sees a body at rest, in readings that no setpoint can still overtake."""

from roboarc.behavior.motion.targets import EPSILON, Targets, by_axis
from roboarc.contracts.pose import Pose
from roboarc.robot.body import Reading

REST_S = 0.2
_REST_READINGS = 3


class RestWatch:
    """Make it once the channels of `targets` get no more setpoints.

    `last` is the reading of that moment, which was measured too early to count.
    """

    def __init__(self, targets: Targets, tolerance: Pose, last: Reading | None) -> None:
        self._channels = set(targets)
        self._tolerances = {axis: getattr(tolerance, axis) for axis in by_axis(targets)}
        self._serial = last.serial if last else None
        self._anchor: Pose | None = None
        self._since = 0.0
        self._readings = 0

    def is_seen(self, reading: Reading, now: float) -> bool:
        is_new, self._serial = reading.serial != self._serial, reading.serial
        if not self._channels.isdisjoint(reading.in_flight):
            self._anchor = None
            return False
        if not is_new:
            return False
        if not self._is_near_anchor(reading.pose):
            self._anchor, self._since, self._readings = reading.pose, now, 0
        self._readings += 1
        return self._readings >= _REST_READINGS and now - self._since >= REST_S - EPSILON

    def _is_near_anchor(self, pose: Pose) -> bool:
        return self._anchor is not None and all(
            abs(getattr(pose, axis) - getattr(self._anchor, axis)) <= tolerance
            for axis, tolerance in self._tolerances.items()
        )
