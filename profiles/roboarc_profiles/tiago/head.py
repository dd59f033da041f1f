"""The pan-tilt head: `head.look_at` for workflows, and a body for the behavior engine."""

import math
from collections.abc import Set
from typing import Any

from roboarc import BodyLimits, CapabilityResult, Channel, Context, Pose, Reading

from ..physics import blend, minimum_jerk
from .manifests import ROBOT_FRAMES
from .simulation import Simulation, State

LOOK_DURATION_S = 2.0
TOLERANCE_DEG = 1.0

PAN_LIMIT_DEG = 75
LOWEST_TILT_DEG, HIGHEST_TILT_DEG = -60, 45
PAN_AXIS_AHEAD = 0.12
TILT_AXIS_AHEAD = 0.005  # Of the pan axis.
TILT_AXIS_HEIGHT = 1.1365


class Head:
    # A pose's pitch is positive downwards, and TIAGo's tilt upwards.
    limits = BodyLimits(
        channels=("head",),
        lowest=Pose(head_pitch=-HIGHEST_TILT_DEG, head_yaw=-PAN_LIMIT_DEG),
        highest=Pose(head_pitch=-LOWEST_TILT_DEG, head_yaw=PAN_LIMIT_DEG),
        feels_pats=False,
    )

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    def read(self) -> Reading:
        state = self._simulation.state
        pan, tilt = map(math.degrees, state.head)
        return Reading(
            Pose(head_pitch=-tilt, head_yaw=pan),
            serial=round(state.time * 1000),
            in_flight=frozenset(() if self._has_landed(state) else self.limits.channels),
        )

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        if "head" in channels:
            pan, tilt = math.radians(pose.head_yaw), -math.radians(pose.head_pitch)
            self._simulation.head_command = (pan, tilt)

    async def look_at(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        """Turn the head to a point, and succeed if it comes to rest facing there."""
        start = state = self._simulation.state
        target = _aim(args, start)
        pan, tilt = map(math.degrees, target)
        if abs(pan) > PAN_LIMIT_DEG or not LOWEST_TILT_DEG <= tilt <= HIGHEST_TILT_DEG:
            return CapabilityResult.failure(
                f"The point needs a pan of {pan:.0f}° and a tilt of {tilt:.0f}°, but the head pans "
                f"±{PAN_LIMIT_DEG}° and tilts from {LOWEST_TILT_DEG}° to {HIGHEST_TILT_DEG}°.",
                reason="out_of_reach",
            )

        context.report_progress(stage="looking")
        fraction = 0.0
        while fraction < 1 and not context.cancel_requested:
            fraction = (state.time - start.time) / LOOK_DURATION_S
            self._simulation.head_command = blend(start.head, target, minimum_jerk(fraction))
            state = await self._simulation.next_state()
        state = await self._simulation.until_rest(
            lambda state: state.head_is_still and self._has_landed(state)
        )

        if fraction < 1:
            return CapabilityResult.canceled()
        error = math.degrees(max(abs(a - b) for a, b in zip(state.head, target, strict=True)))
        if error > TOLERANCE_DEG:
            return CapabilityResult.failure(
                f"The head came to rest {error:.1f}° from its target.", reason="off_target"
            )
        return CapabilityResult.success()

    def _has_landed(self, state: State) -> bool:
        """Return whether the physics had the latest command when it made this state."""
        return state.head_command == list(self._simulation.head_command)


def _aim(args: dict[str, Any], state: State) -> tuple[float, float]:
    """Return the pan and tilt that face the point from where the base is now."""
    x, y, z = args["x"], args["y"], args["z"]
    if args["frame"] in ROBOT_FRAMES:
        z += ROBOT_FRAMES[args["frame"]]
    else:
        east, north = x - state.position[0], y - state.position[1]
        cos, sin = math.cos(state.heading), math.sin(state.heading)
        x, y = cos * east + sin * north, cos * north - sin * east
    x -= PAN_AXIS_AHEAD
    return math.atan2(y, x), math.atan2(z - TILT_AXIS_HEIGHT, math.hypot(x, y) - TILT_AXIS_AHEAD)
