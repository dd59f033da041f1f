"""Whether a body's sense has a live source, so that having no reading means that there is none.

Most senses are known only while they have a reading. A face, a pat and a transcript are mostly
absent, so something else must show that anyone is looking, feeling or listening.
"""

import math
from collections.abc import Callable, Set

from roboarc.contracts.base import Scalar
from roboarc.contracts.senses import BODY_MAX_AGE_MS
from roboarc.sensing.backlog import Readings

MAX_AGE_S = BODY_MAX_AGE_MS / 1000

SOURCES = {
    "face": "no camera reports frame_available as true",
    "transcript": "no recogniser has reported transcript or name_mentioned in the last second",
    "name_mentioned": "no recogniser has reported it or a transcript in the last second",
    "pat": "the head cannot feel one now",
    "self_moving": "the link to the body is down",
}
"""What is missing while each of these is unknown."""

OF_THE_RECOGNISER = ("transcript", "name_mentioned")


class Sources:
    def __init__(self, value: Callable[[str], Scalar | None]) -> None:
        self.ticked: Set[str] = frozenset()
        """The senses for which the engine's latest tick had a source."""
        self.heard_until: dict[str, float] = {}
        """Until when the latest report of the "camera", and of the "recogniser", counts."""
        self._value = value
        self._face: str | None = None

    @property
    def face_in_view(self) -> str | None:
        """The face of the camera's latest frame. It has not left just because its tick is over."""
        return self._face if "camera" in self.heard_until else None

    def hear(self, readings: Readings, until: float, *, ageless: bool) -> bool:
        """Note what a report shows of its sources. Returns whether `heard_until` was set."""
        if ageless and self.heard_until.get("recogniser") == math.inf:  # By the line before.
            del self.heard_until["recogniser"]
        looked = "face" in readings or "frame_available" in readings
        if looked:
            self._face, self.heard_until["camera"] = readings.get("face"), until
        listened = any(readings.get(name) is not None for name in OF_THE_RECOGNISER)
        if listened:
            self.heard_until["recogniser"] = math.inf if ageless else until
        return looked or listened

    def is_live(self, name: str) -> bool:
        """Whether something would report this sense if it were present."""
        if name == "face":
            return self._value("frame_available") is True
        if name in OF_THE_RECOGNISER:
            return "recogniser" in self.heard_until or self._value("name_mentioned") is not None
        return name == "pat" and name in self.ticked
