"""A topic's field as a sense."""

import math
from functools import reduce
from time import monotonic
from typing import Any

from .line import Line
from .messages import plain

REPORT_EVERY_S = 0.05


class TopicSense:
    """A fast topic is thinned out to its latest number. No change of a text or a flag is lost."""

    def __init__(self, node: Any, sense: str, topic: dict[str, Any], line: Line) -> None:
        self.was_heard = False
        self._node = node
        self._sense = sense
        self._name = topic["name"]
        self._path = topic["field"].split(".")
        self._line = line
        self._unsent: tuple[Any, float] | None = None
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
        self._unsent = value, monotonic()

    def advance(self, now: float) -> None:
        if self._unsent and now - self._sent_at >= REPORT_EVERY_S:
            value, at = self._unsent
            self._line.send(event="sensed", sense=self._sense, value=value, at=at)
            self._unsent, self._sent_at = None, monotonic()
