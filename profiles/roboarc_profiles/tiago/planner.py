"""Finds the shortest way around the furniture, and steers the base along it."""

import heapq
import math
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from .room import CLEARANCE, Area, Point

CORNER_MARGIN = CLEARANCE + 0.03


def plan(room: Area, obstacles: Collection[Area], start: Point, goal: Point) -> list[Point] | None:
    """Return the shortest way from start to goal, both included, or None if there is no way.

    This is A* over the corners of the obstacles' margins.
    """
    unreached = {goal} | {
        corner
        for obstacle in obstacles
        for corner in _corners(obstacle)
        if room.contains(corner, -CLEARANCE)
        and not any(other.contains(corner, CLEARANCE) for other in obstacles)
    }
    frontier: list[tuple[float, float, Point, list[Point]]] = []

    def extend(path: list[Point], length: float) -> None:
        for point in unreached:
            longer = length + math.dist(path[-1], point)
            heapq.heappush(frontier, (longer + math.dist(point, goal), longer, point, path))

    extend([start], 0.0)
    while frontier:
        _, length, point, path = heapq.heappop(frontier)
        # A leg is checked only once it is the best on offer, which most never are.
        if point in unreached and not any(_blocks(each, path[-1], point) for each in obstacles):
            if point == goal:
                return [*path, goal]
            unreached.remove(point)
            extend([*path, point], length)
    return None


def _corners(obstacle: Area) -> Iterator[Point]:
    for x in (obstacle.x[0] - CORNER_MARGIN, obstacle.x[1] + CORNER_MARGIN):
        for y in (obstacle.y[0] - CORNER_MARGIN, obstacle.y[1] + CORNER_MARGIN):
            yield x, y


def _blocks(obstacle: Area, start: Point, end: Point) -> bool:
    """Return whether a straight leg comes too near the obstacle."""
    axes = list(zip(start, end, (obstacle.x, obstacle.y), strict=True))
    if obstacle.contains(start, CLEARANCE):
        # A robot that has stopped inside the margin may leave in any direction that leads away.
        return sum((b - a) * (a - min(max(a, low), high)) for a, b, (low, high) in axes) < 0

    enters, leaves = 0.0, 1.0
    for a, b, (low, high) in axes:
        low, high = low - CLEARANCE, high + CLEARANCE
        if a != b:
            first, second = sorted(((low - a) / (b - a), (high - a) / (b - a)))
            enters, leaves = max(enters, first), min(leaves, second)
        elif not low < a < high:
            return False
    return leaves - enters > 1e-6


CRUISE_SPEED = 0.42  # m/s. The wheels' limit is 0.49, and steering needs the rest.
TURN_SPEED = 1.2  # rad/s
STEERING_GAIN = 3.0
APPROACH_GAIN = 2.0

WAYPOINT_RADIUS = 0.08
GOAL_RADIUS = 0.015
ALIGNED = math.radians(1.5)
SHARP_TURN = math.radians(30)  # Anything sharper is turned on the spot.


def angle_between(start: float, end: float) -> float:
    """Return the shorter turn from one heading to another."""
    return math.remainder(end - start, math.tau)


def path_length(points: Sequence[Point]) -> float:
    return sum(math.dist(a, b) for a, b in pairwise(points))


class Follower:
    """Steers the base along a path, from its measured pose."""

    def __init__(self, path: Sequence[Point], final_heading: float | None) -> None:
        self._waypoints = deque(path)
        self._final_heading = final_heading
        self._rolling = False

    def remaining(self, position: Point) -> float:
        """Return the length of the rest of the path."""
        return path_length([position, *self._waypoints])

    def steer(self, position: Point, heading: float) -> tuple[float, float] | None:
        """Return the forward speed and the rate of turn, or None when it is time to brake."""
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
