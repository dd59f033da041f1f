"""Where the robot has been, in a bounded number of points."""

from dataclasses import dataclass, field

from roboarc.contracts.events import TraceRecord
from roboarc.view.poses import pose_of

KEPT_LEGS = 32
KEPT_POINTS = 400


@dataclass
class Leg:
    """The poses that one invocation reported. Only every `stride`th is kept, and the last."""

    run_id: str
    points: list[tuple[float, float]] = field(default_factory=list)
    stride: int = 1
    reports: int = 0

    def add(self, point: tuple[float, float]) -> None:
        if (self.reports - 1) % self.stride:
            self.points[-1:] = [point]
        else:
            self.points.append(point)
        self.reports += 1

    def thin(self) -> None:
        """Drop every second point, and keep half as many from now on."""
        if len(self.points) > 4:
            self.points = [*self.points[:-1:2], self.points[-1]]
            self.stride *= 2


class Trail:
    """The robot's latest pose, and its path as one leg for each invocation."""

    def __init__(self) -> None:
        self.legs: dict[str | None, Leg] = {}
        self.frame = ""
        self.position = (0.0, 0.0)
        self.heading = 0.0  # Radians, anticlockwise from the x axis.
        self.reports = 0

    def add(self, record: TraceRecord) -> None:
        if (pose := pose_of(record)) is None:
            return
        if pose.frame_id != self.frame:  # Two frames' coordinates cannot share a picture.
            self.frame, self.legs = pose.frame_id, {}
        self.position, self.heading = (pose.x, pose.y), pose.heading
        self.reports += 1

        self.legs.setdefault(record.invocation_id, Leg(record.run_id)).add(self.position)
        if len(self.legs) > KEPT_LEGS:
            del self.legs[next(iter(self.legs))]
        if sum(len(leg.points) for leg in self.legs.values()) > KEPT_POINTS:
            max(self.legs.values(), key=lambda leg: len(leg.points)).thin()
