"""What TIAGo senses after each step of the physics: its battery, and whether its base moves."""

import math

from roboarc import Site

from ..physics.motion import RestDetector
from .simulation import State

# The battery is made up, and quick enough for a short mission to run it down.
PERCENT_PER_METRE = 0.5
PERCENT_PER_SECOND = 1.0
DOCK = "home"
DOCK_RADIUS = 0.2


class Senses:
    def __init__(self, site: Site, state: State) -> None:
        self._site = site
        self._dock = site.settings.room.places.get(DOCK)
        self._percent: float = site.settings.battery_percent
        self._rest = RestDetector()
        self._base_moves = False
        self._before = state
        self.update(state)

    def update(self, state: State) -> None:
        self._update_battery(state)
        at_rest = self._rest.at_rest(state.time, still=state.base_is_still)
        self._base_moves = not state.base_is_still or (self._base_moves and not at_rest)
        self._site.sense(battery=round(self._percent, 1), base_moves=self._base_moves)

    def _update_battery(self, state: State) -> None:
        before, self._before = self._before, state
        if not state.base_is_still:
            self._percent -= PERCENT_PER_METRE * math.dist(before.position, state.position)
        elif self._dock and math.dist(state.position, self._dock.point) <= DOCK_RADIUS:
            self._percent += PERCENT_PER_SECOND * (state.time - before.time)
        self._percent = min(max(self._percent, 0.0), 100.0)
