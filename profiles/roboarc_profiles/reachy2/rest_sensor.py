"""Watches whether an arm moves, whoever commands it."""

import math
from collections.abc import Callable

from .link import SdkLink
from .readings import Angles, ArmReading, RestWindow


class RestSensor:
    """Reports the sense `SIDE_arm_moves`. With no reading that it believes, that sense ages."""

    def __init__(self, side: str, tolerances: Angles, sense: Callable[..., None]) -> None:
        self.rest_seen_from = -math.inf
        """When the readings began that show the arm at rest now, if they do."""
        self._side = side
        self._sense = sense
        self._window = RestWindow(tolerances)
        self._measurement: bytes | None = None

    def take(self, link: SdkLink, reading: ArmReading, asked_at: float) -> None:
        before, self._measurement = self._measurement, reading.measurement
        self.rest_seen_from = -math.inf
        if reading.measurement == before and not link.may_repeat(self._side, reading):
            return
        if self._window.at_rest(asked_at, reading.angles):
            self.rest_seen_from = self._window.began
            self._report(moves=False)
        elif self._window.shows_motion:
            self._report(moves=True)

    def lose(self) -> None:
        self.rest_seen_from = -math.inf
        self._report(moves=None)

    def _report(self, *, moves: bool | None) -> None:
        self._sense(**{f"{self._side}_arm_moves": moves})
