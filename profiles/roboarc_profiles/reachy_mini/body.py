"""Carries setpoints to the daemon and measurements back, in tasks that the tick never awaits."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Set
from contextlib import asynccontextmanager

import trio

from roboarc import BodyLimits, Channel, Pose, Reading, RoboArcError, SenseReport
from roboarc_profiles.reachy_mini import wire
from roboarc_profiles.reachy_mini.daemon import Address, Connection, DaemonError

POSE_PERIOD_S = 1 / 25
SOUND_PERIOD_S = 1 / 5
FIRST_ANSWER_S = 10.0
RETRY_DELAY_S = 0.25
STEADY_S = 1.0
"""A link that comes and goes is named once: it is back only when it has held this long."""

_NO_SOUND = SenseReport(doa=None, speech=None)


@asynccontextmanager
async def open_body(
    address: Address, timeout_s: float, notify: Callable[[str], None]
) -> AsyncIterator["DaemonBody"]:
    body = DaemonBody(address, timeout_s, notify)
    try:
        with Connection(address, max(timeout_s, FIRST_ANSWER_S)) as connection:
            await body.measure(connection)
    except DaemonError as error:
        raise RoboArcError(
            f"the Reachy Mini daemon at {address} {error}. "
            "Start it, or give its address in REACHY_BASE_URL."
        ) from None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(body.keep_link)
        yield body
        nursery.cancel_scope.cancel()


class DaemonBody:
    limits = BodyLimits()

    def __init__(self, address: Address, timeout_s: float, notify: Callable[[str], None]) -> None:
        self._address = address
        self._timeout_s = timeout_s
        self._notify = notify
        self._reading: Reading | None = None
        self._serial = 0
        self._sound = _NO_SOUND
        self._unsent: tuple[Pose, Set[Channel]] | None = None
        self._commanded = trio.Event()
        self._playing_another_move = False
        self._refusal: str | None = None
        self._back_at: float | None = None
        """While the link is named as lost: when it will count as back."""

    def read(self) -> Reading | None:
        return self._reading

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        if channels and self._reading:
            self._unsent = pose, frozenset(channels)
            self._commanded.set()
        else:
            self._unsent = None
            self._playing_another_move = False  # Only the answer to a setpoint tells.

    async def keep_link(self) -> None:
        while True:
            try:
                async with trio.open_nursery() as nursery:
                    for lane in (self._send_setpoints, self._follow_pose, self._follow_sound):
                        nursery.start_soon(self._run_lane, lane)
            except* DaemonError as errors:
                if self._back_at is None:
                    self._say(f"{errors.exceptions[0]}; the robot is not being driven or sensed")
            self._reading, self._unsent, self._sound = None, None, _NO_SOUND
            self._back_at = math.inf
            await trio.sleep(RETRY_DELAY_S)

    async def measure(self, connection: Connection) -> None:
        state = await connection.request(wire.STATE, wire.State)
        self._serial += 1
        self._note_refusal(state.control_mode)
        self._reading = Reading(state.pose(), self._serial, self._sound, obeys=not self._refusal)

    async def _run_lane(self, lane: Callable[[Connection], Awaitable[None]]) -> None:
        with Connection(self._address, self._timeout_s) as connection:
            await lane(connection)

    async def _send_setpoints(self, connection: Connection) -> None:
        while True:
            await self._commanded.wait()
            await connection.connect()
            setpoint, self._unsent, self._commanded = self._unsent, None, trio.Event()
            if setpoint:
                target = wire.target(*setpoint)
                receipt = await connection.request(wire.SET_TARGET, wire.Receipt, target)
                self._playing_another_move = receipt.status == "ignored"

    async def _follow_pose(self, connection: Connection) -> None:
        while True:
            asked_at = trio.current_time()
            await self.measure(connection)
            self._note_return()
            await trio.sleep_until(asked_at + POSE_PERIOD_S)

    async def _follow_sound(self, connection: Connection) -> None:
        while True:
            try:
                sound = await connection.request(wire.SOUND, wire.SoundOrNone)
            except DaemonError:
                sound = None  # A robot without working microphones still moves.
            self._sound = (
                SenseReport(doa=sound.angle, speech=sound.speech_detected) if sound else _NO_SOUND
            )
            await trio.sleep(SOUND_PERIOD_S)

    def _note_return(self) -> None:
        if self._back_at is None:
            return
        self._back_at = min(self._back_at, trio.current_time() + STEADY_S)
        if trio.current_time() >= self._back_at:
            self._back_at = None
            self._say("is back")

    def _note_refusal(self, control_mode: str | None) -> None:
        refusal = None
        if control_mode not in ("enabled", None):
            refusal = f"its motors are in the mode {control_mode!r}"
        elif self._playing_another_move:
            refusal = "it is playing another client's move"
        if refusal and refusal != self._refusal:
            self._say(f"ignores setpoints: {refusal}")
        self._refusal = refusal

    def _say(self, text: str) -> None:
        self._notify(f"the Reachy Mini daemon at {self._address} {text}")
