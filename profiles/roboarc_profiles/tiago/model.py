"""Builds the MuJoCo model of TIAGo in a room."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import mujoco

from .room import Area, Room

WALL_THICKNESS = 0.08
WALL_HEIGHT = 0.2  # Low, so that a camera sees over it.
OBSTACLE_CONTACT = 2  # The bumper's contact type in tiago.xml.

WALL_COLOR = (0.55, 0.57, 0.62, 1)
PLACE_COLOR = (0.45, 0.68, 0.9, 1)
UNMAPPED_COLOR = (0.85, 0.25, 0.2, 1)
FURNITURE_COLORS = (
    (0.76, 0.58, 0.38, 1),
    (0.3, 0.45, 0.6, 1),
    (0.7, 0.74, 0.78, 1),
    (0.6, 0.45, 0.32, 1),
    (0.36, 0.58, 0.38, 1),
)


def load_model(room: Room) -> tuple[mujoco.MjModel, dict[int, str]]:
    """The model, and the name of each piece of furniture by the id of its geom."""
    spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("tiago.xml")))
    floor = spec.geom("floor")
    floor.pos, floor.size = (*room.centre, 0), (*_half_size(room), 0.1)

    for wall in _walls(room):
        _add_obstacle(spec, wall, WALL_HEIGHT, WALL_COLOR)
    colors = itertools.cycle(FURNITURE_COLORS)
    furniture = {
        name: _add_obstacle(
            spec, piece, piece.height, next(colors) if piece.mapped else UNMAPPED_COLOR
        )
        for name, piece in room.furniture.items()
    }
    for place in room.places.values():
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            pos=(*place.point, 0.002),
            size=(0.32, 0.002, 0),
            rgba=PLACE_COLOR,
        )

    start = room.places[room.start]
    half_turn = math.radians(start.heading_deg or 0) / 2
    base = spec.body("base")
    base.pos, base.quat = (*start.point, 0), (math.cos(half_turn), 0, 0, math.sin(half_turn))
    return spec.compile(), {geom.id: name for name, geom in furniture.items()}


def _walls(room: Room) -> list[Area]:
    (left, right), (bottom, top) = room.x, room.y
    across = (left - WALL_THICKNESS, right + WALL_THICKNESS)
    return [
        Area((left - WALL_THICKNESS, left), room.y),
        Area((right, right + WALL_THICKNESS), room.y),
        Area(across, (bottom - WALL_THICKNESS, bottom)),
        Area(across, (top, top + WALL_THICKNESS)),
    ]


def _add_obstacle(
    spec: mujoco.MjSpec, area: Area, height: float, color: Sequence[float]
) -> mujoco.MjsGeom:
    return spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=(*area.centre, height / 2),
        size=(*_half_size(area), height / 2),
        rgba=color,
        conaffinity=OBSTACLE_CONTACT,
    )


def _half_size(area: Area) -> tuple[float, float]:
    return (area.x[1] - area.x[0]) / 2, (area.y[1] - area.y[0]) / 2
