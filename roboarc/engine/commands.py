"""Carries out what operators, agents and workflows ask of the engine, and answers them."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from roboarc.contracts.behavior import (
    Channel,
    Command,
    DeclareGoal,
    EngineAnswer,
    Goto,
    Play,
    RunBehavior,
    SetInhibition,
    SetMode,
    Stop,
)
from roboarc.engine.admissions import Admissions
from roboarc.engine.goto import GotoLane, checked_targets
from roboarc.engine.notes import TickNotes
from roboarc.engine.playing import ActiveBehaviors, Playing
from roboarc.errors import RoboArcError
from roboarc.robot.profile import BodyLimits

_KINDS: dict[type[Command], str] = {
    RunBehavior: "run_behavior",
    DeclareGoal: "declare_goal",
    SetMode: "set_mode",
    SetInhibition: "set_inhibition",
    Goto: "goto",
    Play: "run",
    Stop: "stop",
}


class Obstacles(Struct, frozen=True):
    """Why new motion is refused on this tick. Each field holds the words of a refusal."""

    to_all: str | None
    to_all_but_a_goal: str | None
    by_channel: Mapping[Channel, str]


class Commands:
    def __init__(
        self,
        limits: BodyLimits,
        active: ActiveBehaviors,
        admissions: Admissions,
        lane: GotoLane,
        notes: TickNotes,
    ) -> None:
        self._limits = limits
        self._active = active
        self._admissions = admissions
        self._lane = lane
        self._notes = notes

    def execute(self, command_id: str, command: Command, obstacles: Obstacles) -> EngineAnswer:
        """Carry out a command, write its intent block, and return its answer or its refusal."""
        kind = _KINDS[type(command)]
        about = {"kind": kind, "cmd_id": command_id}
        try:
            result = {"ok": True, "op": kind, **self._apply(command, obstacles)}
        except RoboArcError as error:
            self._notes.intent("blocked", kind, {**about, "reason": str(error)})
            return {"ok": False, "op": kind, "cmd_id": command_id, "error": str(error)}
        self._notes.intent("applied", kind, {**about, "result": result})
        return {**result, "cmd_id": command_id}

    def _apply(self, command: Command, obstacles: Obstacles) -> dict[str, Any]:
        match command:
            case Stop():
                return self._stop(command.target)
            case SetMode():
                return self._admissions.set_mode(command)
            case SetInhibition():
                return self._admissions.set_inhibition(command)
            case DeclareGoal(goal=None):
                return self._admissions.declare_goal(command)
            case _ if obstacles.to_all:
                raise RoboArcError(obstacles.to_all)
            case DeclareGoal():
                return self._admissions.declare_goal(command)
            case _ if obstacles.to_all_but_a_goal:
                raise RoboArcError(obstacles.to_all_but_a_goal)
            case Goto():
                return self._goto(command, obstacles)
            case Play() | RunBehavior():
                result = self._admissions.play(command)
                blocked = [each for each in result["channels"] if each in obstacles.by_channel]
                return {**result, "blocked": blocked}

    def _goto(self, goto: Goto, obstacles: Obstacles) -> dict[str, Any]:
        targets = checked_targets(goto, self._limits)
        for channel in targets:
            if reason := obstacles.by_channel.get(channel):
                raise RoboArcError(f"The {channel} cannot move: {reason}.")
        goto_id = self._lane.submit(goto, targets)
        channels = sorted(targets)
        return {"id": goto_id, "label": goto.label, "channels": channels, "duration": goto.duration}

    def _stop(self, target: str) -> dict[str, Any]:
        def is_meant(playing: Playing) -> bool:
            if target == "all":
                return playing is not self._admissions.base
            return target in (playing.id, playing.name)

        stopped = [playing.id for playing in self._active.evict_where(is_meant, "stopped")]
        stopped += self._lane.drop_queued(lambda *names: target in ("all", *names))
        return {"target": target, "stopped": stopped}
