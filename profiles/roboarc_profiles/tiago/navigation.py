"""Driving to a place or a pose, and stopping."""

import itertools
import math
from datetime import UTC, datetime
from typing import Any

import trio

from roboarc import CapabilityResult, Context, unix_time

from ..physics.scene import placement
from ..places import heading_deg_of
from .planner import CRUISE_SPEED, Follower, angle_between, path_length, plan
from .room import Place, Point, Room
from .simulation import Simulation, State

POSITION_TOLERANCE = 0.05
HEADING_TOLERANCE = math.radians(3)
STEPS_PER_POSE = 5
STEPS_PER_PROGRESS = 25


class Navigation:
    """The handlers of the base. They remember the unmapped furniture that it has bumped into."""

    def __init__(self, simulation: Simulation, room: Room) -> None:
        self._simulation = simulation
        self._room = room
        self._known = {name: piece for name, piece in room.furniture.items() if piece.mapped}
        self._stop_requested = trio.Event()  # Of the latest drive.

    async def goto_location(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        target: str = args["target"]
        failure = await self._drive(self._room.places[target], target, context)
        return failure or CapabilityResult.success(target=target)

    async def goto_pose(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        place = Place(args["x"], args["y"], heading_deg_of(args))
        failure = await self._drive(place, f"{place.x:g}, {place.y:g}", context)
        return failure or CapabilityResult.success()

    async def stop(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        """End any drive, and succeed once the base is at rest."""
        self._stop_requested.set()  # Or a drive that nobody has cancelled would steer on.
        moving = not self._simulation.state.base_is_still
        context.report_progress(stage="cancel_accepted" if moving else "idle")
        self._simulation.velocity_command = (0.0, 0.0)
        await self._simulation.until_rest(lambda state: state.base_is_still)
        return CapabilityResult.success()

    async def _drive(self, place: Place, target: str, context: Context) -> CapabilityResult | None:
        """Drive to a place, and wait for rest. Return None on arrival, or else the result."""
        self._stop_requested = trio.Event()
        start = self._simulation.state.position
        obstacles = list(self._known.values())
        path = await self._simulation.compute(plan, self._room, obstacles, start, place.point)
        if path is None:
            return CapabilityResult.failure(
                f"There is no way to {target!r} that is wide enough for the robot.",
                reason="no_path",
            )

        context.record("robot.trajectory", _trajectory(path))
        heading = None if place.heading_deg is None else math.radians(place.heading_deg)
        try:
            obstacle = await self._follow(Follower(path, heading), target, context)
        finally:
            self._simulation.velocity_command = (0.0, 0.0)
        state = await self._simulation.until_rest(lambda state: state.base_is_still)
        context.record("robot.pose", _pose(state.position, state.heading))

        if obstacle is not None:
            if obstacle in self._room.furniture:
                self._known[obstacle] = self._room.furniture[obstacle]
            return CapabilityResult.failure(
                f"The way to {target!r} is blocked: the robot bumped into {obstacle!r}.",
                reason="blocked",
                obstacle=obstacle,
            )
        if _has_arrived(state, place):
            context.report_progress(stage="navigating", percent=100.0)
            return None
        if context.cancel_requested:
            return CapabilityResult.canceled()
        if self._stop_requested.is_set():
            return CapabilityResult.failure("The base was told to stop.", reason="stopped")
        return CapabilityResult.failure(
            f"The robot came to rest {math.dist(state.position, place.point):.2f} m from "
            f"{target!r}, heading {math.degrees(state.heading):.0f}°.",
            reason="off_target",
        )

    async def _follow(self, follower: Follower, target: str, context: Context) -> str | None:
        """Drive until the path ends, or a cancel or a stop comes. Return any obstacle's name."""
        state = self._simulation.state
        total = follower.remaining(state.position)
        for step in itertools.count():
            command = follower.steer(state.position, state.heading)
            if command is None or context.cancel_requested or self._stop_requested.is_set():
                break
            if command[0] > 0 and state.bumped_into is not None:
                return state.bumped_into
            self._simulation.velocity_command = command

            if step % STEPS_PER_POSE == 0:
                context.record("robot.pose", _pose(state.position, state.heading))
            if step % STEPS_PER_PROGRESS == 0:
                covered = max(total - follower.remaining(state.position), 0.0)
                context.report_progress(
                    stage="navigating",
                    percent=round(100 * covered / total, 1) if total else 0.0,
                    message=f"Driving to {target}",
                    current=round(covered, 2),
                    total=round(total, 2),
                    unit="m",
                )
            state = await self._simulation.next_state()
        return None


def _has_arrived(state: State, place: Place) -> bool:
    if math.dist(state.position, place.point) > POSITION_TOLERANCE:
        return False
    return (
        place.heading_deg is None
        or abs(angle_between(state.heading, math.radians(place.heading_deg))) <= HEADING_TOLERANCE
    )


def _trajectory(path: list[Point]) -> dict[str, Any]:
    """Return the path as telemetry: each waypoint faces along its leg, timed at cruising speed."""
    legs = [math.atan2(b[1] - a[1], b[0] - a[0]) for a, b in itertools.pairwise(path)]
    points = []
    for count, (point, heading) in enumerate(zip(path, [legs[0], *legs], strict=True), 1):
        due = datetime.fromtimestamp(unix_time() + path_length(path[:count]) / CRUISE_SPEED, UTC)
        stamp = due.isoformat(timespec="microseconds")
        points.append({"timestamp": stamp, "pose": _pose(point, heading)})
    return {"frame_id": "map", "points": points}


def _pose(point: Point, heading: float) -> dict[str, Any]:
    turned = (math.cos(heading / 2), 0.0, 0.0, math.sin(heading / 2))
    return {"frame_id": "map", **placement((*point, 0.0), turned)}
