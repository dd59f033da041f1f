"""A made-up battery, quick enough for a short mission to run it down. An empty one still drives."""

import math
from typing import NoReturn

from roboarc import Site

from .simulation import Simulation

PERCENT_PER_METRE = 0.5
PERCENT_PER_SECOND = 1.0
DOCK = "home"
DOCK_RADIUS = 0.2


class Battery:
    def __init__(self, simulation: Simulation, site: Site) -> None:
        self._simulation = simulation
        self._site = site
        self._dock = site.settings.room.places.get(DOCK)
        self._percent: float = site.settings.battery_percent
        self._report()

    async def run(self) -> NoReturn:
        before = self._simulation.state
        while True:
            state = await self._simulation.next_state()
            docked = self._dock and math.dist(state.position, self._dock.point) <= DOCK_RADIUS
            if not state.base_is_still:
                self._percent -= PERCENT_PER_METRE * math.dist(before.position, state.position)
            elif docked:
                self._percent += PERCENT_PER_SECOND * (state.time - before.time)
            self._percent, before = min(max(self._percent, 0.0), 100.0), state
            self._report()

    def _report(self) -> None:
        self._site.sense(battery=round(self._percent, 1))
