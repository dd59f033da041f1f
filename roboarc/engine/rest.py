"""Decides from a body's readings whether it is at rest."""

from collections.abc import Set

from roboarc.contracts.behavior import Channel, Pose
from roboarc.engine.targets import EPSILON, NEUTRAL, Targets, by_axis
from roboarc.robot.profile import BodyLimits, Reading

REST_S = 0.2
_REST_READINGS = 3
SILENT_S = 1.0  # Rest that was seen longer ago than this is no longer known.


class RestWatch:
    """Watches the channels of `targets` for rest. Make it once they get no more setpoints.

    `last` is the reading of that moment. It was measured too early, so it does not count.
    """

    def __init__(self, targets: Targets, tolerance: Pose, last: Reading | None) -> None:
        self._channels = set(targets)
        self._tolerances = {axis: getattr(tolerance, axis) for axis in by_axis(targets)}
        self._serial = last.serial if last else None
        self._anchor: Pose | None = None
        self._since = 0.0
        self._readings = 0
        self.saw_motion = False

    def is_seen(self, reading: Reading, now: float) -> bool:
        """Take a reading, and return whether the channels have been still for long enough.

        A repeated reading does not count. Nor does one taken while a setpoint is still on its way.
        """
        is_new, self._serial = reading.serial != self._serial, reading.serial
        if not self._channels.isdisjoint(reading.in_flight):
            self._anchor, self.saw_motion = None, True
            return False
        if not is_new:
            return False
        if not self._is_near_anchor(reading.pose):
            self.saw_motion |= self._anchor is not None
            self._anchor, self._since, self._readings = reading.pose, now, 0
        self._readings += 1
        return self._readings >= _REST_READINGS and now - self._since >= REST_S - EPSILON

    def _is_near_anchor(self, pose: Pose) -> bool:
        return self._anchor is not None and all(
            abs(getattr(pose, axis) - getattr(self._anchor, axis)) <= tolerance
            for axis, tolerance in self._tolerances.items()
        )


class BodyRest:
    """During a stop-all, keeps in the set `unsettled` the channels that are not seen at rest."""

    def __init__(self, limits: BodyLimits, unsettled: set[str]) -> None:
        self._limits = limits
        self._unsettled = unsettled
        self._driven: set[Channel] = set()  # Those driven since they were last seen at rest.
        self._watches: dict[Channel, RestWatch] = {}
        self._seen_at: dict[Channel, float] = {}

    def note_driven(self, channels: Set[Channel]) -> None:
        self._driven |= channels

    def begin(self, last: Reading | None) -> None:
        """Start to watch. Each channel that was driven is unsettled until it is seen at rest."""
        self._unsettled.update(self._driven)
        self._watches = {channel: self._watch(channel, last) for channel in self._limits.channels}
        self._seen_at = {}

    def look(self, reading: Reading | None, now: float) -> bool:
        """Take a tick's reading, if it has one. Return whether `unsettled` has changed."""
        before = set(self._unsettled)
        for channel, watch in self._watches.items():
            if reading and watch.is_seen(reading, now):
                self._unsettled.discard(channel)
                self._driven.discard(channel)
                self._seen_at[channel] = now
                self._watches[channel] = watch = self._watch(channel, None)
                watch.is_seen(reading, now)  # So that the very next reading can show motion.
            elif watch.saw_motion or now - self._seen_at.get(channel, now) > SILENT_S:
                self._unsettled.add(channel)
        return self._unsettled != before

    def _watch(self, channel: Channel, last: Reading | None) -> RestWatch:
        return RestWatch({channel: NEUTRAL[channel]}, self._limits.rest_tolerance, last)
