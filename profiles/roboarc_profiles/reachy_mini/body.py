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
from roboarc_profiles.reachy_mini.address import Address
from roboarc_profiles.reachy_mini.daemon import (
    ENABLE_MOTORS,
    RUNNING_MOVES,
    SET_TARGET,
    STATE,
    STOP_MOVE,
    Daemon,
    DaemonError,
    Move,
    NameRefused,
    Receipt,
    Sound,
    State,
    target,
)
from roboarc_profiles.reachy_mini.links import DaemonLink, open_link

MAX_TWIST_DEG = 64.0
"""At 65° between the head and the body, the daemon turns the body of its own accord."""

Values = dict[Channel, tuple[float, ...]]


FIRST_ANSWER_S = 10.0
RETRY_DELAY_S = 0.25
STEADY_S = 1.0
"""A lost link counts as back only after this long, so one that flaps is reported once."""
MOST_UNCONFIRMED = 5
PROMPT_S = 0.1
"""A daemon that takes longer than this over a receipt is sent one target at a time."""
OTHER_CLIENTS_PERIOD_S = 0.2
STRAY = 3.0
"""Degrees or millimetres from its setpoint, past which another client may have the robot."""
REST_S = 0.2
REST_READINGS = 3

LIMITS = BodyLimits(highest=replace(BodyLimits().highest, head_z=8))
"""Any higher, the neck cannot also tilt. The daemon says OK to a pose that is out of reach.

By Pollen's own kinematics, 2% of 2000 random poses within these limits are out of reach. Within a
goto's limits none of 2000 is, nor is any corner.
"""

_NO_SOUND = SenseReport(doa=None, speech=None)


@asynccontextmanager
async def open_body(
    address: Address,
    timeout_s: float,
    notify: Callable[[str], None],
    rest_tolerance: Pose = LIMITS.rest_tolerance,
) -> AsyncIterator["DaemonBody"]:
    """Yield the body, and keep it linked to the daemon. Raise RoboArcError if none answers."""
    daemon = Daemon(address, timeout_s)
    body = DaemonBody(daemon, replace(LIMITS, rest_tolerance=rest_tolerance), notify)
    async with daemon.http:
        try:
            body.take_state(await daemon.request(STATE, State, patience_s=FIRST_ANSWER_S))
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
    """The engine's body. `read` and `command` never wait, and `keep_link` does all that does."""

    def __init__(self, daemon: Daemon, limits: BodyLimits, notify: Callable[[str], None]) -> None:
        self.limits = limits
        self._daemon = daemon
        self._notify = notify
        self._pose: Pose | None = None
        self._serial = 0
        self._link: DaemonLink | None = None
        self._sound = _NO_SOUND
        self._setpoints = Setpoints()
        self._commanded = trio.Event()
        self._playing_another_move = False
        self._refusal: str | None = None
        self._back_at: float | None = None
        """While the link is reported as lost: when it will count as back."""

    def read(self) -> Reading | None:
        is_lost = self._link is not None and not self._link.poll()
        if is_lost or self._pose is None:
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
                moves = await self._daemon.request(RUNNING_MOVES, list[Move])
                for move in moves:
                    with suppress(DaemonError):  # It answers 500 if the move has just ended.
                        await self._daemon.request(STOP_MOVE, Receipt, move)
                if await self._stays_still() and not moves:
                    return CapabilityResult.success()
        except DaemonError as error:
            return CapabilityResult.failure(f"The daemon {error}.", reason="unreachable")
        return CapabilityResult.failure("No rest was measured.")

    async def _stays_still(self) -> bool:
        """Return whether the robot stays still for `REST_S`, with no setpoint on its way.

        Each pose is requested, since a streamed one may be old.
        """
        has_landed, poses = not self._setpoints.in_flight, []
        for number in range(REST_READINGS):
            await trio.sleep(REST_S / (REST_READINGS - 1) if number else 0)
            poses.append((await self._daemon.request(STATE, State)).pose().values())
        axes = zip(self.limits.rest_tolerance.values(), *poses, strict=True)
        return has_landed and all(
            abs(value - first) <= noise for noise, first, *later in axes for value in later
        )

    async def keep_link(self) -> None:
        """Use the link for ever, and open it again whenever it is lost."""
        while True:
            try:
                await self._use_link()
            except* DaemonError as errors:
                if self._back_at is None:
                    self._notify_of_daemon(
                        f"{_first(errors)}; the robot is not being driven or sensed"
                    )
            self._pose, self._setpoints, self._sound = None, Setpoints(), _NO_SOUND
            self._link, self._back_at = None, math.inf
            await trio.sleep(RETRY_DELAY_S)

    def take_state(self, state: State) -> None:
        """Make a state from the daemon the body's latest reading."""
        self._pose = state.pose()
        self._serial += 1
        self._setpoints.note_measured()
        self._note_refusal(state.control_mode)
        self._note_return()

    def take_sound(self, sound: Sound | None) -> None:
        self._sound = (
            SenseReport(doa=sound.angle, speech=sound.speech_detected) if sound else _NO_SOUND
        )

    async def _use_link(self) -> None:
        # Ask first, or an absent daemon would be taken for one that refuses WebSockets.
        await self._daemon.request(STATE, State)
        async with open_link(self._daemon, self) as link, trio.open_nursery() as nursery:
            nursery.start_soon(self._send_setpoints, link)
            nursery.start_soon(self._watch_for_other_clients)
            self._link = link
            await link.keep_receiving()

    async def _send_setpoints(self, link: DaemonLink) -> None:
        """Send each change. Wait for a receipt every few targets, so no backlog builds up."""
        setpoints, credit, asked_at = self._setpoints, 1, 0.0
        while True:
            await self._commanded.wait()
            if credit == 0:  # The receipt has had a tick to come, so this seldom waits.
                await link.until_receipt()
                credit = MOST_UNCONFIRMED if trio.current_time() - asked_at < PROMPT_S else 1
            self._commanded = trio.Event()
            if changes := setpoints.take():
                await link.send(target(changes))
                credit -= 1
            # Only a channel whose setpoint has stopped changing can be waiting to be seen at rest.
            has_settled = not setpoints.unconfirmed.issubset(changes)
            if has_settled or credit == 0:
                link.ask_for_receipt()
                credit, asked_at = 0, trio.current_time()
            if has_settled:
                await link.until_receipt()
                await link.until_states_are_new()
                setpoints.note_landed()

    async def _watch_for_other_clients(self) -> None:
        """Find out whether the daemon ignores us because it plays another client's move.

        It ignores a target on a WebSocket silently. So when the robot strays, an empty target is
        posted, which does get an answer.
        """
        while True:
            earlier = dict(self._setpoints.driven)
            await trio.sleep(OTHER_CLIENTS_PERIOD_S)
            if self._playing_another_move or self._has_strayed(earlier):
                receipt = await self._daemon.request(SET_TARGET, Receipt, {})
                self._playing_another_move = receipt.status == "ignored"

    def _has_strayed(self, earlier: Values) -> bool:
        """Return whether the robot is further from its setpoints than a lag would explain."""
        measured = _by_channel(self._pose) if self._pose else {}
        return any(
            math.dist(values, measured[channel]) - math.dist(values, earlier.get(channel, values))
            > STRAY
            for channel, values in self._setpoints.driven.items()
        )

    def _note_return(self) -> None:
        """Tell the user that a lost daemon is back, once it has answered for `STEADY_S`."""
        if self._back_at is None:
            return
        self._back_at = min(self._back_at, trio.current_time() + STEADY_S)
        if trio.current_time() >= self._back_at:
            self._back_at = None
            self._notify_of_daemon("is back")

    def _note_refusal(self, control_mode: str | None) -> None:
        """Work out whether the daemon ignores setpoints, and tell the user when that begins."""
        refusal = None
        if control_mode not in ("enabled", None):
            refusal = (
                f"its motors are in the mode {control_mode!r}. "
                f"Switch them on with: curl -X POST {self._daemon.address}{ENABLE_MOTORS}"
            )
        elif self._playing_another_move:
            refusal = "it is playing another client's move"
        if refusal != self._refusal:
            self._setpoints.driven.clear()  # What it ignored is to be sent again.
            if refusal:
                self._notify_of_daemon(f"ignores setpoints: {refusal}")
        self._refusal = refusal

    def _notify_of_daemon(self, text: str) -> None:
        self._notify(f"the Reachy Mini daemon at {self._daemon.address} {text}")


class Setpoints:
    """Follows each channel's setpoint until it is sent, applied by the daemon, and measured.

    Only the newest is kept, and one that repeats what was sent is left out.
    """

    def __init__(self) -> None:
        self.unsent: Values = {}
        self.driven: Values = {}
        """What was last sent, on the channels that have been driven ever since."""
        self.unconfirmed: set[Channel] = set()
        self._unmeasured: set[Channel] = set()
        self._last_sent: Values = {}

    @property
    def in_flight(self) -> frozenset[Channel]:
        """The channels whose latest setpoint no measurement can show yet."""
        return frozenset((*self.unsent, *self.unconfirmed, *self._unmeasured))

    def replace(self, pose: Pose, channels: Set[Channel], measured: Pose) -> None:
        """Make `pose` the next setpoint of these channels, and drop what the others had unsent."""
        wanted = {c: values for c, values in _by_channel(pose).items() if c in channels}
        self._limit_twist(wanted, _by_channel(measured))
        self.driven = {c: values for c, values in self.driven.items() if c in channels}
        self.unsent = {c: values for c, values in wanted.items() if values != self.driven.get(c)}

    def take(self) -> Values:
        """Return the setpoints to send now, and count them as sent."""
        taken, self.unsent = self.unsent, {}
        self.driven |= taken
        self._last_sent |= taken
        self.unconfirmed.update(taken)
        return taken

    def note_landed(self) -> None:
        """Note that the daemon has applied all that was sent."""
        self._unmeasured |= self.unconfirmed
        self.unconfirmed = set()

    def note_measured(self) -> None:
        self._unmeasured.clear()

    def _limit_twist(self, wanted: Values, measured: Values) -> None:
        """Change `wanted` to keep the yaws of the head and the body within `MAX_TWIST_DEG`.

        If the body is driven, it gives way. If not, it must not move, so the head gives way.
        """
        if "body_yaw" in wanted:
            head = wanted.get("head") or self._last_sent.get("head") or measured["head"]
            wanted["body_yaw"] = (_clamp_yaw(head[-1], wanted["body_yaw"][0]),)
        elif "head" in wanted:
            *others, yaw = wanted["head"]
            for body in (measured | self._last_sent, measured):  # Where it is going, and is.
                yaw = _clamp_yaw(body["body_yaw"][0], yaw)
            wanted["head"] = (*others, yaw)


def _by_channel(pose: Pose) -> Values:
    values = pose.values()
    return {"head": values[:6], "antennas": values[6:8], "body_yaw": values[8:]}


def _clamp_yaw(other_yaw: float, yaw: float) -> float:
    return min(max(yaw, other_yaw - MAX_TWIST_DEG), other_yaw + MAX_TWIST_DEG)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
