"""The engine's capabilities, as handlers."""

from collections.abc import Mapping
from typing import Any

from roboarc.behavior.engine.loop import Engine
from roboarc.bridge.manifests import ARGUMENT_OF_AXIS, DECLARE, GOTO, PLAY
from roboarc.bridge.move import Move
from roboarc.contracts.behavior import DeclareGoal, Goto, HeadTarget
from roboarc.contracts.results import CapabilityResult
from roboarc.errors import RoboArcError
from roboarc.robot.context import Context
from roboarc.robot.handlers import Args


async def play(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    params = _without(args, "name", "duration_ms")
    duration = args["duration_ms"] / 1000 if "duration_ms" in args else None
    try:
        motion = engine.play(context.run_id, context.node_id, args["name"], params, duration)
    except RoboArcError as error:
        return CapabilityResult.failure(str(error))
    return await Move(engine, context, motion).perform() or CapabilityResult.success()


async def goto(engine: Engine, args: Args, context: Context) -> CapabilityResult:
    try:
        motion = engine.goto(context.run_id, context.node_id, _goto_of(args))
    except RoboArcError as error:
        return CapabilityResult.failure(str(error))
    move = Move(engine, context, motion)
    return await move.perform() or CapabilityResult.success(
        **{name: round(getattr(move.pose, axis), 2) for axis, name in ARGUMENT_OF_AXIS.items()}
    )


async def declare(engine: Engine, args: Args, context: Context) -> CapabilityResult:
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
