"""The three arm capabilities. Angles are in degrees.

A handler that loses the link once it has commanded anything lets `LinkLost` through, since nobody
then knows whether the arm still moves.
"""

import math
from collections.abc import Sequence
from typing import Any

import trio

from roboarc import CapabilityResult, Context

from ..physics.motion import RestDetector, blend, minimum_jerk
from .gestures import gesture_targets
from .joints import JOINTS
from .link import Link

TOLERANCE_DEG = 2.0
POLL_INTERVAL_S = 0.025
STILL_DEG = 0.01  # Between two polls.
PROGRESS_INTERVAL_S = 0.2

POSE_STEP_MS = 50
MOST_POSE_STEPS = 100
GESTURE_STEP_MS = 33
GESTURE_MOVING_SHARE = 0.75  # Of each target's time. The arm holds the pose for the rest.

Args = dict[str, Any]
Angles = Sequence[float]


class Move:
    """One invocation on one arm, which starts from the measured angles `start`."""

    def __init__(self, link: Link, side: str, start: Angles, context: Context) -> None:
        self._link, self._side, self._start = link, side, start
        self._context = context

    async def pose_joints(self, args: Args) -> CapabilityResult:
        target = _target(args)
        steps = min(max(math.ceil(args["duration_ms"] / POSE_STEP_MS), 1), MOST_POSE_STEPS)
        setpoints = [blend(self._start, target, step / steps) for step in range(1, steps + 1)]
        return await self._stream(setpoints, args["duration_ms"])

    async def gesture(self, args: Args) -> CapabilityResult:
        targets = gesture_targets(args["gesture"], self._side)
        steps = math.ceil(args["duration_ms"] / len(targets) / GESTURE_STEP_MS)
        setpoints = [
            blend(origin, target, minimum_jerk(step / steps / GESTURE_MOVING_SHARE))
            for origin, target in zip([self._start, *targets], targets, strict=False)
            for step in range(1, steps + 1)
        ]
        return await self._stream(setpoints, args["duration_ms"], gesture=args["gesture"])

    async def goto(self, args: Args) -> CapabilityResult:
        target = _target(args)
        duration_s = max(args["duration_ms"], 1) / 1000  # The SDK rejects 0.
        goto = await self._link.start_goto(self._side, target, duration_s)
        if goto is None:
            if not self._link.is_on(self._side):
                return self._arm_is_off()
            return CapabilityResult.failure("The robot refused the goto.", reason="refused")

        status = await self._watch(goto, duration_s)
        shortfall = _shortfall(await self._until_rest(), target)
        if status == "canceled" and self._context.cancel_requested:
            return CapabilityResult.canceled()
        if status == "succeeded" and not shortfall:
            self._context.report_progress(stage="posing", percent=100.0)
            return CapabilityResult.success(side=self._side, completed=True)
        if not self._link.is_on(self._side):
            return self._arm_is_off()
        ending = {
            "succeeded": "The robot reported success",
            "canceled": "Another client canceled the goto",
            "aborted": "The robot aborted the goto",
        }[status]
        return CapabilityResult.failure(
            f"{ending}, and {shortfall}." if shortfall else f"{ending}.",
            reason="off_target" if status == "succeeded" else status,
        )

    async def _watch(self, goto: Any, duration_s: float) -> str:
        """Pass a cancel request on to this goto alone, and wait for its terminal status."""
        started = report_at = trio.current_time()
        cancel_sent = False
        while True:
            if self._context.cancel_requested and not cancel_sent:
                await self._link.cancel_goto(goto)
                cancel_sent = True
            status = await self._link.goto_status(goto)
            if status in ("succeeded", "canceled", "aborted"):
                return status
            now = trio.current_time()
            if now >= report_at and not cancel_sent:
                report_at = now + PROGRESS_INTERVAL_S
                percent = min(100 * (now - started) / duration_s, 99.0)
                self._context.report_progress(stage="posing", percent=round(percent, 1))
            await trio.sleep(POLL_INTERVAL_S)

    async def _stream(
        self, setpoints: Sequence[Angles], duration_ms: int, **output: str
    ) -> CapabilityResult:
        """Send the setpoints evenly over the duration. A cancel request does not end this."""
        total = len(setpoints)
        sent = 0
        due = trio.current_time()
        # The SDK drops a command to an arm that is off, without a word.
        while sent < total and self._link.is_on(self._side) and not self._context.detached:
            await self._link.send_goal(self._side, setpoints[sent])
            sent += 1
            self._context.report_progress(
                stage="posing", percent=100 * sent / total, current=sent, total=total, unit="step"
            )
            # After a delay the rest of the motion is late, rather than rushed.
            due = max(due + duration_ms / 1000 / total, trio.current_time())
            await trio.sleep_until(due)

        stayed_on = self._link.is_on(self._side)
        measured = await self._until_rest()
        if not (stayed_on and self._link.is_on(self._side)):
            return self._arm_is_off()
        if sent < total:
            return CapabilityResult.canceled()
        if shortfall := _shortfall(measured, setpoints[-1]):
            self._context.log("warning", f"Every setpoint was sent, but {shortfall}.")
        return CapabilityResult.success(side=self._side, completed=True, **output)

    async def _until_rest(self) -> Angles:
        """Has no limit of its own: if rest never comes, the run must end as unconfirmed."""
        detector = RestDetector()
        angles = await self._link.angles(self._side)
        while True:
            await trio.sleep(POLL_INTERVAL_S)
            before, angles = angles, await self._link.angles(self._side)
            if detector.at_rest(trio.current_time(), still=math.dist(before, angles) < STILL_DEG):
                return angles

    def _arm_is_off(self) -> CapabilityResult:
        return CapabilityResult.failure(
            f"The {self._side} arm is turned off, so it takes no commands.", reason="arm_off"
        )


def _target(args: Args) -> Angles:
    return [float(args[f"{joint}_deg"]) for joint in JOINTS]


def _shortfall(measured: Angles, target: Angles) -> str:
    return ", ".join(
        f"{joint} is at {actual:.0f}° instead of {wanted:.0f}°"
        for joint, actual, wanted in zip(JOINTS, measured, target, strict=True)
        if abs(actual - wanted) > TOLERANCE_DEG
    )
