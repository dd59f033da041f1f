"""The HTTP API of the robot's daemon: its routes, its documents, and how a request fails.

The daemon uses metres and radians, in the same frame as our poses.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import degrees, radians
from typing import Any, TypeVar

import httpx
import msgspec
import trio

from roboarc import Channel, Pose
from roboarc_profiles.reachy_mini.address import Address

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
Reply = TypeVar("Reply")

MAX_REPLY_BYTES = 2**16
BROKE_OFF = "broke off the connection"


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
    """A state that has only the sound."""

    doa: Sound | None = None


class Receipt(msgspec.Struct, gc=False):
    """The daemon's answer to a command."""

    status: str = "ok"
    """`ignored`, with HTTP 200, while the daemon plays a move for another client."""


class Move(msgspec.Struct, gc=False):
    """A move that the daemon plays by itself, for some client."""

    uuid: str


class Refusal(msgspec.Struct, gc=False):
    detail: str


def target(setpoints: Mapping[Channel, tuple[float, ...]]) -> Target:
    """Return the daemon's document for these setpoints. It leaves any other channel alone."""
    document: Target = {}
    if head := setpoints.get("head"):
        x, y, z, *angles = head
        document["target_head_pose"] = HeadPose(x / 1000, y / 1000, z / 1000, *map(radians, angles))
    if antennas := setpoints.get("antennas"):
        document["target_antennas"] = list(map(radians, antennas))
    if body_yaw := setpoints.get("body_yaw"):
        document["target_body_yaw"] = radians(*body_yaw)
    return document


class DaemonError(Exception):
    """There was no usable answer. The message completes "the daemon ..."."""


class NameRefused(DaemonError):
    """The daemon is running, but does not answer to the host name that was used."""


class Daemon:
    """An HTTP client of the daemon."""

    def __init__(self, address: Address, timeout_s: float) -> None:
        self.address = address
        self.timeout_s = timeout_s
        # Plain HTTP has no use for certificates, which are slow to load, and a robot for no proxy.
        self.http = httpx.AsyncClient(
            base_url=str(address), timeout=None, verify=False, trust_env=False
        )

    async def request(
        self, path: str, reply: type[Reply], body: object = None, *, patience_s: float = 0
    ) -> Reply:
        """GET `path`, or POST `body` to it, and decode the reply. Raise DaemonError on failure."""
        method, content = "GET" if body is None else "POST", b""
        document = msgspec.to_builtins(body)
        with self.expect_answer(patience_s):
            async with self.http.stream(method, path, json=document) as response:
                async for part in response.aiter_raw():
                    content += part[: MAX_REPLY_BYTES - len(content)]
        if response.status_code == 400 and b"Untrusted Host" in content:
            raise NameRefused("answers only to an IP address, localhost or a name ending in .local")
        if response.status_code != 200:
            detail = excerpt(content.decode(errors="replace"))
            raise DaemonError(f"answers {path} with HTTP {response.status_code}: {detail}")
        return decode(path, content, reply)

    @contextmanager
    def expect_answer(self, patience_s: float = 0) -> Iterator[None]:
        """Limit a wait for the daemon, and turn each way in which it can fail into DaemonError."""
        seconds = max(patience_s, self.timeout_s)
        try:
            with trio.fail_after(seconds):
                yield
        except trio.TooSlowError:
            raise too_slow(seconds) from None
        except (OSError, httpx.ConnectError):
            raise DaemonError("cannot be reached") from None
        except httpx.TransportError:
            raise DaemonError(BROKE_OFF) from None


def too_slow(seconds: float) -> DaemonError:
    return DaemonError(f"has not answered within {seconds:g} s")


def decode(path: str, content: bytes | str, reply: type[Reply]) -> Reply:
    try:
        return msgspec.json.decode(content, type=reply)
    except ValueError as error:
        raise DaemonError(f"answers {path} with something unexpected: {error}") from None


def excerpt(text: str) -> str:
    return " ".join(text.split())[:120]
