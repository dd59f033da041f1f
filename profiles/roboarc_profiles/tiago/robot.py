"""Opens the simulated TIAGo."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import trio

from roboarc import Capability, CapabilityResult, Context, Handler, Robot, Site

from ..physics.scene import MujocoScene
from .head import Head
from .manifests import COMMUNITY_SAY, GOTO_LOCATION, GOTO_POSE, LOOK_AT, SAY, STOP
from .navigation import Navigation
from .senses import Senses
from .simulation import Simulation

FINAL_STATES = {
    "success": "succeeded",
    "failure": "failed",
    "canceled": "canceled",
    "timeout": "timed_out",
}


@asynccontextmanager
async def open_robot(site: Site) -> AsyncIterator[Robot]:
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
