"""What a screen needs to draw a robot and its surroundings."""

from collections.abc import Mapping, Sequence

from roboarc.contracts.base import Contract

Point = tuple[float, float]


class FloorPlan(Contract):
    """The robot's surroundings from above, as (x, y) in metres in the frame of its `robot.pose`.

    Screens draw it, and offer its `places` for a `map_location`. Each of `walls` is a line through
    its points, such as the outline of a room or of a table. Nothing is planned or checked by it.
    """

    places: Mapping[str, Point] = {}
    walls: Sequence[Sequence[Point]] = ()
    frame_id: str = "map"


class Layout(Contract):
    """The reply to `GET /layout`."""

    floor_plan: FloorPlan
    missing_channels: list[str]
    """Those that the body lacks. Built-in capabilities still claim them, and move nothing there."""
    caveats: tuple[str, ...] = ()
    """What is not known of the robot's stops."""
