"""The daemon's documents. It speaks metres and radians, in the same frame as our poses."""

from collections.abc import Mapping
from math import degrees, radians
from typing import Any

import msgspec

from roboarc import Channel, Pose

STATE = "/api/state/full"
SOUND = "/api/state/doa"
SET_TARGET = "/api/move/set_target"
RUNNING_MOVES = "/api/move/running"
STOP_MOVE = "/api/move/stop"
ENABLE_MOTORS = "/api/motors/set_mode/enabled"
STATE_SOCKET = "/api/state/ws/full"
TARGET_SOCKET = "/api/move/ws/set_target"
ONLY_SOUND = "with_doa=true&with_head_pose=false&with_body_yaw=false&with_antenna_positions=false"
RECEIPT_MARK = "roboarc-receipt"
"""Sent in place of a target. The daemon quotes it in its refusal."""

Target = dict[str, object]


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


class Heard(msgspec.Struct, gc=False):
    doa: Sound | None = None


class Receipt(msgspec.Struct, gc=False):
    status: str = "ok"
    """`ignored`, with HTTP 200, while the daemon plays a move for another client."""


class Move(msgspec.Struct, gc=False):
    """One that the daemon plays by itself, for some client."""

    uuid: str


class Refusal(msgspec.Struct, gc=False):
    detail: str


def target(setpoints: Mapping[Channel, tuple[float, ...]]) -> Target:
    """The daemon leaves alone whatever a target omits."""
    document: Target = {}
    if head := setpoints.get("head"):
        x, y, z, *angles = head
        document["target_head_pose"] = HeadPose(x / 1000, y / 1000, z / 1000, *map(radians, angles))
    if antennas := setpoints.get("antennas"):
        document["target_antennas"] = list(map(radians, antennas))
    if body_yaw := setpoints.get("body_yaw"):
        document["target_body_yaw"] = radians(*body_yaw)
    return document
