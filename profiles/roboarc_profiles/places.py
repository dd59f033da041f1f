"""Places and poses, as every profile with a base takes them."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from roboarc import ValueSpec, convert

PlaceAsList = Annotated[tuple[float, ...], msgspec.Meta(min_length=2, max_length=3)]
"""`[x, y]` or `[x, y, yaw]`, with the yaw in radians as ROS has it."""

FULL_TURN = 6.29  # With room for a rounded 2 pi.
FARTHEST = 1e7

POSE_INPUTS = {
    **dict.fromkeys("xy", ValueSpec("number", required=True, minimum=-FARTHEST, maximum=FARTHEST)),
    "heading_deg": ValueSpec("number", minimum=-360, maximum=360),
    "yaw": ValueSpec("number", title="Or yaw, in radians", minimum=-FULL_TURN, maximum=FULL_TURN),
}

_Place = TypeVar("_Place")


def as_places(places: Mapping[str, Any], kind: type[_Place]) -> dict[str, _Place]:
    """Convert each place that is written as a list to a `kind`. Raise ValueError for a bad one."""
    return {
        name: place if isinstance(place, kind) else _from_list(name, place, kind)
        for name, place in places.items()
    }


def _from_list(name: str, listed: PlaceAsList, kind: type[_Place]) -> _Place:
    x, y, *yaws = listed
    table = {"x": x, "y": y}
    for yaw in yaws:
        if abs(yaw) > FULL_TURN:
            raise ValueError(
                f"the place {name!r} has the yaw {yaw:g}, but a list's yaw is in radians."
                f" For degrees write {{ x = {x:g}, y = {y:g}, heading_deg = {yaw:g} }}"
            )
        table["heading_deg"] = math.degrees(math.remainder(yaw, math.tau))
    try:
        return convert(table, kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"the place {name!r}: {error}") from None


def check_heading(args: Mapping[str, Any], _settings: object = None) -> dict[str, str]:
    """Check that a pose has exactly one of `heading_deg` and `yaw`.

    With no heading, the robot would turn to zero unasked.
    """
    if len({"heading_deg", "yaw"} & set(args)) == 1:
        return {}
    return {"heading_deg": "Give one of `heading_deg`, and `yaw` in radians."}


def heading_deg_of(args: Mapping[str, Any]) -> float:
    """Return a pose's heading in degrees, from `heading_deg` or from `yaw`."""
    if "heading_deg" in args:
        return float(args["heading_deg"])
    return math.degrees(args["yaw"])
