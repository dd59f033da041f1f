"""Carries setpoints to the daemon and measurements back, in tasks that the tick never awaits."""

import math
from collections.abc import AsyncIterator, Callable, Set
from contextlib import asynccontextmanager, suppress
from typing import Any

import trio
from msgspec.structs import replace

from roboarc import (
    BodyLimits,
    CapabilityResult,
    Channel,
    Context,
    Pose,
    Reading,
    RoboArcError,
    SenseReport,
)
from roboarc_profiles.reachy_mini import wire
from roboarc_profiles.reachy_mini.address import Address
from roboarc_profiles.reachy_mini.daemon import Daemon, DaemonError, NameRefused
from roboarc_profiles.reachy_mini.links import DaemonLink, open_link
from roboarc_profiles.reachy_mini.setpoints import Setpoints, Values, by_channel

FIRST_ANSWER_S = 10.0
RETRY_DELAY_S = 0.25
STEADY_S = 1.0
"""A link that comes and goes is named once: it is back only when it has held this long."""
MOST_UNCONFIRMED = 5
PROMPT_S = 0.1
"""A daemon that takes longer than this over a receipt is sent one target at a time."""
RIVAL_PERIOD_S = 0.2
STRAY = 3.0
"""Degrees or millimetres from its setpoint, past which another client may have the robot."""
REST_S = 0.2
REST_READINGS = 3

LIMITS = BodyLimits(highest=replace(BodyLimits().highest, head_z=8))
"""Any higher, the neck cannot also tilt."""

_NO_SOUND = SenseReport(doa=None, speech=None)


@asynccontextmanager
async def open_body(
    address: Address,
    timeout_s: float,
    notify: Callable[[str], None],
    rest_tolerance: Pose = LIMITS.rest_tolerance,
) -> AsyncIterator["DaemonBody"]:
    daemon = Daemon(address, timeout_s)
    body = DaemonBody(daemon, replace(LIMITS, rest_tolerance=rest_tolerance), notify)
    async with daemon.http:
        try:
            body.take_state(await daemon.request(wire.STATE, wire.State, patience_s=FIRST_ANSWER_S))
        except DaemonError as error:
            advice = "Give" if isinstance(error, NameRefused) else "Start it, or give"
            raise RoboArcError(
                f"the Reachy Mini daemon at {address} {error}. "
                f"{advice} its address in REACHY_BASE_URL."
            ) from None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(body.keep_link)
            yield body
            nursery.cancel_scope.cancel()


class DaemonBody:
    def __init__(self, daemon: Daemon, limits: BodyLimits, notify: Callable[[str], None]) -> None:
        self.limits = limits
        self._daemon = daemon
        self._notify = notify
        self._pose: Pose | None = None
        self._serial = 0
        self._sound = _NO_SOUND
        self._setpoints = Setpoints()
        self._commanded = trio.Event()
        self._playing_another_move = False
        self._refusal: str | None = None
        self._back_at: float | None = None
        """While the link is named as lost: when it will count as back."""

    def read(self) -> Reading | None:
        if self._pose is None:
            return None
        obeys, in_flight = not self._refusal, self._setpoints.in_flight
        return Reading(self._pose, self._serial, self._sound, obeys, in_flight)

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        if self._pose is not None:
            self._setpoints.replace(pose, channels, self._pose)
            if self._setpoints.unsent or self._setpoints.unconfirmed:
                self._commanded.set()

    async def stop(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        """End every move that the daemon plays, and wait for rest. It sends no setpoint."""
        try:
            while not context.cancel_requested:
                moves = await self._daemon.request(wire.RUNNING_MOVES, list[wire.Move])
                for move in moves:
                    with suppress(DaemonError):  # It answers 500 if the move has just ended.
                        await self._daemon.request(wire.STOP_MOVE, wire.Receipt, move)
                if await self._stays_still() and not moves:
                    return CapabilityResult.success()
        except DaemonError as error:
            return CapabilityResult.failure(f"The daemon {error}.", reason="unreachable")
        return CapabilityResult.failure("No rest was measured.")

    async def _stays_still(self) -> bool:
        """Watch for `REST_S`. It asks for each pose, since a streamed one may be old."""
        has_landed, poses = not self._setpoints.in_flight, []
        for number in range(REST_READINGS):
            await trio.sleep(REST_S / (REST_READINGS - 1) if number else 0)
            poses.append((await self._daemon.request(wire.STATE, wire.State)).pose().values())
        axes = zip(self.limits.rest_tolerance.values(), *poses, strict=True)
        return has_landed and all(
            abs(value - first) <= noise for noise, first, *later in axes for value in later
        )

    async def keep_link(self) -> None:
        while True:
            try:
                await self._use_link()
            except* DaemonError as errors:
                if self._back_at is None:
                    self._say(f"{_first(errors)}; the robot is not being driven or sensed")
            self._pose, self._setpoints, self._sound = None, Setpoints(), _NO_SOUND
            self._back_at = math.inf
            await trio.sleep(RETRY_DELAY_S)

    def take_state(self, state: wire.State) -> None:
        self._pose = state.pose()
        self._serial += 1
        self._setpoints.note_measured()
        self._note_refusal(state.control_mode)
        self._note_return()

    async def _use_link(self) -> None:
        # A daemon that is away is not to be taken for one that refuses its WebSockets.
        await self._daemon.request(wire.STATE, wire.State)
        async with open_link(self._daemon) as link, trio.open_nursery() as nursery:
            nursery.start_soon(self._send_setpoints, link)
            nursery.start_soon(self._follow_sound, link)
            nursery.start_soon(self._watch_for_rivals)
            while True:
                self.take_state(await link.next_state())

    async def _send_setpoints(self, link: DaemonLink) -> None:
        """Waits for a receipt every few targets, so that no backlog can build up in the daemon."""
        setpoints, credit = self._setpoints, 1
        while True:
            await self._commanded.wait()
            self._commanded = trio.Event()
            if changes := setpoints.take():
                await link.send(wire.target(changes))
                credit -= 1
            # Only a channel whose setpoint has stopped changing can be waiting to be seen at rest.
            has_settled = not setpoints.unconfirmed.issubset(changes)
            if has_settled or credit == 0:
                asked_at = trio.current_time()
                await link.until_applied()
                credit = MOST_UNCONFIRMED if trio.current_time() - asked_at < PROMPT_S else 1
            if has_settled:
                await link.until_states_are_new()
                setpoints.note_landed()

    async def _follow_sound(self, link: DaemonLink) -> None:
        while True:
            try:
                sound = await link.next_sound()
            except DaemonError:
                sound = None  # A robot without working microphones still moves.
            self._sound = (
                SenseReport(doa=sound.angle, speech=sound.speech_detected) if sound else _NO_SOUND
            )

    async def _watch_for_rivals(self) -> None:
        """A target on a WebSocket is ignored without a word. An empty one, posted, is answered."""
        while True:
            earlier = dict(self._setpoints.driven)
            await trio.sleep(RIVAL_PERIOD_S)
            if self._playing_another_move or self._has_strayed(earlier):
                receipt = await self._daemon.request(wire.SET_TARGET, wire.Receipt, {})
                self._playing_another_move = receipt.status == "ignored"

    def _has_strayed(self, earlier: Values) -> bool:
        """Lagging as far behind as the `earlier` setpoints is not straying."""
        measured = by_channel(self._pose) if self._pose else {}
        return any(
            math.dist(values, measured[channel]) - math.dist(values, earlier.get(channel, values))
            > STRAY
            for channel, values in self._setpoints.driven.items()
        )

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
            refusal = (
                f"its motors are in the mode {control_mode!r}. "
                f"Switch them on with: curl -X POST {self._daemon.address}{wire.ENABLE_MOTORS}"
            )
        elif self._playing_another_move:
            refusal = "it is playing another client's move"
        if refusal != self._refusal:
            self._setpoints.driven.clear()  # What it ignored is to be sent again.
            if refusal:
                self._say(f"ignores setpoints: {refusal}")
        self._refusal = refusal

    def _say(self, text: str) -> None:
        self._notify(f"the Reachy Mini daemon at {self._daemon.address} {text}")


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
