"""The table scene, kept in step with the clock."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import mujoco

from ..joints import SIDES
from ..model import load_model
from .arm import CONTROL_PERIOD_S, Arm, Goto

LONGEST_CATCH_UP_S = 0.2
REMEMBERED_GOTOS = 1000


class World:
    """Shared by the server's threads, which use it only inside `with world.present()`."""

    def __init__(self) -> None:
        self.model = load_model()
        self.data = mujoco.MjData(self.model)
        self.arms = {side: Arm(self.model, self.data, side) for side in SIDES}
        self.gotos: dict[int, Goto] = {}
        self._goto_ids = itertools.count(1)
        self._lock = threading.Lock()
        self._simulated_until = time.monotonic()

    @contextmanager
    def present(self) -> Iterator[None]:
        """Bring the physics up to now and hold it there, so that no reply shows a stale pose."""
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
