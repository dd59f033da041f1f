"""The simulated Reachy 2: its MuJoCo model, its arms and their gotos. Angles are in radians."""

import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...physics import RestDetector
from ..manifests import JOINTS, SIDES

CONTROL_PERIOD_S = 0.01
TOP_SPEED = math.radians(240)
STILL_SPEED = math.radians(0.2)
ARRIVAL_TOLERANCE = math.radians(2)
JAMMING_DURATION_S = 0.0035
SETTLING_LIMIT_S = 4.0
LONGEST_CATCH_UP_S = 0.2
REMEMBERED_GOTOS = 1000

# The URDF stops the roll at 0°, but the SDK's own default posture lies 10° beyond that.
SHOULDER_ROLL_DEG = {"left": (-15, 180), "right": (-180, 15)}

Angles = NDArray[np.float64]


class Status(Enum):
    ACCEPTED = auto()
    EXECUTING = auto()
    SUCCEEDED = auto()
    CANCELED = auto()
    ABORTED = auto()


@dataclass(eq=False)
class Goto:
    id: int
    side: str
    target: Sequence[float]
    duration_s: float
    easing: Callable[[float], float]
    status: Status = Status.ACCEPTED


class Report(NamedTuple):
    """What the server tells of an arm's joints."""

    position: Angles
    speed: Angles
    torque: Angles
    goal: Angles


class World:
    """The physics, kept in step with the clock.

    The server's threads share it, and use it only inside `with world.up_to_date()`.
    """

    def __init__(self) -> None:
        self.model = load_model()
        self.data = mujoco.MjData(self.model)
        self.arms = {side: Arm(self.model, self.data, side) for side in SIDES}
        self.gotos: dict[int, Goto] = {}
        self._goto_ids = itertools.count(1)
        self._lock = threading.Lock()
        self._simulated_until = time.monotonic()

    @contextmanager
    def up_to_date(self) -> Iterator[None]:
        """Step the physics up to now and lock it there, so that no reply shows a stale pose."""
        with self._lock:
            now = time.monotonic()
            # After a stall, time is dropped: the arms must not jump.
            self._simulated_until = max(self._simulated_until, now - LONGEST_CATCH_UP_S)
            while self._simulated_until + CONTROL_PERIOD_S <= now:
                self.step()
                self._simulated_until += CONTROL_PERIOD_S
            yield

    def step(self) -> None:
        for arm in self.arms.values():
            arm.control()
        mujoco.mj_step(self.model, self.data, round(CONTROL_PERIOD_S / self.model.opt.timestep))

    def queue_goto(
        self,
        side: str,
        target: Sequence[float],
        duration_s: float,
        easing: Callable[[float], float],
    ) -> Goto:
        goto = Goto(next(self._goto_ids), side, target, duration_s, easing)
        self.arms[side].gotos.append(goto)
        self.gotos[goto.id] = goto
        self.gotos.pop(goto.id - REMEMBERED_GOTOS, None)
        return goto


class Arm:
    """One simulated arm: its servos, and its queue of gotos.

    It keeps two habits of Pollen's server, so that a program meets them here first: a goto is
    CANCELED while the arm still moves, and one that is too short jams the queue for good.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, side: str) -> None:
        joints = arm_slice(side)
        self._options = model.opt
        self._group_bit = 1 << SIDES.index(side)
        self._lower, self._upper = model.jnt_range[joints].T
        self._setpoint: Angles = data.ctrl[joints]

        # Views of MuJoCo's own state.
        self.position: Angles = data.qpos[joints]
        self.speed: Angles = data.qvel[joints]
        self.torque: Angles = data.actuator_force[joints]

        self.goal: Angles = self.position.copy()
        self.speed_limit = 1.0  # As a fraction of the top speed.
        self.gotos: deque[Goto] = deque()  # The first is the one that plays.
        self._origin = self.goal.copy()
        self._elapsed_s = 0.0
        self._rest = RestDetector()
        self._jammed = False
        self.turn_off()

    @property
    def is_on(self) -> bool:
        return not self._options.disableactuator & self._group_bit

    def report(self) -> Report:
        return Report(self.position.copy(), self.speed.copy(), self.torque.copy(), self.goal.copy())

    def turn_on(self) -> None:
        if not self.is_on:
            self._options.disableactuator &= ~self._group_bit
            self._hold_here()

    def turn_off(self) -> None:
        self._options.disableactuator |= self._group_bit
        while self.gotos:
            self.gotos.popleft().status = Status.ABORTED

    def cancel(self, goto: Goto) -> None:
        if goto in self.gotos:
            self.gotos.remove(goto)
            goto.status = Status.CANCELED

    def control(self) -> None:
        """Move the servos' setpoints on by one control period."""
        if self.gotos and not self._jammed:
            self._play(self.gotos[0])
        reach = TOP_SPEED * self.speed_limit * CONTROL_PERIOD_S
        step = (self.goal.clip(self._lower, self._upper) - self._setpoint).clip(-reach, reach)
        self._setpoint += step

    def _play(self, goto: Goto) -> None:
        if goto.status is Status.ACCEPTED:
            self._begin(goto)
        self._elapsed_s += CONTROL_PERIOD_S

        if goto.duration_s < JAMMING_DURATION_S:
            self._jammed = True
            return

        fraction = min(self._elapsed_s / goto.duration_s, 1.0)
        self.goal = self._origin + (goto.target - self._origin) * goto.easing(fraction)
        overdue = self._elapsed_s > goto.duration_s + SETTLING_LIMIT_S
        if fraction == 1.0 and (self._at_rest() or overdue):
            if np.abs(self.position - goto.target).max() <= ARRIVAL_TOLERANCE:
                self._finish(Status.SUCCEEDED)
            else:
                self._hold_here()  # Stop pushing against whatever is in the way.
                self._finish(Status.ABORTED)

    def _begin(self, goto: Goto) -> None:
        goto.status = Status.EXECUTING
        self._origin = self._setpoint.copy()
        self._elapsed_s = 0.0
        self._rest = RestDetector()

    def _finish(self, status: Status) -> None:
        self.gotos.popleft().status = status

    def _at_rest(self) -> bool:
        return self._rest.at_rest(self._elapsed_s, still=np.abs(self.speed).max() < STILL_SPEED)

    def _hold_here(self) -> None:
        self.goal = self.position.copy()
        self._setpoint[:] = self.position


def load_model() -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("reachy2.xml")))
    for group, side in enumerate(SIDES):
        spec.joint(f"{side}_shoulder_roll").range = SHOULDER_ROLL_DEG[side]
        for joint in JOINTS:
            spec.actuator(f"{side}_{joint}").group = group  # A group is switched off as one.
    return spec.compile()


def arm_slice(side: str) -> slice:
    """Return where an arm is in MuJoCo's arrays of positions, speeds and controls."""
    first = SIDES.index(side) * len(JOINTS)
    return slice(first, first + len(JOINTS))
