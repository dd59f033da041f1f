"""The motion that a workflow step has asked the engine for."""

from typing import Self

from roboarc.behavior.engine.step import Stepper
from roboarc.behavior.intents.admissions import ready
from roboarc.behavior.intents.goto import checked_targets, glide
from roboarc.behavior.motion.active import Ending, Playing
from roboarc.behavior.motion.targets import NEUTRAL, Params, Targets, by_channel
from roboarc.contracts.behavior import Goto
from roboarc.errors import RoboArcError


class StepMotion:
    """A handle on it. Once it has played out it holds its `end`, until it is released."""

    def __init__(self, stepper: Stepper, holder: str, entry: Playing, end: Targets) -> None:
        if stepper.inputs.reading is None:
            raise RoboArcError("The link to the robot is down. Nothing was sent.")
        self.name = entry.name
        self.end = {c: values for c, values in end.items() if c in stepper.limits.channels}
        self._stepper = stepper
        self._entry = entry
        entry.holder, entry.then = holder, self.end
        stepper.active.admit(entry)

    @classmethod
    def of_behavior(
        cls,
        stepper: Stepper,
        holder: str,
        node_id: str,
        name: str,
        params: Params,
        duration: float | None,
    ) -> Self:
        behavior, params = stepper.admissions.checked(name, params)
        behavior.check_target(params, stepper.surroundings)
        entry = ready(_entry_id(stepper, node_id), behavior, params, duration or behavior.duration)
        return cls(stepper, holder, entry, {each: NEUTRAL[each] for each in entry.channels})

    @classmethod
    def of_goto(cls, stepper: Stepper, holder: str, node_id: str, goto: Goto) -> Self:
        targets = checked_targets(goto, stepper.limits)
        motion = glide(stepper.motors.pose, targets, goto)
        entry = Playing(_entry_id(stepper, node_id), "goto", tuple(targets), motion, goto.duration)
        return cls(stepper, holder, entry, targets)

    @property
    def played_out(self) -> bool:
        return self._entry.played_out

    @property
    def setpoints(self) -> Targets:
        """What the latest tick sent to its channels."""
        sent = by_channel(self._stepper.motors.pose)
        return {channel: sent[channel] for channel in self.end}

    @property
    def ending(self) -> Ending | None:
        """Why it is no longer playing."""
        return self._entry.ending

    def release(self, *, finished: bool) -> None:
        """From this instant on, its channels get no setpoint."""
        self._stepper.active.evict(self._entry, "finished" if finished else "stopped")

    def return_at_exit(self) -> None:
        """It ended well, so a clean exit may ease its channels back to neutral."""
        self._stepper.displaced.update(self.end)


def _entry_id(stepper: Stepper, node_id: str) -> str:
    return f"step:{node_id}:{stepper.admissions.number('step')}"
