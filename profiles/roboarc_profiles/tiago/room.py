"""The room that TIAGo drives in, as `--profile-config` describes it. Lengths are in metres."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from roboarc import FloorPlan

from ..places import PlaceAsList, as_places

ROBOT_RADIUS = 0.27
CLEARANCE = ROBOT_RADIUS + 0.1  # What a place or a planned path keeps free around its centre.

Point = tuple[float, float]
Coordinate = Annotated[float, Meta(ge=-200, le=200)]
Name = Annotated[str, Meta(pattern=r"\S", max_length=64)]


class Area(Struct, frozen=True, forbid_unknown_fields=True):
    """A rectangle along the map's axes."""

    x: tuple[Coordinate, Coordinate]
    """Where the rectangle begins and ends along the x axis, in metres."""
    y: tuple[Coordinate, Coordinate]
    """Where it begins and ends along the y axis, in metres."""

    def __post_init__(self) -> None:
        for axis, (low, high) in (("x", self.x), ("y", self.y)):
            if high - low < 0.01:
                raise ValueError(f"{axis} = [{low:g}, {high:g}] must be [from, to], lower first")

    @property
    def centre(self) -> Point:
        return sum(self.x) / 2, sum(self.y) / 2

    @property
    def outline(self) -> list[Point]:
        (left, right), (bottom, top) = self.x, self.y
        return [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]

    def contains(self, point: Point, margin: float) -> bool:
        """Return whether the point is inside the rectangle, grown by the margin on every side."""
        (left, right), (bottom, top) = self.x, self.y
        margin -= 1e-9 if margin > 0 else -1e-9  # Exactly on the margin counts as clear.
        x, y = point
        return left - margin < x < right + margin and bottom - margin < y < top + margin


class Furniture(Area, frozen=True):
    """A piece of furniture, as a rectangle along the map's axes."""

    height: Annotated[float, Meta(ge=0.1, le=5)] = 0.75
    """Its height, in metres."""
    mapped: bool = True
    """Whether the robot knows of it. If not, the robot finds it only by bumping into it. That drive
    fails, and the next one goes round it."""


class Place(Struct, frozen=True, forbid_unknown_fields=True):
    """A place to which the robot can drive. It needs 0.37 m of free floor around it."""

    x: Coordinate
    """Its position along the x axis, in metres."""
    y: Coordinate
    """Its position along the y axis, in metres."""
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None
    """The direction in which the robot faces there, in degrees."""

    @property
    def point(self) -> Point:
        return self.x, self.y


if TYPE_CHECKING:
    AnyPlace = Place  # `__post_init__` turns each list into a Place.
else:
    AnyPlace = Place | PlaceAsList


class Room(Area, frozen=True):
    """The floor, as a rectangle along the map's axes, with its places and furniture."""

    places: Annotated[dict[Name, AnyPlace], Meta(min_length=1, max_length=200)]
    """The places. Each is a table, or a list `[x, y, yaw]` with the yaw in radians."""
    furniture: Annotated[dict[Name, Furniture], Meta(max_length=100)] = {}
    """The furniture."""
    start: str = "home"
    """The place at which the robot starts."""

    def __post_init__(self) -> None:
        super().__post_init__()
        force_setattr(self, "places", as_places(self.places, Place))
        if self.start not in self.places:
            raise ValueError(
                f"the robot starts at {self.start!r}, which is not a place. Add that place, "
                f"or set start to one of {', '.join(map(repr, self.places))}"
            )
        for name, place in self.places.items():
            if problem := self.why_blocked(place.point, is_start=name == self.start):
                raise ValueError(
                    f"the place {name!r} is {problem}. The robot needs {CLEARANCE:g} m around it"
                )

    @property
    def floor_plan(self) -> FloorPlan:
        """The room as the robot knows it, without the furniture that is not mapped."""
        mapped = [piece for piece in self.furniture.values() if piece.mapped]
        places = {name: place.point for name, place in self.places.items()}
        return FloorPlan(places, [area.outline for area in (self, *mapped)])

    def why_blocked(self, point: Point, *, is_start: bool = False) -> str | None:
        """Return why the robot cannot stand at the point, or None if it can."""
        if not self.contains(point, -CLEARANCE):
            return "outside the room or too near a wall"
        for name, piece in self.furniture.items():
            if (piece.mapped or is_start) and piece.contains(point, CLEARANCE):
                return f"too near the furniture {name!r}"
        return None


LOBBY = Room(
    x=(-1.2, 6.0),
    y=(-2.4, 2.4),
    places={
        "home": Place(0.0, 0.0, heading_deg=0),
        "reception": Place(1.0, 0.0, heading_deg=0),
        "entrance": Place(0.2, -1.7, heading_deg=-90),
        "lounge": Place(2.9, 1.1, heading_deg=90),
        "meeting_room": Place(5.2, 1.4, heading_deg=180),
        "kitchen": Place(4.8, -1.5, heading_deg=0),
    },
    furniture={
        "desk": Furniture((1.6, 2.1), (-0.7, 0.7), height=0.7),
        "sofa": Furniture((2.0, 3.7), (1.75, 2.4), height=0.45),
        "partition": Furniture((4.1, 4.2), (0.2, 2.4), height=0.9),
        "counter": Furniture((5.4, 6.0), (-2.4, -0.6), height=0.85),
        "planter": Furniture((3.1, 3.6), (-1.5, -1.0), height=0.4),
    },
)


class TiagoSettings(Struct, frozen=True, forbid_unknown_fields=True):
    room: Room = LOBBY
    """A room that replaces the whole of the built-in lobby. The lobby has the places `home`,
    `reception`, `entrance`, `lounge`, `meeting_room` and `kitchen`."""
    battery_percent: Annotated[float, Meta(ge=0, le=100)] = 100.0
    """The battery's charge when the host starts."""
