"""The senses that a child reports: a topic's field, and whether a resource moves."""

import math
from functools import reduce
from time import monotonic
from typing import Any

from .line import Line
from .messages import plain
from .rest import RestSensor

REPORT_EVERY_S = 0.05
REPEAT_EVERY_S = 0.25


class TopicSense:
    """Reports one field of a topic. No change of a text or a flag is lost.

    A fast topic's numbers are thinned out to the lowest, the highest and the latest, so that a
    guard still sees a spike.
    """

    def __init__(self, node: Any, sense: str, topic: dict[str, Any], line: Line) -> None:
        self.was_heard = False
        self._node = node
        self._sense = sense
        self._name = topic["name"]
        self._path = topic["field"].split(".")
        self._line = line
        self._unsent: tuple[Any, float] | None = None
        self._skipped: list[Any] = []
        self._sent_at = -math.inf

    @property
    def is_published(self) -> bool:
        return bool(self._node.count_publishers(self._name))

    def why_unheard(self) -> str:
        cause = "has sent nothing of that type yet" if self.is_published else "has no publisher"
        return f"{self._name} {cause}, so the sense {self._sense!r} is unknown."

    def on_message(self, message: Any) -> None:
        self.was_heard = True
        value = plain(reduce(getattr, self._path, message))
        if self._unsent and isinstance(value, str | bool) and value != self._unsent[0]:
            self.advance(math.inf)
        elif self._unsent and self._unsent[0] != value:
            self._skipped.append(self._unsent[0])
        self._unsent = value, monotonic()

    def advance(self, now: float) -> None:
        if self._unsent and now - self._sent_at >= REPORT_EVERY_S:
            latest, at = self._unsent
            for value in [*_extremes(self._skipped, latest), latest]:
                self._line.send(event="sensed", sense=self._sense, value=value, at=at)
            self._unsent, self._skipped, self._sent_at = None, [], monotonic()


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


def _extremes(skipped: list[Any], latest: Any) -> list[Any]:
    """The lowest and the highest of the skipped numbers, and any unknown one, in their order."""
    known = [value for value in (*skipped, latest) if value is not None]
    wanted = {None, min(known, default=None), max(known, default=None)} - {latest}
    return [value for value in dict.fromkeys(skipped) if value in wanted]
