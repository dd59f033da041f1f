"""Steers the base along a path, from its measured pose."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from .room import Point

CRUISE_SPEED = 0.42  # m/s. The wheels' limit is 0.49, and steering needs the rest.
TURN_SPEED = 1.2  # rad/s
STEERING_GAIN = 3.0
APPROACH_GAIN = 2.0

WAYPOINT_RADIUS = 0.08
GOAL_RADIUS = 0.015
ALIGNED = math.radians(1.5)
SHARP_TURN = math.radians(30)  # Anything sharper is turned on the spot.


def angle_between(start: float, end: float) -> float:
    """The shorter turn from one heading to another."""
    return math.remainder(end - start, math.tau)


def path_length(points: Sequence[Point]) -> float:
    return sum(math.dist(a, b) for a, b in pairwise(points))


class Follower:
    def __init__(self, path: Sequence[Point], final_heading: float | None) -> None:
        self._waypoints = deque(path)
        self._final_heading = final_heading
        self._rolling = False

    def remaining(self, position: Point) -> float:
        return path_length([position, *self._waypoints])

    def steer(self, position: Point, heading: float) -> tuple[float, float] | None:
        """The forward speed and the rate of turn to drive at, or None once it is time to brake."""
        while self._waypoints and self._has_reached_waypoint(position):
            self._waypoints.popleft()

        if not self._waypoints:
            if self._final_heading is None:
                return None
            error = angle_between(heading, self._final_heading)
            return (0.0, _turn_rate(error)) if abs(error) > ALIGNED else None

        x, y = self._waypoints[0]
        error = angle_between(heading, math.atan2(y - position[1], x - position[0]))
        self._rolling = abs(error) < (SHARP_TURN if self._rolling else ALIGNED)
        if not self._rolling:
            return 0.0, _turn_rate(error)
        speed = min(CRUISE_SPEED, APPROACH_GAIN * self.remaining(position))
        return speed * (1 - abs(error) / SHARP_TURN), _turn_rate(error)

    def _has_reached_waypoint(self, position: Point) -> bool:
        radius = WAYPOINT_RADIUS if len(self._waypoints) > 1 else GOAL_RADIUS
        return math.dist(position, self._waypoints[0]) <= radius


def _turn_rate(error: float) -> float:
    return max(-TURN_SPEED, min(STEERING_GAIN * error, TURN_SPEED))
