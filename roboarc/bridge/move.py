"""A workflow step's motion. It ends only on what was measured, never on what was sent."""

import math
from collections.abc import Callable

import trio

from roboarc.behavior.engine import Engine
from roboarc.behavior.motion import EPSILON, Targets, by_axis, misses
from roboarc.behavior.stage import Playing
from roboarc.contracts.pose import Pose, unit_of
from roboarc.contracts.results import CapabilityResult
from roboarc.robot.body import Reading
from roboarc.robot.context import Context

ARRIVAL_PATIENCE_S = 3.0
REST_S = 0.2
REST_DRIFT = 0.25
"""At rest means that for `REST_S` no axis was measured to move by more than this, in mm or deg."""
_REST_READINGS = 3
_FOLLOWED_SHARE = 0.2


class LinkLost(Exception):
    """Raised rather than returned: nobody knows whether the robot has stopped."""


class _Span:
    """The lowest and highest value that each of some axes has had."""

    def __init__(self, axes: list[str]) -> None:
        self._ranges = dict.fromkeys(axes, (math.inf, -math.inf))

    def add(self, pose: Pose) -> None:
        for axis, (low, high) in self._ranges.items():
            value = getattr(pose, axis)
            self._ranges[axis] = min(low, value), max(high, value)

    def widths(self) -> dict[str, float]:
        return {axis: high - low for axis, (low, high) in self._ranges.items()}


class _Rest:
    """Watches for rest from now on. Only fresh readings count."""

    def __init__(self, axes: list[str]) -> None:
        self._axes = axes
        self._anchor: Pose | None = None
        self._since = 0.0
        self._serial: int | None = None
        self._readings = 0

    def is_seen(self, reading: Reading, now: float) -> bool:
        if reading.serial == self._serial:
            return False
        self._serial, pose, anchor = reading.serial, reading.pose, self._anchor
        if anchor is None or not all(
            abs(getattr(pose, axis) - getattr(anchor, axis)) <= REST_DRIFT for axis in self._axes
        ):
            self._anchor, self._since, self._readings = pose, now, 0
        self._readings += 1
        return self._readings >= _REST_READINGS and now - self._since >= REST_S - EPSILON


class Move:
    """Plays `entry` on the channels that the step holds, and then brings them to `end`."""

    def __init__(self, engine: Engine, context: Context, entry: Playing, end: Targets) -> None:
        self._engine = engine
        self._core = engine.core
        self._context = context
        self._entry = entry
        self._end = {c: values for c, values in end.items() if c in engine.core.limits.channels}
        self._axes = list(by_axis(self._end))
        self._sent, self._measured = _Span(self._axes), _Span(self._axes)
        self._ignored = False
        self.pose = Pose()
        """As last measured."""

    async def perform(self) -> CapabilityResult | None:
        """Why it did not succeed, or None if it did. Either way, the robot is at rest."""
        if self._core.inputs.reading is None:
            return CapabilityResult.failure("The link to the robot is down. Nothing was sent.")
        with self._context.move_on_cancel():
            if await self._play_through():
                return self._judge()
        # Nothing is being sent any more, but the robot may still be on its way.
        rest = _Rest(self._axes)
        await self._until(rest.is_seen)
        if self._context.cancel_requested:
            return CapabilityResult.canceled()
        why = "failed" if self._entry.ending == "error" else "was stopped from outside the workflow"
        return CapabilityResult.failure(f"{self._entry.name} {why}.", ending=self._entry.ending)

    async def _play_through(self) -> bool:
        """False if something else ended it early."""
        entry = self._entry
        entry.holder = self._engine.holder_label(self._context.run_id, self._context.node_id)
        entry.then = self._end
        self._context.report_progress(stage="moving")
        self._core.stage.admit(entry)
        try:
            await self._until(lambda *_: entry.played_out or entry.ending is not None)
            if entry.ending is None:
                self._context.report_progress(stage="settling")
                await self._arrive()
            return entry.ending is None
        finally:
            # In this same instant, so that no setpoint can follow the step's end.
            stopping = self._context.cancel_requested or not entry.played_out
            self._core.stage.evict(entry, "stopped" if stopping else "finished")

    async def _arrive(self) -> None:
        rest = _Rest(self._axes)
        patient_until = trio.current_time() + ARRIVAL_PATIENCE_S

        def is_over(reading: Reading, now: float) -> bool:
            arrived = self._core.motors.has_sent(self._end) and not self._misses()
            given_up = trio.current_time() >= patient_until
            return bool(self._entry.ending) or (
                rest.is_seen(reading, now) and (arrived or given_up)
            )

        await self._until(is_over)

    async def _until(self, test: Callable[[Reading, float], bool]) -> None:
        def look() -> str | None:
            reading = self._core.inputs.reading
            if reading is None:
                return "lost"
            self.pose = reading.pose
            self._ignored = self._ignored or not reading.obeys
            self._sent.add(self._core.motors.pose)
            self._measured.add(reading.pose)
            return "passed" if test(reading, self._core.surroundings.now) else None

        if await self._engine.until(look) == "lost":
            raise LinkLost("the link to the robot was lost in the middle of a move")

    def _judge(self) -> CapabilityResult | None:
        advice = "Check that its motors are on, and that nothing else is driving or blocking it."
        if missed := self._misses():
            gaps = "; ".join(
                f"{axis} is at {getattr(self.pose, axis):.1f} {unit_of(axis)}, not {target:g}"
                for axis, target in missed.items()
            )
            return CapabilityResult.failure(f"The robot did not arrive: {gaps}. {advice}")
        if not self._followed():
            return CapabilityResult.failure(f"The robot did not follow the motion. {advice}")
        self._core.displaced.update(self._end)
        return None

    def _misses(self) -> dict[str, float]:
        return misses(self.pose, self._end, self._core.limits.tolerance)

    def _followed(self) -> bool:
        """A gesture ends where it began, so being there does not show that it was made."""
        tolerance, measured = self._core.limits.tolerance, self._measured.widths()
        large = {a: w for a, w in self._sent.widths().items() if w > 2 * getattr(tolerance, a)}
        moved = any(measured[axis] >= _FOLLOWED_SHARE * width for axis, width in large.items())
        return moved or not (large or self._ignored)
