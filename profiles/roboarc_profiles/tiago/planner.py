"""Finds the shortest way around the furniture, by A* over the corners of its margins."""

import heapq
import math
from collections.abc import Collection, Iterator

from .room import CLEARANCE, Area, Point

CORNER_MARGIN = CLEARANCE + 0.03


def plan(room: Area, obstacles: Collection[Area], start: Point, goal: Point) -> list[Point] | None:
    """The waypoints from start to goal, both included, or None if there is no way."""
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
    """Does the straight leg come too near the obstacle?"""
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
