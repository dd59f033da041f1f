"""Works out a body's senses for each tick, from the body, posts and recordings."""

import bisect
import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict

from roboarc.contracts.behavior import SenseSource
from roboarc.contracts.senses import BODY_SENSES, Pat, SenseReport, Senses
from roboarc.engine.targets import Sighting, Surroundings, yaw_toward
from roboarc.errors import RoboArcError
from roboarc.senses.board import Sensed
from roboarc.senses.intake import checked_reading

_BACKGROUND_S = 10.0
_QUIETEST_BACKGROUND = 1e-4
_SOURCE_SILENCE_S = 10.0
"""A sense counts as having a source for this long after it was last posted."""


def given_fields(report: SenseReport) -> dict[str, Any]:
    """Return the fields that are set in a report."""
    return {name: value for name, value in asdict(report).items() if value is not UNSET}


def _is_reading(name: str, value: Any) -> bool:
    """Return whether a value from the body can be used. A bad one, such as a NaN, cannot."""
    try:
        return checked_reading(name, value, BODY_SENSES) is not None
    except RoboArcError:
        return False


class _Background:
    """The room's loudness: a rolling median, which one shout does not move."""

    def __init__(self) -> None:
        self._by_age: deque[tuple[float, float]] = deque()
        self._by_level: list[float] = []

    def ratio(self, rms: float, now: float) -> float:
        """Add a reading, and return its ratio to the room's loudness."""
        while self._by_age and now - self._by_age[0][0] > _BACKGROUND_S:
            del self._by_level[bisect.bisect_left(self._by_level, self._by_age.popleft()[1])]
        self._by_age.append((now, rms))
        bisect.insort(self._by_level, rms)
        return rms / max(self._by_level[len(self._by_level) // 2], _QUIETEST_BACKGROUND)


class Perception:
    """Merges the sources. Posts and recordings come first, then the body, then what is derived."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._offered_until: dict[str, float] = {}
        self._body_report: SenseReport | None = None
        self._body_fields: dict[str, Any] = {}
        self._background = _Background()

    def sense(
        self,
        sensed: Sensed,
        body: SenseReport | None,
        felt: Pat | None,
        moving: bool,
        names: Iterable[str],
    ) -> None:
        """Put this tick's senses into the surroundings, and fill in `sensed.live`."""
        now, sightings = self._surroundings.now, self._surroundings.sightings
        if body is not self._body_report:
            given = given_fields(body) if body else {}
            self._body_report = body
            self._body_fields = {name: it for name, it in given.items() if _is_reading(name, it)}
        fields = {"pat": felt, "self_moving": moving, **self._body_fields, **sensed.of_body}
        for name in sensed.of_body:
            self._offered_until[name] = now + _SOURCE_SILENCE_S

        face_yaw, face_pitch = fields.pop("face_yaw", 0.0), fields.pop("face_pitch", 0.0)
        if "face" in fields:
            sightings["face"] = Sighting(face_yaw, face_pitch, now)
        if "doa" in fields:
            sightings["sound"] = Sighting(yaw_toward(fields["doa"]), 0.0, now)
        if "rms" in fields:
            fields.setdefault("rms_ratio", self._background.ratio(fields["rms"], now))
        if "transcript" in fields:
            words = set(re.findall(r"[^\W\d_]+", fields["transcript"].lower()))
            fields.setdefault("name_mentioned", not words.isdisjoint(names))
        sensed.live.update(fields)
        if fields["pat"] is None and self._surroundings.pat_state.availability != "available":
            sensed.live.discard("pat")
        if body is None:  # The link is down.
            sensed.live.discard("self_moving")
        self._surroundings.senses = Senses(**fields)
        self._surroundings.readings = {**fields, **sensed.readings}
        self._surroundings.changes = sensed.changes

    def sources(self, *, link_up: bool) -> dict[str, SenseSource]:
        """Return whether each of the body's senses has a source, for the engine's state."""
        offered = {
            name for name, until in self._offered_until.items() if until >= self._surroundings.now
        }
        offered |= {"self_moving", *self._body_fields}
        if self._surroundings.pat_state.availability != "unavailable":
            offered.add("pat")
        if "rms" in offered:
            offered.add("rms_ratio")
        if "transcript" in offered:
            offered.add("name_mentioned")
        missing = SenseSource(available=False, reason="no-source" if link_up else "link-down")
        present = SenseSource(available=True, reason=None)
        return {name: present if name in offered else missing for name in BODY_SENSES}
