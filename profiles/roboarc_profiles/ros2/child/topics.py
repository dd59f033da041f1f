"""The senses that a child reports: a topic's field, and whether a resource moves."""

import math
from typing import Any

from . import paths
from .line import Line
from .messages import plain, stamp_of
from .rest import RestSensor

REPORT_EVERY_S = 0.05
REPEAT_EVERY_S = 0.25
STREAM_S = 1.0
STREAM_REPEATS = 3

# The fields in which a message says what it can measure.
_OWN_RANGES = {"range": ("min_range", "max_range"), "ranges": ("range_min", "range_max")}


class TopicSense:
    """Reports one field of a topic. No change of a text or a flag is lost.

    A fast topic's numbers are thinned out to the lowest, the highest and the latest, so that a
    guard still sees a spike. What a publisher has latched is repeated, so that it does not age.
    """

    def __init__(self, sense: str, topic: dict[str, Any], line: Line) -> None:
        self.was_heard = False
        self.sense = sense
        self._path = paths.steps(topic["field"])
        self._max_age_s: float = topic["max_age_ms"] / 1000
        self._line = line
        self._latch = Latch(self._max_age_s)
        self._value: Any = None
        self._stamp = 0.0
        self._unsent_since: float | None = None
        self._skipped: list[Any] = []
        self._sent_at = -math.inf

    def on_message(self, message: Any, now: float, *, latched: bool = False) -> None:
        try:
            value, stamp = self._read(message), stamp_of(message)
        except paths.NotNamed:
            return
        if latched:
            self._latch.hear(None if _is_measurement(value, stamp) else value, now)
        # A driver that repeats its stamp has measured nothing new.
        if not stamp or (stamp, value) != (self._stamp, self._value):
            self._stamp = stamp
            self._take(value, now)

    def on_replay(self, messages: list[Any], publishers: int, now: float) -> None:
        """What was published before we listened. Only the last of it can still be true."""
        values = []
        for message in messages:
            try:
                value = self._read(message)
            except paths.NotNamed:
                continue
            if not _is_measurement(value, stamp_of(message)):  # Or its age cannot be told.
                values.append(value)
        if values:
            in_dispute = publishers > 1 and len(set(values)) > 1
            self._latch.hear(None if in_dispute else values[-1], now)
            self._take(self._latch.value, now)

    def let_go(self, now: float) -> None:
        """A publisher that latched has left."""
        if self._is_held:
            self._take(None, now)
        self._latch = Latch(self._max_age_s)

    def advance(self, now: float) -> None:
        quiet_s = now - self._sent_at
        if self._unsent_since is not None:
            if quiet_s >= REPORT_EVERY_S:
                self._report(self._unsent_since, now)
        elif quiet_s >= min(REPEAT_EVERY_S, self._max_age_s / 4) and self._is_held:
            self._report(now, now)

    @property
    def _is_held(self) -> bool:
        return self._latch.holds and self._latch.value == self._value

    def _read(self, message: Any) -> Any:
        """None for what the message itself says is no reading."""
        try:
            value = plain(paths.follow(message, self._path))
        except IndexError:
            return None
        limits = _OWN_RANGES.get(str(self._path[0]), ())
        if value is not None and limits and all(hasattr(message, name) for name in limits):
            low, high = (getattr(message, name) for name in limits)
            if low < high and not low <= value <= high:
                return None
        return value

    def _take(self, value: Any, now: float) -> None:
        self.was_heard = True
        if self._unsent_since is not None and value != self._value:
            if isinstance(value, str | bool):
                self._report(self._unsent_since, now)
            else:
                self._skipped.append(self._value)
        self._value, self._unsent_since = value, now

    def _report(self, heard_at: float, now: float) -> None:
        for value in [*_extremes(self._skipped, self._value), self._value]:
            self._line.send(event="sensed", sense=self.sense, value=value, at=heard_at)
        self._unsent_since, self._skipped, self._sent_at = None, [], now


class Latch:
    """The last value of a transient-local topic. It holds, unless the topic shows itself a stream.

    Streams are often transient-local too, and one that falls silent has hung.
    """

    def __init__(self, max_age_s: float) -> None:
        self.value: Any = None
        self._max_age_s = max_age_s
        self._is_stream = False
        self._repeats = 0
        self._since = self._heard_at = -math.inf

    @property
    def holds(self) -> bool:
        return self.value is not None and not self._is_stream

    def hear(self, value: Any, now: float) -> None:
        if now - self._heard_at > self._max_age_s:
            self._repeats, self._since = 0, now
        elif value == self.value or isinstance(value, float):  # Noise hides a number's repeats.
            self._repeats += 1
        self._is_stream |= self._repeats >= STREAM_REPEATS and now - self._since >= STREAM_S
        self.value, self._heard_at = value, now


class MotionSense:
    """Reports a rest sensor's changes, and repeats its value so that it does not age.

    Motion is reported at once. Any other change may wait, so a flickering sensor makes no flood.
    """

    def __init__(self, sense: str, sensor: RestSensor, line: Line) -> None:
        self._sense = sense
        self._sensor = sensor
        self._line = line
        self._value: bool | None = None
        self._changed_at = self._sent_at = -math.inf

    def advance(self, now: float) -> None:
        value = self._sensor.moves(now)
        if value != self._value:
            if self._value and now - self._changed_at < REPORT_EVERY_S:
                return
            self._value, self._changed_at = value, now
        elif value is None or now - self._sent_at < REPEAT_EVERY_S:
            return
        self._line.send(event="sensed", sense=self._sense, value=value, at=now)
        self._sent_at = now


def _is_measurement(value: Any, stamp: float) -> bool:
    """A number that is true of a moment, as against a state that lasts until it is changed."""
    return isinstance(value, float) and bool(stamp)


def _extremes(skipped: list[Any], latest: Any) -> list[Any]:
    """The lowest and the highest of the skipped numbers, and any unknown one, in their order."""
    known = [value for value in (*skipped, latest) if value is not None]
    wanted = {None, min(known, default=None), max(known, default=None)} - {latest}
    return [value for value in dict.fromkeys(skipped) if value in wanted]
