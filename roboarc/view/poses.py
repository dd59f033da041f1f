"""Reads where a robot is, and which way it faces, from its telemetry."""

from math import atan2
from typing import Annotated

import msgspec

from roboarc.contracts.events import TraceRecord, parse_time

_Coordinate = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class _Reported(msgspec.Struct):
    frame_id: str
    position: tuple[_Coordinate, _Coordinate, _Coordinate]
    orientation: tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate]


class Pose(msgspec.Struct):
    """A place on the floor, in metres."""

    frame_id: str
    x: float
    y: float
    heading: float
    """Radians, anticlockwise from the x axis."""
    at: float
    """When it was reported, in Unix seconds."""


def pose_of(record: TraceRecord) -> Pose | None:
    """Return the pose of a `robot.pose` record. None if it has none: a profile may put anything."""
    try:
        pose, at = msgspec.convert(record.data, _Reported), parse_time(record.timestamp)
    except ValueError:
        return None
    x, y, z, w = pose.orientation
    heading = atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return Pose(pose.frame_id, *pose.position[:2], heading, at)
