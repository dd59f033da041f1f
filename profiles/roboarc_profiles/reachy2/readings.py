"""What the robot reports of an arm, and when that shows it at rest. Angles are in degrees."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

REST_WINDOW_S = 0.3
FEWEST_READINGS = 4  # Two may fall on either side of a swing.
STILL_SPEED = math.radians(1)

Angles = Sequence[float]


class ArmReading(NamedTuple):
    angles: Angles
    goal: Angles
    shows_speed: bool
    measurement: bytes
    """Every angle, speed and load. The server's timestamp is new even when these are cached."""

    @classmethod
    def of(cls, arm_state: Any) -> Self:
        actuators = (arm_state.shoulder_state, arm_state.elbow_state, arm_state.wrist_state)
        speeds = [speed.value for a in actuators for _, speed in a.present_speed.ListFields()]
        return cls(
            angles=_degrees(*(actuator.present_position for actuator in actuators)),
            goal=_degrees(*(actuator.goal_position for actuator in actuators)),
            shows_speed=any(abs(speed) > STILL_SPEED for speed in speeds),
            measurement=b"".join(
                values.SerializeToString()
                for a in actuators
                for values in (a.present_position, a.present_speed, a.present_load)
            ),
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


def _degrees(shoulder: Any, elbow: Any, wrist: Any) -> Angles:
    arm = (shoulder.axis_1, shoulder.axis_2, elbow.axis_1, elbow.axis_2)
    hand = (wrist.rpy.roll, wrist.rpy.pitch, wrist.rpy.yaw)
    return [math.degrees(angle.value) for angle in arm + hand]
