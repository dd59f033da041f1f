"""`mock`: a robot that exists only in memory, with the hard cases built in.

It has a demo capability for each way in which a step can end, and a body for the engine.
"""

import math
from collections.abc import AsyncIterator, Callable, Set
from contextlib import asynccontextmanager
from typing import Any

import trio

from roboarc import (
    BodyLimits,
    Capability,
    CapabilityResult,
    Channel,
    Context,
    Disposition,
    Execution,
    Handler,
    Manifest,
    Pose,
    Profile,
    Progress,
    Reading,
    Robot,
    Sense,
    Site,
    ValueSpec,
    from_invocation,
)

Args = dict[str, Any]

HANDLERS: dict[Capability, Handler] = {}
COMPLETED = {"completed": ValueSpec("boolean", required=True)}
MOVE_REPORT_S = 0.02
WEIGH_S = 0.25


def _demo(
    name: str, description: str, *, resumable: bool = False, **manifest: Any
) -> Callable[[Handler], Handler]:
    """Return a decorator that adds a handler to `HANDLERS`, as the capability `demo.NAME`."""
    title = name.replace("_", " ").capitalize()

    def register(handler: Handler) -> Handler:
        declared = Manifest(
            id=f"demo.{name}", title=title, category="Demo", description=description, **manifest
        )
        HANDLERS[Capability(declared, resumable=resumable)] = handler
        return handler

    return register


def _milliseconds(default: int, **limits: Any) -> ValueSpec:
    return ValueSpec("duration_ms", default=default, **limits)


@_demo(
    "instant_success",
    "Gives back its value at once.",
    inputs={"value": ValueSpec("string", default="ok")},
    outputs={"value": ValueSpec("string", required=True)},
)
async def instant_success(args: Args, context: Context) -> CapabilityResult:
    return CapabilityResult.success(value=args["value"])


@_demo(
    "staged_action",
    "Goes through three named stages.",
    inputs={"stage_delay_ms": _milliseconds(10, maximum=10_000)},
    outputs={"stage": ValueSpec("string", required=True)},
    progress=Progress("stage"),
)
async def staged_action(args: Args, context: Context) -> CapabilityResult:
    for stage in ("planning", "executing", "finishing"):
        context.report_progress(stage=stage, message=f"Mock stage: {stage}")
        await trio.sleep(args["stage_delay_ms"] / 1000)
    return CapabilityResult.success(stage="finished")


@_demo(
    "percent_action",
    "Counts up to 100% in steps.",
    inputs={
        "steps": ValueSpec("integer", default=4, minimum=1, maximum=100),
        "step_delay_ms": _milliseconds(5, maximum=10_000),
    },
    outputs={"percent": ValueSpec("number", required=True)},
    progress=Progress("percent", "native"),
)
async def percent_action(args: Args, context: Context) -> CapabilityResult:
    steps = args["steps"]
    for step in range(steps + 1):
        if step:
            await trio.sleep(args["step_delay_ms"] / 1000)
        context.report_progress(percent=100 * step / steps, current=step, total=steps, unit="step")
    return CapabilityResult.success(percent=100.0)


@_demo(
    "fail",
    "Fails with its message.",
    inputs={"message": ValueSpec("string", default="mock failure")},
)
async def fail(args: Args, context: Context) -> CapabilityResult:
    return CapabilityResult.failure(args["message"])


@_demo(
    "cancellable_action",
    "Looks for a cancel request once a tick, and takes cleanup_ms to stop.",
    inputs={
        "duration_ms": _milliseconds(200),
        "tick_ms": _milliseconds(10, minimum=1),
        "cleanup_ms": _milliseconds(5),
    },
    outputs=COMPLETED,
    execution=Execution(timeout_ms=5000, cancellable=True),
    progress=Progress("stage"),
)
async def cancellable_action(args: Args, context: Context) -> CapabilityResult:
    end = trio.current_time() + args["duration_ms"] / 1000
    while trio.current_time() < end:
        if context.cancel_requested:
            context.log("info", "mock cancellation acknowledged")
            await trio.sleep(args["cleanup_ms"] / 1000)
            return CapabilityResult.canceled()
        await trio.sleep_until(min(trio.current_time() + args["tick_ms"] / 1000, end))
    return CapabilityResult.success(completed=True)


@_demo(
    "uncancellable_action",
    "Runs to its end, whatever is asked of it.",
    inputs={"duration_ms": _milliseconds(100)},
    outputs=COMPLETED,
    execution=Execution(timeout_ms=5000),
)
async def uncancellable_action(args: Args, context: Context) -> CapabilityResult:
    await trio.sleep(args["duration_ms"] / 1000)
    return CapabilityResult.success(completed=True)


@_demo(
    "move",
    "Drives the base. When it is cancelled, it takes stop_ms to come to rest.",
    inputs={"duration_ms": _milliseconds(1000), "stop_ms": _milliseconds(200)},
    outputs=COMPLETED,
    execution=Execution(timeout_ms=600_000, cancellable=True),
    progress=Progress("percent", "native"),
    resources=["base"],
    resumable=True,
)
async def move(args: Args, context: Context) -> CapabilityResult:
    start, duration = trio.current_time(), args["duration_ms"] / 1000
    end = start + duration
    with context.move_on_cancel():
        while (now := trio.current_time()) < end:
            context.report_progress(percent=round(100 * (now - start) / duration, 1))
            await trio.sleep_until(min(now + MOVE_REPORT_S, end))
        context.report_progress(percent=100)
        return CapabilityResult.success(completed=True)
    context.report_progress(stage="braking")
    await trio.sleep(args["stop_ms"] / 1000)
    return CapabilityResult.canceled()


@_demo(
    "weigh",
    "Puts the vial from a slot of the rack on the balance. Each slot has a weight of its own.",
    inputs={"slot": ValueSpec("integer", required=True, minimum=1, maximum=96)},
    outputs={"grams": ValueSpec("number", required=True)},
    execution=Execution(cancellable=True),
    resources=["arm"],
)
async def weigh(args: Args, context: Context) -> CapabilityResult:
    with context.move_on_cancel():
        await trio.sleep(WEIGH_S)
        return CapabilityResult.success(grams=round(12 + args["slot"] * 37 % 97 / 100, 2))
    return CapabilityResult.canceled()


class StuckArm:
    """A driver that says yes to a cancel, and keeps moving."""

    async def result(self) -> CapabilityResult:
        await trio.sleep_forever()

    async def request_cancel(self) -> Disposition:
        return Disposition.ACCEPTED

    async def detach(self) -> None:
        pass


@_demo(
    "stuck_action",
    "Moves the arm, accepts a cancel, and never ends.",
    execution=Execution(cancellable=True),
    resources=["arm"],
)
@from_invocation
async def stuck_action(args: Args, context: Context) -> StuckArm:
    return StuckArm()


LAG_S = 0.04
_NEAR_ENOUGH = 0.001


class MockBody:
    """A body in memory. It trails its setpoints a little, as a real one does."""

    limits = BodyLimits()

    def __init__(self) -> None:
        self._pose = self._setpoint = Pose()
        self._serial = 0
        self._read_at = trio.current_time()

    def read(self) -> Reading:
        now = trio.current_time()
        if self._pose != self._setpoint:
            kept = math.exp((self._read_at - now) / LAG_S)
            pairs = zip(self._pose.values(), self._setpoint.values(), strict=True)
            self._pose = Pose(
                *[to if abs(at - to) < _NEAR_ENOUGH else to + (at - to) * kept for at, to in pairs]
            )
        self._read_at = now
        self._serial += 1
        return Reading(self._pose, self._serial)

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        self._setpoint = self._setpoint.updated(pose, channels)


@asynccontextmanager
async def _open(site: Site) -> AsyncIterator[Robot]:
    site.sense(battery=100.0, door_open=False)
    yield Robot(HANDLERS, body=MockBody())


PROFILE = Profile(
    id="mock",
    title="RoboArc Mock Robot",
    adapter="mock",
    capabilities=list(HANDLERS),
    open=_open,
    simulated=True,
    virtual_time=True,
    has_body=True,
    # Nothing measures these, so each stays as it was last posted.
    senses={
        "battery": Sense(
            ValueSpec(
                "number",
                description="The charge in percent, as last posted. It starts at 100.",
                minimum=0,
                maximum=100,
            ),
            max_age_ms=None,
        ),
        "door_open": Sense(
            ValueSpec(
                "boolean", description="Whether a door is open, as last posted. It starts as false."
            ),
            max_age_ms=None,
        ),
    },
)
