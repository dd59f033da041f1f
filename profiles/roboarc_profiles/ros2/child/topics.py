"""The senses that a child reports: a topic's field, and whether a resource moves."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from . import paths
from .messages import stamp_of, to_plain
from .rest import RestSensor

REPORT_EVERY_S = 0.05
REPEAT_EVERY_S = 0.25
STREAM_S = 1.0
STREAM_REPEATS = 3
STREAM_NUMBERS = 10  # Noise hides a number's repeats.
LONGEST_TEXT = 2001  # Enough for the host to see that it is too long.

# The fields in which a message says what it can measure.
_OWN_RANGES = {"range": ("min_range", "max_range"), "ranges": ("range_min", "range_max")}


class Reading(NamedTuple):
    value: Any
    sent_at: float  # By its publisher's clock, which is never compared with ours.


NO_READING = Reading(None, -math.inf)


class TopicSense:
    """Reports one field of a topic. No change of a text or a flag is lost.

    A fast topic's numbers are thinned out to the lowest, the highest and the latest, so that a
    guard still sees a spike. What a publisher has latched is repeated, so that it does not age.
    """

    def __init__(self, sense: str, topic: dict[str, Any], send: Callable[..., None]) -> None:
        self.was_heard = False
        self.sense = sense
        self._path = paths.split(topic["field"])
        self._max_age_s: float = topic["max_age_ms"] / 1000
        self._send = send
        self._stream_detector = StreamDetector(self._max_age_s) if topic["holds"] else None
        self._latest = NO_READING
        self._newest_at = -math.inf  # What was kept from before this is out of date.
        self._stamp = 0.0
        self._latched = NO_READING  # The newest that a publisher has latched.
        self._latched_due = math.inf
        self._unsent_since: float | None = None
        self._skipped: list[Any] = []
        self._reported_at = -math.inf

    def on_message(self, message: Any, sent_at: float, now: float) -> None:
        """One that was published while we listened."""
        with suppress(paths.NotNamed):
            reading, stamp = Reading(self._read(message), sent_at), stamp_of(message)
            if stamp and (stamp, reading.value) == (self._stamp, self._latest.value):
                # A driver that repeats its stamp has measured nothing new.
                self._latest, self._newest_at = reading, max(self._newest_at, sent_at)
            else:
                self._stamp = stamp
                self._take(reading, now)

    def on_latched(self, message: Any, sent_at: float, replayed_by: float) -> None:
        """One that its publisher has latched, just now or long ago."""
        if self._stream_detector is None:
            return
        with suppress(paths.NotNamed):
            reading = Reading(self._read(message), sent_at)
            # A stamped number is true of a moment, where a state lasts until it is changed.
            is_state = not (isinstance(reading.value, float) and stamp_of(message))
            if self._stream_detector.is_stream_after(reading):
                self._stream_detector, self._latched = None, NO_READING
                self._send(event="stream", sense=self.sense)
            elif is_state and sent_at >= self._latched.sent_at:
                self._latched, self._latched_due = reading, replayed_by

    def on_publisher_left(self, now: float, *, was_last: bool) -> None:
        """A publisher that latched has left. Unless another has kept the reading, it ages."""
        if was_last:
            if self._is_held:
                self._take(NO_READING, now)
            self._newest_at = -math.inf
        self._latched = NO_READING

    def advance(self, now: float) -> None:
        if now >= self._latched_due:
            self._latched_due = math.inf
            if self._latched.sent_at > self._newest_at:
                self._take(self._latched, now)
        quiet_s = now - self._reported_at
        if self._unsent_since is not None:
            if quiet_s >= REPORT_EVERY_S:
                self._report(self._unsent_since, now)
        elif quiet_s >= min(REPEAT_EVERY_S, self._max_age_s / 4) and self._is_held:
            self._report(now, now)

    @property
    def _is_held(self) -> bool:
        return self._latched == self._latest and self._latest.value is not None

    def _read(self, message: Any) -> Any:
        """None for what the message itself says is no reading."""
        try:
            value = to_plain(paths.follow(message, self._path))
        except IndexError:
            return None
        limits = _OWN_RANGES.get(str(self._path[0]), ())
        if value is not None and limits and all(hasattr(message, name) for name in limits):
            low, high = (getattr(message, name) for name in limits)
            if low < high and not low <= value <= high:
                return None
        return value[:LONGEST_TEXT] if isinstance(value, str) else value

    def _take(self, reading: Reading, now: float) -> None:
        self.was_heard, self._newest_at = True, max(self._newest_at, reading.sent_at)
        if self._unsent_since is not None and reading.value != self._latest.value:
            if isinstance(reading.value, str | bool):
                self._report(self._unsent_since, now)
            else:
                self._skipped.append(self._latest.value)
        self._latest, self._unsent_since = reading, now

    def _report(self, heard_at: float, now: float) -> None:
        for value in [*_extremes(self._skipped, self._latest.value), self._latest.value]:
            self._send(event="sensed", sense=self.sense, value=value, at=heard_at)
        self._unsent_since, self._skipped, self._reported_at = None, [], now


class StreamDetector:
    """Streams and heartbeats are often transient-local too, and one that falls silent has hung."""

    def __init__(self, max_age_s: float) -> None:
        self._max_age_s = max_age_s
        self._last = NO_READING
        self._since = -math.inf
        self._repeats = self._numbers = 0

    def is_stream_after(self, reading: Reading) -> bool:
        last = self._last
        if reading.sent_at <= last.sent_at:  # It is told again, to a new subscription.
            return False
        self._last = reading
        if reading.sent_at - last.sent_at > self._max_age_s:
            self._since, self._repeats, self._numbers = reading.sent_at, 0, 0
            return False
        self._repeats += reading.value == last.value
        self._numbers += isinstance(reading.value, float)
        is_steady = self._repeats >= STREAM_REPEATS or self._numbers >= STREAM_NUMBERS
        return is_steady and reading.sent_at - self._since >= STREAM_S


class MotionSense:
    """Reports a rest sensor's changes, and repeats its value so that it does not age.

    Motion is reported at once. Any other change may wait, so a flickering sensor makes no flood.
    """

    def __init__(self, sense: str, sensor: RestSensor, send: Callable[..., None]) -> None:
        self._sense = sense
        self._sensor = sensor
        self._send = send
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
        self._send(event="sensed", sense=self._sense, value=value, at=now)
        self._sent_at = now


def _extremes(skipped: list[Any], latest: Any) -> list[Any]:
    """The lowest and the highest of the skipped numbers, and any unknown one, in their order."""
    known = [value for value in (*skipped, latest) if value is not None]
    wanted = {None, min(known, default=None), max(known, default=None)} - {latest}
    return [value for value in dict.fromkeys(skipped) if value in wanted]
