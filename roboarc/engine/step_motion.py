"""The handle on a motion that a workflow step has asked the engine for."""

from typing import Self

from roboarc.contracts.behavior import Goto
from roboarc.engine.admissions import new_playing
from roboarc.engine.core import EngineCore
from roboarc.engine.goto import checked_targets, glide
from roboarc.engine.playing import Ending, Playing
from roboarc.engine.targets import NEUTRAL, Params, Targets, by_channel
from roboarc.errors import RoboArcError


class StepMotion:
    """A workflow step's motion. Once it has played out, it stays at `end` until it is released."""

    def __init__(self, core: EngineCore, holder: str, playing: Playing, end: Targets) -> None:
        if core.inputs.reading is None:
            raise RoboArcError("The link to the robot is down. Nothing was sent.")
        self.name = playing.name
        self.end = {c: values for c, values in end.items() if c in core.limits.channels}
        self._core = core
        self._playing = playing
        playing.holder, playing.then = holder, self.end
        core.active.admit(playing)

    @classmethod
    def of_behavior(
        cls,
        core: EngineCore,
        holder: str,
        node_id: str,
        name: str,
        params: Params,
        duration: float | None,
    ) -> Self:
        """Start a behavior of the library, which ends at neutral. Raises `RoboArcError`."""
        behavior, params = core.admissions.checked(name, params)
        behavior.check_target(params, core.surroundings)
        playing = new_playing(
            _playing_id(core, node_id), behavior, params, duration or behavior.duration
        )
        return cls(core, holder, playing, {each: NEUTRAL[each] for each in playing.channels})

    @classmethod
    def of_goto(cls, core: EngineCore, holder: str, node_id: str, goto: Goto) -> Self:
        """Start a move to a pose. Raises `RoboArcError`."""
        targets = checked_targets(goto, core.limits)
        motion = glide(core.motors.pose, targets, goto)
        playing = Playing(_playing_id(core, node_id), "goto", tuple(targets), motion, goto.duration)
        return cls(core, holder, playing, targets)

    @property
    def played_out(self) -> bool:
        return self._playing.played_out

    @property
    def setpoints(self) -> Targets:
        """What the latest tick sent to the motion's channels."""
        sent = by_channel(self._core.motors.pose)
        return {channel: sent[channel] for channel in self.end}

    @property
    def ending(self) -> Ending | None:
        """Why the motion is no longer playing, or None while it is."""
        return self._playing.ending

    def release(self, *, finished: bool) -> None:
        """End the motion. From this instant on, its channels get no setpoint."""
        self._core.active.evict(self._playing, "finished" if finished else "stopped")

    def return_at_exit(self) -> None:
        """Let a clean exit ease the motion's channels back to neutral. Call it after a success."""
        self._core.displaced.update(self.end)


def _playing_id(core: EngineCore, node_id: str) -> str:
    return f"step:{node_id}:{core.admissions.number('step')}"
