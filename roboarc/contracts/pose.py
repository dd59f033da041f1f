"""The pose of an expressive robot: nine axes, grouped into three channels."""

from collections.abc import Collection
from typing import Literal

import msgspec

Channel = Literal["head", "antennas", "body_yaw"]
"""A group of axes with one owner at a time. Channels share a namespace with resources."""

CHANNELS: tuple[Channel, ...] = ("head", "antennas", "body_yaw")


class Pose(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """Offsets from neutral, in millimetres (x, y, z) and degrees (the rest).

    The frame is right-handed: x is forward, y left and z up, so a positive pitch looks down and a
    positive yaw looks left.
    """

    head_x: float = 0.0
    head_y: float = 0.0
    head_z: float = 0.0
    head_roll: float = 0.0
    head_pitch: float = 0.0
    head_yaw: float = 0.0
    antenna_right: float = 0.0
    antenna_left: float = 0.0
    body_yaw: float = 0.0

    def values(self) -> tuple[float, ...]:
        """The nine axes in the order of `AXES`, so that `Pose(*pose.values()) == pose`."""
        return msgspec.structs.astuple(self)

    def updated(self, other: "Pose", channels: Collection[Channel]) -> "Pose":
        """This pose, with the axes of `channels` taken from `other`."""
        if len(channels) == len(CHANNELS):
            return other
        values, others = list(self.values()), other.values()
        for channel in channels:
            values[CHANNEL_AXES[channel]] = others[CHANNEL_AXES[channel]]
        return Pose(*values)


AXES: tuple[str, ...] = Pose.__struct_fields__

CHANNEL_AXES: dict[Channel, slice] = {
    "head": slice(0, 6),
    "antennas": slice(6, 8),
    "body_yaw": slice(8, 9),
}
"""Each channel's part of `AXES` and of `Pose.values()`."""


def unit_of(axis: str) -> str:
    return "mm" if axis in ("head_x", "head_y", "head_z") else "deg"
