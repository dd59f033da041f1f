"""A body that lags its setpoints, and goes on to the last one whatever becomes of its host."""

from collections import deque

import trio

from roboarc import BodyLimits, Pose, Reading
from roboarc.contracts.behavior import CHANNEL_AXES
from tests.lives.record import Setpoint

LIMITS = BodyLimits(channels=("head", "antennas"), feels_pats=False)
SPEED = 40  # Degrees a second, far below what the engine may ask for.


class LaggingBody:
    def __init__(self, record, lag_s):
        self._record, self._lag_s = record, lag_s
        self._pose = self._target = self._last_given = Pose()
        self._on_the_way = deque()  # Of (when it lands, pose, channels).
        self._time = self.link_down_until = 0

    @property
    def moves(self):
        self._catch_up()
        return self._pose != self._target or bool(self._on_the_way)

    def read(self):
        self._catch_up()
        if self._time < self.link_down_until:
            return None
        in_flight = frozenset().union(*(channels for *_, channels in self._on_the_way))
        return Reading(self._pose, round(self._time * 1000), in_flight=in_flight)

    def command(self, pose, channels, holder_of):
        self._catch_up()
        values, before, measured = pose.values(), self._last_given.values(), self._pose.values()
        changed = [
            c for c in sorted(channels) if values[CHANNEL_AXES[c]] != before[CHANNEL_AXES[c]]
        ]
        if not changed or self._time < self.link_down_until:
            return
        self._last_given = self._last_given.updated(pose, changed)
        self._on_the_way.append((self._time + self._lag_s, pose, changed))
        for channel in changed:
            axes = CHANNEL_AXES[channel]
            if values[axes] != measured[axes]:  # Or it only brakes.
                sent = Setpoint(self._record.now(), channel, *holder_of(channel), values[axes])
                self._record.setpoints.append(sent)

    def _catch_up(self):
        now = trio.current_time()
        while self._on_the_way and self._on_the_way[0][0] <= now:
            landed_at, pose, channels = self._on_the_way.popleft()
            self._move_until(landed_at)
            self._target = self._target.updated(pose, channels)
        self._move_until(now)

    def _move_until(self, time):
        reach, self._time = SPEED * (time - self._time), time
        if reach and self._pose != self._target:
            pairs = zip(self._pose.values(), self._target.values(), strict=True)
            self._pose = Pose(*[min(max(to, at - reach), at + reach) for at, to in pairs])
