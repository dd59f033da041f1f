"""A point that moves in straight lines, for traces and recordings with no simulator installed."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

import trio

from roboarc import (
    Capability,
    CapabilityResult,
    Context,
    Execution,
    Manifest,
    Profile,
    Progress,
    Robot,
    Site,
    ValueSpec,
    unix_time,
)

STEP_MS = 10
NUMBER = ValueSpec("number", required=True)

NAVIGATE = Capability(
    Manifest(
        id="simulation.navigate",
        title="Simulated navigation",
        category="Simulation",
        description="Moves in a straight line to a point, in metres.",
        inputs={
            "target_x": NUMBER,
            "target_y": NUMBER,
            "duration_ms": ValueSpec("duration_ms", default=40, minimum=1),
        },
        outputs={"x": NUMBER, "y": NUMBER},
        execution=Execution(cancellable=True),
        progress=Progress("percent", "estimated"),
    ),
    resumable=True,
)


class Point:
    """The whole robot: a position, in metres."""

    def __init__(self) -> None:
        self.x = self.y = 0.0

    async def navigate(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        steps = math.ceil(args["duration_ms"] / STEP_MS)
        from_x, from_y = self.x, self.y
        _record_state(context, "accepted")
        _record_state(context, "executing")
        with context.move_on_cancel():
            for step in range(1, steps + 1):
                await trio.sleep(STEP_MS / 1000)
                done = step / steps
                self.x = from_x * (1 - done) + args["target_x"] * done
                self.y = from_y * (1 - done) + args["target_y"] * done
                self._report(context, step, steps)
            _record_state(context, "succeeded")
            return CapabilityResult.success(x=self.x, y=self.y)
        _record_state(context, "canceled")
        return CapabilityResult.canceled(frame="map", x=self.x, y=self.y, yaw=0.0)

    def _report(self, context: Context, step: int, steps: int) -> None:
        pose = {
            "frame_id": "map",
            "position": [self.x, self.y, 0.0],
            "orientation": [0.0, 0.0, 0.0, 1.0],
        }
        now = datetime.fromtimestamp(unix_time(), UTC).isoformat(timespec="microseconds")
        context.record("robot.pose", pose)
        points = [{"timestamp": now, "pose": pose}]
        context.record("robot.trajectory", {"frame_id": "map", "points": points})
        progress: dict[str, Any] = {
            "percent": 100 * step / steps,
            "source": "estimated",
            "current": step,
            "total": steps,
            "unit": "step",
        }
        context.record("capability.progress", progress)  # Existing trace readers expect both.
        context.report_progress(**progress)


def _record_state(context: Context, state: str) -> None:
    data = {"action_id": context.invocation_id, "state": state, "message": None}
    context.record("action.state", data)


@asynccontextmanager
async def _open(site: Site) -> AsyncIterator[Robot]:
    yield Robot({NAVIGATE: Point().navigate})


PROFILE = Profile(
    id="deterministic-simulation",
    title="RoboArc Deterministic Simulation",
    adapter="deterministic_simulation",
    capabilities=[NAVIGATE],
    open=_open,
    simulated=True,
    virtual_time=True,
)
