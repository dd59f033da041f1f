"""Opens the simulated TIAGo, and reports its senses."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import trio

from roboarc import Capability, CapabilityResult, Context, Handler, Robot, Site

from ..physics import RestDetector
from ..physics.scene import MujocoScene
from .head import Head
from .manifests import COMMUNITY_SAY, GOTO_LOCATION, GOTO_POSE, LOOK_AT, SAY, STOP
from .navigation import Navigation
from .simulation import Simulation, State

# The battery is made up, and quick enough for a short mission to run it down.
PERCENT_PER_METRE = 0.5
PERCENT_PER_SECOND = 1.0
DOCK = "home"
DOCK_RADIUS = 0.2

FINAL_STATES = {
    "success": "succeeded",
    "failure": "failed",
    "canceled": "canceled",
    "timeout": "timed_out",
}


@asynccontextmanager
async def open_robot(site: Site) -> AsyncIterator[Robot]:
    """Yield the robot, and step its physics for the length of the block."""
    room = site.settings.room
    simulation = Simulation(room, virtual_time=site.virtual_time)
    navigation, head = Navigation(simulation, room), Head(simulation)
    handlers: dict[Capability, Handler] = {
        GOTO_LOCATION: navigation.goto_location,
        GOTO_POSE: navigation.goto_pose,
        STOP: navigation.stop,
        LOOK_AT: head.look_at,
        SAY: site.say,
        COMMUNITY_SAY: site.say,
    }
    labels = {name: (*place.point, 0.0) for name, place in room.places.items()}
    async with trio.open_nursery() as nursery:
        nursery.start_soon(simulation.run, Senses(site, simulation.state).update)
        yield Robot(
            {each: _with_action_states(each, handler) for each, handler in handlers.items()},
            body=head,
            scene=MujocoScene(simulation.model, lambda: simulation.state.joint_positions, labels),
            floor_plan=room.floor_plan,
        )
        nursery.cancel_scope.cancel()


def _with_action_states(capability: Capability, handler: Handler) -> Handler:
    """Wrap a handler so that it records `action.state` telemetry as it starts and ends."""

    async def recorded(args: dict[str, Any], context: Context) -> CapabilityResult:
        def record(state: str, message: str | None = None) -> None:
            data = {"action_id": capability.manifest.id, "state": state, "message": message}
            context.record("action.state", data)

        record("accepted")
        record("executing")
        result = await handler(args, context)
        record(FINAL_STATES[result.status], result.error.message if result.error else None)
        return result

    return recorded


class Senses:
    """Reports the battery, and whether the base moves, after each step of the physics."""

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
