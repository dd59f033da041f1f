"""The handlers of the engine's capabilities. A move ends on what was measured."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from roboarc.bridge.manifests import ARGUMENT_OF_AXIS, DECLARE, GOTO, PLAY
from roboarc.contracts.behavior import DeclareGoal, Goto, HeadTarget, Pose, unit_of
from roboarc.contracts.results import CapabilityResult
from roboarc.engine.loop import Engine
from roboarc.engine.rest import RestWatch
from roboarc.engine.step_motion import StepMotion
from roboarc.engine.targets import Targets, by_axis, by_channel, misses
from roboarc.errors import RoboArcError
from roboarc.robot.handlers import Args, Context
from roboarc.robot.profile import Reading

ARRIVAL_PATIENCE_S = 3.0
"""How long the robot has to arrive, after its motion has played out."""
_FOLLOWED_SHARE = 0.2
"""The share of a gesture's sweep that must be measured, on one axis at least."""


async def play(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    """Handle `behavior.play`."""
    params = _without(args, "name", "duration_ms")
    duration = args["duration_ms"] / 1000 if "duration_ms" in args else None
    try:
        motion = engine.play(context.run_id, context.node_id, args["name"], params, duration)
    except RoboArcError as error:
        return CapabilityResult.failure(str(error))
    return await _Move(engine, context, motion).perform() or CapabilityResult.success()


async def goto(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    """Handle `motion.goto`. Its outputs are the measured pose."""
    try:
        motion = engine.goto(context.run_id, context.node_id, _goto_of(args))
    except RoboArcError as error:
        return CapabilityResult.failure(str(error))
    move = _Move(engine, context, motion)
    return await move.perform() or CapabilityResult.success(
        **{name: round(getattr(move.pose, axis), 2) for axis, name in ARGUMENT_OF_AXIS.items()}
    )


async def declare(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    """Handle `intent.declare`."""
    goal = DeclareGoal(goal=args.get("goal"), params=_without(args, "goal"))
    answer = await engine.declare(goal, lambda: context.revoked)
    return CapabilityResult.success() if answer["ok"] else CapabilityResult.failure(answer["error"])


ENGINE_HANDLERS = {PLAY: play, GOTO: goto, DECLARE: declare}


def _without(args: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in args.items() if name not in names}


def _goto_of(args: Args) -> Goto:
    head = {name: args[name] for name in HeadTarget.__struct_fields__ if name in args}
    has_antennas = "antenna_right" in args or "antenna_left" in args
    antennas = args.get("antenna_right", 0.0), args.get("antenna_left", 0.0)
    return Goto(
        head=HeadTarget(**head) if head else None,
        antennas=antennas if has_antennas else None,
        body_yaw=args.get("body_yaw"),
        duration=args["duration_ms"] / 1000,
        interpolation=args["interpolation"],
    )


class BodyLinkLost(Exception):
    """The link broke during a move. It is raised, since nobody knows whether the robot stopped."""


class _Span:
    """The lowest and highest value that each of some axes has had."""

    def __init__(self, axes: list[str]) -> None:
        self._ranges = dict.fromkeys(axes, (math.inf, -math.inf))

    def add(self, targets: Targets) -> None:
        values = by_axis(targets)
        for axis, (low, high) in self._ranges.items():
            self._ranges[axis] = min(low, values[axis]), max(high, values[axis])

    def widths(self) -> dict[str, float]:
        return {axis: high - low for axis, (low, high) in self._ranges.items()}


class _Move:
    """Follows a step's motion to its end or its cancel, and then until the robot is at rest."""

    def __init__(self, engine: Engine, context: Context, motion: StepMotion) -> None:
        self._engine = engine
        self._context = context
        self._motion = motion
        axes = list(by_axis(motion.end))
        self._sent, self._measured = _Span(axes), _Span(axes)
        self._was_ignored = False
        self.pose = Pose()
        """The latest measured pose."""

    async def perform(self) -> CapabilityResult | None:
        """Wait until the move is over and the robot at rest. Return None if it succeeded.

        Otherwise return the step's result: a failure, or canceled.
        """
        motion, finished = self._motion, False
        try:
            with self._context.move_on_cancel():
                finished = await self._play_through()
        finally:
            # With no await before it, so that no setpoint can follow the step's end.
            motion.release(finished=finished)
        # Nothing is being sent any more, but a setpoint or the robot may still be on its way.
        rest = RestWatch(motion.end, self._engine.limits.rest_tolerance, self._engine.reading)
        await self._until(lambda reading: rest.is_seen(reading, self._engine.now))
        if finished:
            return self._judge()
        if self._context.cancel_requested:
            return CapabilityResult.canceled()
        why = "failed" if motion.ending == "error" else "was stopped from outside the workflow"
        return CapabilityResult.failure(f"{motion.name} {why}.", ending=motion.ending)

    async def _play_through(self) -> bool:
        """Wait for the motion to play out and arrive. Return False if it was ended early."""
        motion = self._motion
        self._context.report_progress(stage="moving")
        await self._until(lambda _: motion.played_out or motion.ending is not None)
        if motion.ending is None:
            self._context.report_progress(stage="settling")
            await self._until_arrived()
        return motion.ending is None

    async def _until_arrived(self) -> None:
        motion = self._motion
        patient_until = self._engine.now + ARRIVAL_PATIENCE_S
        sent = motion.setpoints

        def is_over(reading: Reading) -> bool:
            nonlocal sent
            # A tick reads before it sends, so its reading knows only of earlier setpoints.
            is_steady, sent = motion.setpoints == sent, motion.setpoints
            if motion.ending:
                return True
            if self._engine.now >= patient_until:
                return is_steady or not reading.obeys
            return is_steady and reading.in_flight.isdisjoint(motion.end) and not self._misses()

        await self._until(is_over)

    async def _until(self, test: Callable[[Reading], bool]) -> None:
        """Wait for a reading that passes `test`, noting what each tick sent and measured."""

        def look() -> str | None:
            reading = self._engine.reading
            if reading is None:
                return "lost"
            self.pose = reading.pose
            self._was_ignored = self._was_ignored or not reading.obeys
            self._sent.add(self._motion.setpoints)
            self._measured.add(by_channel(reading.pose))
            return "passed" if test(reading) else None

        if await self._engine.until(look) == "lost":
            raise BodyLinkLost("the link to the robot was lost in the middle of a move")

    def _judge(self) -> CapabilityResult | None:
        """Return a failure unless the robot followed the motion and arrived."""
        advice = "Check that its motors are on, and that nothing else is driving or blocking it."
        if missed := self._misses():
            gaps = "; ".join(
                f"{axis} is at {getattr(self.pose, axis):.1f} {unit_of(axis)}, not {target:g}"
                for axis, target in missed.items()
            )
            return CapabilityResult.failure(f"The robot did not arrive: {gaps}. {advice}")
        if not self._followed():
            return CapabilityResult.failure(f"The robot did not follow the motion. {advice}")
        self._motion.return_at_exit()
        return None

    def _misses(self) -> dict[str, float]:
        return misses(self.pose, self._motion.end, self._engine.limits.tolerance)

    def _followed(self) -> bool:
        """Return whether the robot was measured to move along with its setpoints.

        A gesture ends where it began, so arriving does not show that it was made.
        """
        tolerance, measured = self._engine.limits.tolerance, self._measured.widths()
        large = {a: w for a, w in self._sent.widths().items() if w > 2 * getattr(tolerance, a)}
        moved = any(measured[axis] >= _FOLLOWED_SHARE * width for axis, width in large.items())
        return moved or not (large or self._was_ignored)
