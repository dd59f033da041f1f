"""The daemon's documents. It speaks metres and radians, in the same frame as our poses."""

from collections.abc import Set
from math import degrees, radians
from typing import Any

import msgspec

from roboarc import Channel, Pose

STATE = "/api/state/full"
SOUND = "/api/state/doa"
SET_TARGET = "/api/move/set_target"


class HeadPose(msgspec.Struct, gc=False):
    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float


class State(msgspec.Struct, gc=False):
    head_pose: HeadPose
    antennas_position: tuple[float, float]
    body_yaw: float
    control_mode: str | None = None

    def pose(self) -> Pose:
        head = self.head_pose
        angles = (head.roll, head.pitch, head.yaw, *self.antennas_position, self.body_yaw)
        return Pose(head.x * 1000, head.y * 1000, head.z * 1000, *map(degrees, angles))


class Sound(msgspec.Struct, gc=False):
    angle: float | None = None
    speech_detected: bool = False


SoundOrNone: Any = Sound | None
"""The daemon answers null when it has no microphones."""


class Receipt(msgspec.Struct, gc=False):
    status: str = "ok"
    """`ignored`, with HTTP 200, while the daemon plays a move for another client."""


def target(pose: Pose, channels: Set[Channel]) -> dict[str, object]:
    """The daemon leaves alone whatever a target omits."""
    x, y, z, *angles = pose.values()
    roll, pitch, yaw, right, left, body_yaw = map(radians, angles)
    whole = {
        "head": ("target_head_pose", HeadPose(x / 1000, y / 1000, z / 1000, roll, pitch, yaw)),
        "antennas": ("target_antennas", (right, left)),
        "body_yaw": ("target_body_yaw", body_yaw),
    }
    return dict(part for channel, part in whole.items() if channel in channels)
