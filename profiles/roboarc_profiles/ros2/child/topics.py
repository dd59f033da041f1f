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
STREAM_NUMBERS = 10  # Noisy numbers never repeat, so this many also make a stream.
LONGEST_TEXT = 2001  # Enough for the host to see that it is too long.

# The fields in which a message says what it can measure.
_OWN_RANGES = {"range": ("min_range", "max_range"), "ranges": ("range_min", "range_max")}


class Reading(NamedTuple):
    value: Any
    sent_at: float  # By its publisher's clock, which is never compared with ours.


NO_READING = Reading(None, -math.inf)


class TopicSense:
    """Reports one field of a topic as a sense. No change of a text or a flag is lost.

    A fast topic's numbers are thinned out to the lowest, the highest and the latest, so that a
    guard still sees a spike. A latched reading, which a transient-local publisher keeps, is
    repeated so that it does not age.
    """

    def __init__(self, sense: str, topic: dict[str, Any], send: Callable[..., None]) -> None:
        self.was_heard = False
        self.sense = sense
        self._path = paths.split(topic["field"])
        self._max_age_s: float = topic["max_age_ms"] / 1000
        self._send = send
        self._stream_detector = StreamDetector(self._max_age_s) if topic["holds"] else None
        self._latest = NO_READING
        self._newest_at = -math.inf  # A latched reading from before this is out of date.
        self._stamp = 0.0
        self._latched = NO_READING  # The newest that a publisher has latched.
        self._latched_due = math.inf
        self._unsent_since: float | None = None
        self._skipped: list[Any] = []
        self._reported_at = -math.inf

    def on_message(self, message: Any, sent_at: float, now: float) -> None:
        """Take a message that was published while we were subscribed."""
        with suppress(paths.NotNamed):
            reading, stamp = Reading(self._read(message), sent_at), stamp_of(message)
            if stamp and (stamp, reading.value) == (self._stamp, self._latest.value):
                # A driver that repeats its stamp has measured nothing new.
                self._latest, self._newest_at = reading, max(self._newest_at, sent_at)
            else:
                self._stamp = stamp
                self._take(reading, now)

    def on_latched(self, message: Any, sent_at: float, replayed_by: float) -> None:
        """Take a message that its publisher has latched, just now or long ago.

        It is used at the time `replayed_by`, if no newer one has come by then.
        """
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
        """Stop repeating the latched reading, since a publisher that latched has left.

        If that was the last such publisher, a reading that was being repeated becomes unknown.
        """
        if was_last:
            if self._is_held:
                self._take(NO_READING, now)
            self._newest_at = -math.inf
        self._latched = NO_READING

    def advance(self, now: float) -> None:
        """Report a new reading, or repeat a latched one, if that is due."""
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
        """Whether the latest reading is a latched one, and so must not age."""
        return self._latched == self._latest and self._latest.value is not None

    def _read(self, message: Any) -> Any:
        """Return the field's value, or None if it is absent or outside the message's own range."""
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
    """Tells a stream or a heartbeat from a value that was latched to last.

    Streams are often transient-local too. But one that falls silent has hung, so it must age.
    """

    def __init__(self, max_age_s: float) -> None:
        self._max_age_s = max_age_s
        self._last = NO_READING
        self._since = -math.inf
        self._repeats = self._numbers = 0

    def is_stream_after(self, reading: Reading) -> bool:
        """Add a reading, and return whether the topic is now known to be a stream."""
        last = self._last
        if reading.sent_at <= last.sent_at:  # A replay, to a new subscription.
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
    """Reports whether a resource moves, and repeats the value so that it does not age.

    Motion is reported at once. The end of a motion may wait, so a flickering sensor makes no flood.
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
    """Return those of the skipped values that are the lowest, the highest or unknown, in order."""
    known = [value for value in (*skipped, latest) if value is not None]
    wanted = {None, min(known, default=None), max(known, default=None)} - {latest}
    return [value for value in dict.fromkeys(skipped) if value in wanted]
