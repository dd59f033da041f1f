"""The spatial telemetry that recordings draw: a robot's scene, its bodies and its path."""

from typing import Literal

from msgspec import Struct

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w

PATH_COLOR = (0.1, 0.45, 0.95)


class Placement(Struct, frozen=True):
    """The data of `robot.pose`, and where a body or a shape is."""

    position: Vector
    orientation: Quaternion


class Shape(Placement, frozen=True):
    """A solid, placed in its body's frame.

    A cylinder or a capsule lies along z. A capsule's caps add to its `half_size`.
    """

    kind: Literal["box", "ellipsoid", "cylinder", "capsule"]
    half_size: Vector
    color: Vector


class Scene(Struct, frozen=True):
    """The data of `robot.scene`. A body that is never placed stays at the origin."""

    bodies: dict[str, list[Shape]]
    labels: dict[str, Vector] = {}


class Bodies(Struct, frozen=True):
    """The data of `robot.bodies`."""

    bodies: dict[str, Placement]


class TrajectoryPoint(Struct, frozen=True):
    pose: Placement


class Trajectory(Struct, frozen=True):
    """The data of `robot.trajectory`."""

    points: list[TrajectoryPoint]

    @property
    def positions(self) -> list[Vector]:
        return [point.pose.position for point in self.points]
