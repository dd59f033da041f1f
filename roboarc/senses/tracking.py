"""What the board tracks beside the latest values: the engine's backlog, and the live sources."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Set
from typing import Any

from roboarc.contracts.base import Scalar
from roboarc.contracts.senses import BODY_MAX_AGE_MS, MOMENTS

MAX_WAITING = 256
"""How many moments of each kind may wait for a tick. More are refused."""
KEPT_CHANGES = 4096

MAX_AGE_S = BODY_MAX_AGE_MS / 1000

MISSING_SOURCE = {
    "face": "no camera reports frame_available as true",
    "transcript": "no recogniser has reported transcript or name_mentioned in the last second",
    "name_mentioned": "no recogniser has reported it or a transcript in the last second",
    "pat": "the head cannot feel one now",
    "self_moving": "the link to the body is down",
}
"""The senses that need a live source, each with the reason to give while it has none."""

RECOGNISER_SENSES = ("transcript", "name_mentioned")

Readings = Mapping[str, Any]


class Backlog:
    """What has been reported since the engine's last tick, so that the engine misses nothing.

    A *moment* is a pat, a face or a transcript. Each gets a tick of its own. Other senses are
    *lasting*.
    """

    def __init__(self) -> None:
        self._moments: dict[str, dict[Any, Readings]] = {name: {} for name in MOMENTS}
        self._changes: deque[tuple[str, Any]] = deque(maxlen=KEPT_CHANGES)

    def full_kinds(self) -> list[str]:
        """Return the kinds of moment for which there is no more room."""
        return [name for name, waiting in self._moments.items() if len(waiting) >= MAX_WAITING]

    def add_moments(self, readings: Readings) -> None:
        """Add a report's moments. One that is waiting already is updated where it stands.

        So a camera that is faster than the engine builds up no delay.
        """
        for name, fields in MOMENTS.items():
            if moment := {field: readings[field] for field in fields if field in readings}:
                self._moments[name][moment.get(name)] = moment

    def add_change(self, name: str, value: Any) -> None:
        self._changes.append((name, value))

    def take_moments(self) -> dict[str, Any]:
        """Remove and return the oldest moment of each kind."""
        taken: dict[str, Any] = {}
        for waiting in self._moments.values():
            if waiting:
                taken |= waiting.pop(next(iter(waiting)))
        return taken

    def take_changes(self) -> dict[str, list[Any]]:
        """Remove and return each value that a lasting sense has had, however briefly."""
        taken: dict[str, list[Any]] = {}
        for name, value in self._changes:
            taken.setdefault(name, []).append(value)
        self._changes.clear()
        return taken


class Sources:
    """Knows whether a body's sense has a live source, so that no reading means an absence.

    Most senses are known only while they have a reading. A face, a pat and a transcript are mostly
    absent, so something else must show that a camera, the head or a recogniser is working.
    """

    def __init__(self, value: Callable[[str], Scalar | None]) -> None:
        self.ticked: Set[str] = frozenset()
        """The senses for which the engine's latest tick had a source."""
        self.heard_until: dict[str, float] = {}
        """Until when the latest report of the "camera", and of the "recogniser", counts."""
        self._value = value
        self._face: str | None = None

    @property
    def face_in_view(self) -> str | None:
        """The face in the camera's latest frame. It stays in view after its tick is over."""
        return self._face if "camera" in self.heard_until else None

    def hear(self, readings: Readings, until: float, *, ageless: bool) -> bool:
        """Record which sources, such as the camera, a report shows to be working.

        Return whether there were any. A recorded line is `ageless`: it shows a working
        recogniser until the next line.
        """
        if ageless and self.heard_until.get("recogniser") == math.inf:  # Set by the last line.
            del self.heard_until["recogniser"]
        looked = "face" in readings or "frame_available" in readings
        if looked:
            self._face, self.heard_until["camera"] = readings.get("face"), until
        listened = any(readings.get(name) is not None for name in RECOGNISER_SENSES)
        if listened:
            self.heard_until["recogniser"] = math.inf if ageless else until
        return looked or listened

    def is_live(self, name: str) -> bool:
        """Return whether something would report this sense if it were present."""
        if name == "face":
            return self._value("frame_available") is True
        if name in RECOGNISER_SENSES:
            return "recogniser" in self.heard_until or self._value("name_mentioned") is not None
        return name == "pat" and name in self.ticked
