import math
import random
from itertools import pairwise

import pytest

from roboarc_profiles.tiago.planner import path_length, plan
from roboarc_profiles.tiago.room import Area

ROOM = Area((-5, 5), (-3, 3))


def distance_to(area, x, y):
    return math.hypot(max(area.x[0] - x, 0, x - area.x[1]), max(area.y[0] - y, 0, y - area.y[1]))


def points_along(path):
    for (ax, ay), (bx, by) in pairwise(path):
        for step in range(101):
            yield ax + (bx - ax) * step / 100, ay + (by - ay) * step / 100


def test_an_open_floor_is_crossed_in_a_straight_line():
    assert plan(ROOM, [], (0, 0), (3, 1)) == [(0, 0), (3, 1)]


def test_the_shorter_side_of_an_obstacle_is_taken():
    path = plan(ROOM, [Area((-0.5, 0.5), (-2, 0.5))], (-3, 0), (3, 0))
    assert [pytest.approx(point) for point in path] == [(-3, 0), (-0.9, 0.9), (0.9, 0.9), (3, 0)]
    assert path_length(path) == pytest.approx(1.8 + 2 * math.hypot(2.1, 0.9))


@pytest.mark.parametrize(("width", "passable"), [(0.8, True), (0.7, False)])
def test_a_door_must_be_wide_enough(width, passable):
    wall = [Area((0, 0.1), (-3, 1)), Area((0, 0.1), (1 + width, 3))]
    assert (plan(ROOM, wall, (-3, -2), (3, -2)) is not None) is passable


def test_the_gap_between_furniture_and_a_wall_must_be_wide_enough():
    assert plan(ROOM, [Area((0, 0.1), (-3, 2.4))], (-3, 0), (3, 0)) is None


def test_a_robot_that_touches_an_obstacle_leaves_it_and_goes_round():
    box = Area((0, 1), (-1, 1))
    path = plan(ROOM, [box], (-0.27, 0), (3, 0))
    assert min(distance_to(box, *point) for point in points_along(path)) == pytest.approx(0.27)


def test_no_path_in_a_random_room_comes_near_furniture_or_a_wall():
    detours = 0
    for seed in range(100):
        rng = random.Random(seed)
        corners = [(rng.uniform(-3.5, 2.5), rng.uniform(-3, 2)) for _ in range(8)]
        boxes = [
            Area((x, x + rng.uniform(0.1, 1)), (y, y + rng.uniform(0.1, 1))) for x, y in corners
        ]
        path = plan(ROOM, boxes, (-4.5, 0), (4.5, 0)) or []
        detours += len(path) > 2
        for x, y in points_along(path):
            assert abs(y) <= 3 - 0.369
            assert min(distance_to(box, x, y) for box in boxes) >= 0.369
    assert detours > 50
