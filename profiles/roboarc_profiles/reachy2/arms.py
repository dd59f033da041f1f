"""The three capabilities that move an arm, and how its rest is seen. Angles are in degrees.

A handler that loses the link after it has commanded anything lets `EndpointLost` through, since
nobody then knows whether the arm still moves.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import trio

from roboarc import CapabilityResult, Context

from ..physics import blend, minimum_jerk
from .link import Angles, ArmReading, SdkLink
from .manifests import JOINTS, gesture_targets

TOLERANCE_DEG = 2.0
POLL_INTERVAL_S = 0.025
PROGRESS_INTERVAL_S = 0.2

SHORTEST_GOTO_MS = 10  # One of 3 ms or less jams the arm until Pollen's server restarts.
POSE_STEP_MS = 50
MOST_POSE_STEPS = 100
GESTURE_STEP_MS = 33
GESTURE_MOVING_SHARE = 0.75  # Of each target's time. The arm holds the pose for the rest.

REST_WINDOW_S = 0.3
FEWEST_READINGS = 4  # Two may fall on either side of a swing.

Args = dict[str, Any]


class Move:
    """One invocation on one arm, which starts from the reading `start`."""

    def __init__(
        self, link: SdkLink, side: str, start: ArmReading, rest_tolerances: Angles, context: Context
    ) -> None:
        self._link, self._side, self._start = link, side, start
        self._rest_tolerances = rest_tolerances
        self._context = context

    async def turn_on(self) -> None:
        """Power the arm. It may twitch as it stiffens, so the move starts from where it rests."""
        await self._link.turn_on(self._side)
        self._start = await self._until_rest(self._start.angles)

    async def pose_joints(self, args: Args) -> CapabilityResult:
        """Stream setpoints along a straight line to the target angles."""
        target = _target(args)
        steps = min(max(math.ceil(args["duration_ms"] / POSE_STEP_MS), 1), MOST_POSE_STEPS)
        start = self._start.angles
        setpoints = [blend(start, target, step / steps) for step in range(1, steps + 1)]
        return await self._stream(setpoints, args["duration_ms"])

    async def gesture(self, args: Args) -> CapabilityResult:
        """Stream setpoints through each target of a gesture."""
        targets = gesture_targets(args["gesture"], self._side)
        steps = math.ceil(args["duration_ms"] / len(targets) / GESTURE_STEP_MS)
        setpoints = [
            blend(origin, target, minimum_jerk(step / steps / GESTURE_MOVING_SHARE))
            for origin, target in zip([self._start.angles, *targets], targets, strict=False)
            for step in range(1, steps + 1)
        ]
        return await self._stream(setpoints, args["duration_ms"], gesture=args["gesture"])

    async def goto(self, args: Args) -> CapabilityResult:
        """Have the robot play its own goto, and succeed only if the arm rests on the target."""
        target = _target(args)
        duration_s = max(args["duration_ms"], SHORTEST_GOTO_MS) / 1000
        with self._context.starting():
            goto = await self._link.start_goto(self._side, target, duration_s)
        if goto is None:
            if not self._link.is_on(self._side):
                return self._arm_is_off()
            return CapabilityResult.failure("The robot refused the goto.", reason="refused")

        status, played = await self._watch(goto, duration_s)
        reading = await self._until_rest(blend(self._start.angles, target, minimum_jerk(played)))
        miss = _describe_miss(reading.angles, target)
        if status == "canceled" and self._context.cancel_requested:
            return CapabilityResult.canceled()
        if status == "succeeded" and not miss:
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
            f"{ending}, and {miss}." if miss else f"{ending}.",
            reason="off_target" if status == "succeeded" else status,
        )

    async def _watch(self, goto: Any, duration_s: float) -> tuple[str, float]:
        """Wait for the goto's terminal status, and pass a cancel request on to this goto alone.

        Return the status, and the fraction of the duration for which the goto was seen to play.
        """
        started = report_at = trio.current_time()
        playing_since, played = math.inf, 0.0
        cancel_sent = False
        while True:
            if self._context.cancel_requested and not cancel_sent:
                await self._link.cancel_goto(goto)
                cancel_sent = True
            status = await self._link.goto_status(goto)
            if status in ("succeeded", "canceled", "aborted"):
                return status, 1.0 if status == "succeeded" else played
            now = trio.current_time()
            if status == "executing":
                playing_since = min(playing_since, now)
                played = (now - playing_since) / duration_s
            if now >= report_at and not cancel_sent:
                report_at = now + PROGRESS_INTERVAL_S
                percent = min(100 * (now - started) / duration_s, 99.0)
                self._context.report_progress(stage="posing", percent=round(percent, 1))
            await trio.sleep(POLL_INTERVAL_S)

    async def _stream(
        self, setpoints: Sequence[Angles], duration_ms: int, **output: str
    ) -> CapabilityResult:
        """Send the setpoints, wait for rest, and return the result."""
        with self._context.starting():
            sent = await self._send(setpoints, duration_ms)
            stayed_on = self._link.is_on(self._side)
            if sent:
                await self._until_landed(setpoints[sent - 1])
        reading = await self._until_rest(setpoints[sent - 1] if sent else self._start.angles)
        if not (stayed_on and self._link.is_on(self._side)):
            return self._arm_is_off()
        if sent < len(setpoints):
            return CapabilityResult.canceled()
        if miss := _describe_miss(reading.angles, setpoints[-1]):
            self._context.log("warning", f"Every setpoint was sent, but {miss}.")
        return CapabilityResult.success(side=self._side, completed=True, **output)

    async def _send(self, setpoints: Sequence[Angles], duration_ms: int) -> int:
        """Send the setpoints evenly over the duration, and return how many went.

        A cancel does not end this, but a stop-all or a tripped guard does.
        """
        total = len(setpoints)
        sent = 0
        due = trio.current_time()
        # The SDK drops a command to an arm that is off, without a word.
        while sent < total and self._link.is_on(self._side):
            if self._context.detached or self._context.revoked:
                break
            await self._link.send_goal(self._side, setpoints[sent])
            sent += 1
            self._context.report_progress(
                stage="posing", percent=100 * sent / total, current=sent, total=total, unit="step"
            )
            # After a delay the rest of the motion is late, rather than rushed.
            due = max(due + duration_ms / 1000 / total, trio.current_time())
            await trio.sleep_until(due)
        return sent

    async def _until_landed(self, setpoint: Angles) -> None:
        """Wait until the arm has the setpoint as its goal. The server acknowledges it earlier."""
        while self._link.is_on(self._side):
            goal = (await self._link.read(self._side)).goal
            joints = zip(goal, setpoint, self._rest_tolerances, strict=True)
            if all(abs(held - sent) <= tolerance for held, sent, tolerance in joints):
                return
            await trio.sleep(POLL_INTERVAL_S)

    async def _until_rest(self, commanded: Angles) -> ArmReading:
        """Wait until the readings show rest, and return the last one.

        There is no time limit here: if rest never comes, the run must end as unconfirmed.
        """
        window = RestWindow(self._rest_tolerances)
        reading = self._start
        while True:
            before, reading = reading, await self._link.read(self._side)
            is_new = reading.measurement != before.measurement
            is_believed = is_new or self._may_repeat(reading, commanded)
            if is_believed and window.at_rest(trio.current_time(), reading.angles):
                return reading
            await trio.sleep(POLL_INTERVAL_S)

    def _may_repeat(self, reading: ArmReading, commanded: Angles) -> bool:
        """Return whether to believe a reading that equals the one before.

        If it shows nothing of the motion that we commanded, the feed is marked as frozen.
        """
        if (
            reading.measurement == self._start.measurement
            and _describe_miss(reading.angles, commanded)
            and self._link.is_on(self._side)
        ):
            self._link.frozen_at[self._side] = reading.measurement
        return self._link.may_repeat(self._side, reading)

    def _arm_is_off(self) -> CapabilityResult:
        return CapabilityResult.failure(
            f"The {self._side} arm is turned off, so it takes no commands.", reason="arm_off"
        )


class RestWindow:
    """The newest readings. Rest is each joint staying within its tolerance all through them."""

    def __init__(self, tolerances: Angles) -> None:
        self._tolerances = tolerances
        self._times: deque[float] = deque()
        self._angles: deque[Angles] = deque()

    @property
    def began(self) -> float:
        return self._times[0]

    @property
    def is_full(self) -> bool:
        return len(self._times) >= FEWEST_READINGS and self._times[-1] - self.began >= REST_WINDOW_S

    @property
    def shows_motion(self) -> bool:
        return not np.all(np.ptp(np.array(self._angles), axis=0) <= self._tolerances)

    def at_rest(self, now: float, angles: Angles) -> bool:
        """Add a reading, and say whether the window then shows rest."""
        self._times.append(now)
        self._angles.append(angles)
        while len(self._times) > FEWEST_READINGS and now - self._times[1] >= REST_WINDOW_S:
            self._times.popleft()
            self._angles.popleft()
        return self.is_full and not self.shows_motion


def _target(args: Args) -> Angles:
    return [float(args[f"{joint}_deg"]) for joint in JOINTS]


def _describe_miss(measured: Angles, target: Angles) -> str:
    """Return which joints are off their target, or "" if none is."""
    return ", ".join(
        f"{joint} is at {actual:.0f}° instead of {wanted:.0f}°"
        for joint, actual, wanted in zip(JOINTS, measured, target, strict=True)
        if abs(actual - wanted) > TOLERANCE_DEG
    )
