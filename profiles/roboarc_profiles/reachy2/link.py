"""One connection through reachy2-sdk, made safe to await.

The SDK's calls block with no deadline, and after a lost link several of them return as if all were
well. Here every call runs in a thread and either truly answers or raises `EndpointLost`.
"""

import logging
import math
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from typing import Any, NamedTuple, Self, TypeVar

import grpc
import trio
from reachy2_sdk_api.goto_pb2 import GoalStatus

from .manifests import JOINTS, SIDES

with redirect_stdout(sys.stderr):  # The SDK prints about versions, and stdout carries our events.
    from reachy2_sdk import ReachySDK

# What it logs reaches the user as a result or an error instead.
logging.getLogger("reachy2_sdk").addHandler(logging.NullHandler())

CONNECT_TIMEOUTS = 5  # Connecting takes many calls.
TURNING_ON_S = 2.0  # The SDK sleeps for up to this long.
SIMULATORS = ("FAKE", "GAZEBO", "MUJOCO")
STILL_SPEED = math.radians(1)
LOOPBACK = "localhost,127.0.0.0/8,::1"
SDK_JOINTS = [joint.replace("_", ".") for joint in JOINTS]

# ValueError is gRPC's answer on a closed channel, and AttributeError the SDK's on a dropped part.
_LINK_ERRORS = (grpc.RpcError, ConnectionError, ValueError, AttributeError)

Angles = Sequence[float]
T = TypeVar("T")


class EndpointLost(ConnectionError):
    """The link is gone, so nothing more is known of the arms."""


class ArmReading(NamedTuple):
    """What the robot reports of one arm. Angles are in degrees."""

    angles: Angles
    goal: Angles
    shows_speed: bool
    measurement: bytes
    """Every angle, speed and load. The server's timestamp is new even when these are cached."""

    @classmethod
    def of(cls, arm_state: Any) -> Self:
        """Convert the SDK's state of an arm."""
        actuators = (arm_state.shoulder_state, arm_state.elbow_state, arm_state.wrist_state)
        speeds = [speed.value for a in actuators for _, speed in a.present_speed.ListFields()]
        return cls(
            angles=_degrees(*(actuator.present_position for actuator in actuators)),
            goal=_degrees(*(actuator.goal_position for actuator in actuators)),
            shows_speed=any(abs(speed) > STILL_SPEED for speed in speeds),
            measurement=b"".join(
                values.SerializeToString()
                for a in actuators
                for values in (a.present_position, a.present_speed, a.present_load)
            ),
        )


class _Sdk(ReachySDK):  # type: ignore[misc]
    """The SDK, without the habits that do not suit a long-running host."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Make a new instance. The SDK's own method rejects a port, and shares one per host."""
        return object.__new__(cls)

    def _check_inactivity_from_user(self, timeout: float = 0) -> None:
        """Do nothing. On a real robot, the SDK starts a thread at each call, to log a reminder."""

    # Its two threads end with a traceback when the link does.

    def _start_sync_in_bg(self) -> None:
        with suppress(*_LINK_ERRORS):
            super()._start_sync_in_bg()

    def _audit(self) -> None:
        with suppress(*_LINK_ERRORS):
            super()._audit()


class SdkLink:
    """One connection to an endpoint. Once lost, it stays lost. Angles are in degrees."""

    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        self._host, self._port, self._timeout_s = host, port, timeout_s
        self.mode = "NONE"
        self.frozen_at: dict[str, bytes] = {}
        """By arm, a measurement that stayed the same through a commanded motion."""
        self._sdk = _Sdk.__new__(_Sdk)  # Made before it connects, so that `close` can interrupt it.
        self._arms: dict[str, Any] = {}
        self._stream_stamp = -1
        self._stream_seen_at = 0.0
        self._loss: str | None = None

    def __str__(self) -> str:
        return f"The Reachy endpoint at {self._host}:{self._port}"

    @property
    def is_simulator(self) -> bool:
        return self.mode in SIMULATORS

    @property
    def is_open(self) -> bool:
        return bool(self._arms) and self._loss is None

    def may_repeat(self, side: str, reading: ArmReading) -> bool:
        """Return whether to believe a reading that equals the one before.

        Real sensors flicker, so a repeat comes from the server's cache. A simulator's repeat is
        believed, unless it shows speed or has missed a motion.
        """
        is_frozen = self.frozen_at.get(side) == reading.measurement
        return self.is_simulator and not (reading.shows_speed or is_frozen)

    async def connect(self) -> None:
        """Connect, and find both arms. This only reads from the robot."""
        _keep_loopback_from_proxies()

        def connect() -> None:
            port = self._port
            ReachySDK.__init__(
                self._sdk, self._host, sdk_port=port, audio_port=port, video_port=port
            )
            if not self._sdk.is_connected():
                raise ConnectionError
            arms = dict(zip(SIDES, (self._sdk.l_arm, self._sdk.r_arm), strict=True))
            self.mode = self._sdk.info.mode
            self._arms = {side: arm for side, arm in arms.items() if arm is not None}

        await self._in_thread(connect, self._timeout_s * CONNECT_TIMEOUTS)
        if len(self._arms) < len(SIDES):
            raise self._mark_lost("does not have both arms")

    def close(self) -> None:
        """Disconnect, which also frees every thread that waits for an answer."""
        self._loss = self._loss or "has been disconnected"
        # `disconnect` leaves the channel open unless the SDK believes that it is connected.
        channel = getattr(self._sdk, "_grpc_channel", None)
        with suppress(AttributeError):
            self._sdk.disconnect()
        if channel is not None:
            channel.close()

    def is_on(self, side: str) -> bool:
        return bool(self._arms[side].is_on(check_gripper=False))

    def streamed_angles(self) -> dict[str, list[float]]:
        """Return each arm's joints as last streamed, which is cheap but a little behind."""
        joints = {side: arm.joints for side, arm in self._arms.items()}
        return {
            side: [joints[side][name].present_position for name in SDK_JOINTS] for side in joints
        }

    async def read(self, side: str) -> ArmReading:
        return (await self.read_both())[side]

    async def read_both(self) -> dict[str, ArmReading]:
        """Request a reading of both arms. The stream's may be older than the last command."""
        state = await self._call(lambda: self._sdk._stub.GetReachyState(self._sdk._robot.id))
        return {"left": ArmReading.of(state.l_arm_state), "right": ArmReading.of(state.r_arm_state)}

    async def turn_on(self, side: str) -> None:
        """Power an arm, and restore its speed limit, which the SDK resets to 100%."""

        def turn_on() -> None:
            arm = self._arms[side]
            actuators = (arm.shoulder, arm.elbow, arm.wrist)
            limit = min(min(actuator.get_speed_limits().values()) for actuator in actuators)
            arm.turn_on()
            if 0 < limit < 100:
                arm.set_speed_limits(max(round(limit), 1))

        await self._in_thread(turn_on, self._timeout_s + TURNING_ON_S)

    async def send_goal(self, side: str, angles: Sequence[float]) -> None:
        def send() -> None:
            arm = self._arms[side]
            joints = arm.joints
            for name, angle in zip(SDK_JOINTS, angles, strict=True):
                joints[name].goal_position = angle
            arm.send_goal_positions()

        await self._call(send)

    async def start_goto(self, side: str, angles: Sequence[float], duration_s: float) -> Any:
        """Start a goto, and return its handle, or None if it was refused."""
        goto = await self._call(lambda: self._arms[side].goto(list(angles), duration=duration_s))
        return None if goto.id == -1 else goto

    async def goto_status(self, goto: Any) -> str:
        """Return `executing`, `succeeded`, `canceled` and so on, as no public SDK method does."""
        state = await self._call(lambda: self._sdk._get_goto_state(goto))
        return str(GoalStatus.Name(state.goal_status)).removeprefix("STATUS_").lower()

    async def cancel_goto(self, goto: Any) -> None:
        await self._call(lambda: self._sdk.cancel_goto_by_id(goto))

    async def cancel_all_gotos(self) -> None:
        """Cancel every client's gotos, on every part of the robot."""
        await self._call(self._sdk.cancel_all_goto)

    async def has_gotos(self) -> bool:
        """Return whether either arm has a goto that waits or plays."""

        def has_gotos() -> bool:
            # The queue first, or a goto that begins between the two questions would be missed.
            arms = self._arms.values()
            return any(arm.get_goto_queue() or arm.get_goto_playing().id != -1 for arm in arms)

        return await self._call(has_gotos)

    async def _call(self, function: Callable[[], T]) -> T:
        """Call the SDK in a thread, and check before and after that the link is alive."""
        self._check_alive()
        result = await self._in_thread(function, self._timeout_s)
        self._check_alive()
        return result

    def _check_alive(self) -> None:
        if self._loss is not None or not self._sdk.is_connected():
            raise self._mark_lost("closed the connection")
        stamp, now = self._sdk.get_update_timestamp(), trio.current_time()
        if stamp != self._stream_stamp:
            self._stream_stamp, self._stream_seen_at = stamp, now
        elif now - self._stream_seen_at > self._timeout_s:
            raise self._mark_lost("stopped streaming its state")

    async def _in_thread(self, function: Callable[[], T], timeout_s: float) -> T:
        with trio.move_on_after(timeout_s):
            try:
                return await trio.to_thread.run_sync(function, abandon_on_cancel=True)
            except _LINK_ERRORS as error:
                raise self._mark_lost("does not answer") from error
        raise self._mark_lost(f"did not answer within {timeout_s:g} s")

    def _mark_lost(self, how: str) -> EndpointLost:
        """Close the link, and return the error to raise. It gives the first cause of the loss."""
        self._loss = self._loss or how
        self.close()
        return EndpointLost(f"{self} {self._loss}.")


def _degrees(shoulder: Any, elbow: Any, wrist: Any) -> Angles:
    arm = (shoulder.axis_1, shoulder.axis_2, elbow.axis_1, elbow.axis_2)
    hand = (wrist.rpy.roll, wrist.rpy.pitch, wrist.rpy.yaw)
    return [math.degrees(angle.value) for angle in arm + hand]


def _keep_loopback_from_proxies() -> None:
    """Exempt loopback from gRPC's proxy, through the environment.

    gRPC sends even loopback to `http_proxy`, and the SDK passes no options to its channel.
    """
    exempt = os.environ.get("no_grpc_proxy", os.environ.get("no_proxy", ""))  # noqa: SIM112
    if LOOPBACK not in exempt:
        os.environ["no_grpc_proxy"] = f"{LOOPBACK},{exempt}".rstrip(",")  # noqa: SIM112
