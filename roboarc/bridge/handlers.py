"""The engine's capabilities, as handlers."""

from collections.abc import Mapping
from typing import Any

from roboarc.behavior.condition import Condition, sensed
from roboarc.behavior.director import ready
from roboarc.behavior.engine import Engine
from roboarc.behavior.goto import checked_targets, glide
from roboarc.behavior.motion import NEUTRAL
from roboarc.behavior.speech import Speaker, VoiceFailed
from roboarc.behavior.stage import Playing
from roboarc.bridge.manifests import ARGUMENT_OF_AXIS, DECLARE, GOTO, PLAY, WAIT, when_of
from roboarc.bridge.move import Move
from roboarc.contracts.behavior import DeclareGoal, Goto, HeadTarget
from roboarc.contracts.results import CapabilityResult
from roboarc.errors import RoboArcError
from roboarc.robot.context import Context
from roboarc.robot.handlers import Args


async def play(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    core = engine.core
    try:
        behavior, params = core.director.checked(
            args["name"], _without(args, "name", "duration_ms")
        )
        behavior.check_target(params, core.surroundings)
    except RoboArcError as error:
        return CapabilityResult.failure(str(error))
    duration = args["duration_ms"] / 1000 if "duration_ms" in args else behavior.duration
    entry = ready(_entry_id(engine, context), behavior, params, duration)
    move = Move(engine, context, entry, {channel: NEUTRAL[channel] for channel in entry.channels})
    return await move.perform() or CapabilityResult.success()


async def goto(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    request = _goto_of(args)
    try:
        targets = checked_targets(request, engine.core.limits)
    except RoboArcError as error:
        return CapabilityResult.failure(str(error))
    motion = glide(engine.core.motors.pose, targets, request)
    entry = Playing(_entry_id(engine, context), "goto", tuple(targets), motion, request.duration)
    move = Move(engine, context, entry, targets)
    return await move.perform() or CapabilityResult.success(
        **{name: round(getattr(move.pose, axis), 2) for axis, name in ARGUMENT_OF_AXIS.items()}
    )


async def declare(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    answer = await engine.ask(DeclareGoal(goal=args.get("goal"), params=_without(args, "goal")))
    return CapabilityResult.success() if answer["ok"] else CapabilityResult.failure(answer["error"])


async def wait(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    condition, surroundings = Condition(when_of(args)), engine.core.surroundings
    engine.warn_if_never_sensed(args["field"], context.node_id)

    def passing() -> CapabilityResult | None:
        if not condition.holds(surroundings.senses, surroundings.now):
            return None
        value = sensed(surroundings.senses, args["field"])
        return CapabilityResult.success(**({} if value is None else {"value": value}))

    with context.move_on_cancel():
        return await engine.until(passing)
    return CapabilityResult.canceled()


ENGINE_HANDLERS = {PLAY: play, GOTO: goto, DECLARE: declare, WAIT: wait}


async def say(speaker: Speaker, args: Args, context: Context) -> CapabilityResult:
    speaker.write(args["text"], f"{context.run_id}/{context.node_id}")
    context.report_progress(stage="published", message=args["text"])
    with context.move_on_cancel():
        try:
            await speaker.pronounce(args["text"])
        except VoiceFailed as error:
            return CapabilityResult.failure(str(error))
        return CapabilityResult.success()
    return CapabilityResult.canceled()


def _entry_id(engine: Engine, context: Context) -> str:
    return f"step:{context.node_id}:{engine.core.director.number('step')}"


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
