"""Opens Reachy 2, finds it again after a lost link, stops it, and decides on its power."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NoReturn

import trio
from msgspec.structs import astuple

from roboarc import CapabilityResult, Context, Handler, RoboArcError, Robot, Site

from ..physics.scene import MujocoScene
from .address import endpoint_address
from .arms import POLL_INTERVAL_S, Args, Move, RestWindow
from .endpoint.world import load_model
from .link import Angles, ArmReading, EndpointLost, SdkLink
from .manifests import GESTURE, GOTO, JOINTS, POSE_JOINTS, SIDES, STOP, ReachySettings

WATCH_INTERVAL_S = 0.1


class RealRobotRefused(RoboArcError):
    """The endpoint may be a physical robot, and the settings do not allow one."""


@asynccontextmanager
async def open_robot(site: Site) -> AsyncIterator[Robot]:
    async with endpoint_address(site.notify) as (host, port):
        reachy = Reachy(host, port, site)
        try:
            try:
                await reachy.connect()
            except EndpointLost as error:
                raise RoboArcError(
                    f"{error} Check REACHY_HOST and REACHY_PORT, "
                    "or start one with `roboarc sim reachy2`."
                ) from None
            handlers = {
                POSE_JOINTS: reachy.handler(Move.pose_joints),
                GESTURE: reachy.handler(Move.gesture),
                GOTO: reachy.handler(Move.goto),
                STOP: reachy.stop,
            }
            scene = MujocoScene(load_model(), reachy.joint_positions, labels={})
            async with trio.open_nursery() as nursery:
                nursery.start_soon(reachy.watch)
                yield Robot(handlers, scene=scene)
                nursery.cancel_scope.cancel()
        finally:
            reachy.link.close()


class Reachy:
    """The robot, across all the links that are made to it."""

    def __init__(self, host: str, port: int, site: Site) -> None:
        self._settings: ReachySettings = site.settings
        self._notify = site.notify
        self._new_link = partial(SdkLink, host, port, self._settings.link_timeout_ms / 1000)
        self.link = self._new_link()
        self._checking_link = trio.Lock()
        self._last_seen = dict.fromkeys(SIDES, [0.0] * len(JOINTS))
        self._has_been_on: set[str] = set()  # If such an arm is off, someone wants it off.
        tolerances = astuple(self._settings.rest_tolerance_deg)
        self._sensors = {side: RestSensor(side, tolerances, site.sense) for side in SIDES}

    async def connect(self) -> None:
        """Connect the current link. Refuse a physical robot, unless the settings allow it."""
        link = self.link
        await link.connect()
        if link.is_simulator:
            self._has_been_on.clear()  # A restarted simulator's arms are off, though nobody asked.
        elif self._settings.allow_real_robot:
            self._notify(f"{link} is not a simulator. Steps will move a physical robot.")
        else:
            link.close()
            raise RealRobotRefused(
                f"{link} may be a physical robot (its mode is {link.mode}), so it was not touched. "
                "To drive it, put `allow_real_robot = true` in the file for --profile-config."
            )
        self._has_been_on.update(filter(link.is_on, SIDES))

    def handler(self, motion: Callable[[Move, Args], Awaitable[CapabilityResult]]) -> Handler:
        """Make a handler from a method of `Move`. It first checks the link and powers the arm."""

        async def handle(args: Args, context: Context) -> CapabilityResult:
            side = args["side"]
            try:
                link, start = await self._measure(side)
            except EndpointLost as error:  # Nothing has been commanded, so nothing is in doubt.
                return CapabilityResult.failure(str(error), reason="unreachable")
            except RealRobotRefused as error:
                return CapabilityResult.failure(str(error), reason="real_robot")
            move = Move(link, side, start, astuple(self._settings.rest_tolerance_deg), context)
            if not (link.is_on(side) or side in self._has_been_on or context.cancel_requested):
                await move.turn_on()
            if link.is_on(side):
                self._has_been_on.add(side)
            if context.cancel_requested:
                return CapabilityResult.canceled()
            return await motion(move, args)

        return handle

    async def stop(self, args: Args, context: Context) -> CapabilityResult:
        """Cancel every goto, and wait for rest with none left. It sends no setpoint."""
        link, _ = await self._measure(SIDES[0])
        while True:
            await link.cancel_all_gotos()
            cancelled_at = trio.current_time()
            while not await link.has_gotos():
                if all(each.rest_seen_from > cancelled_at for each in self._sensors.values()):
                    return CapabilityResult.success()
                if context.cancel_requested:
                    return CapabilityResult.failure("No rest of the arms was measured.")
                await trio.sleep(POLL_INTERVAL_S)
            if context.cancel_requested:
                return CapabilityResult.failure("An arm still has a goto.")
            await trio.sleep(POLL_INTERVAL_S)

    async def watch(self) -> NoReturn:
        """Feed the rest sensors. After a lost link they are unknown until a step connects again."""
        while True:
            link, asked_at = self.link, trio.current_time()
            try:
                if link.is_open:
                    for side, reading in (await link.read_both()).items():
                        self._sensors[side].take(link, reading, asked_at)
            except EndpointLost:
                for sensor in self._sensors.values():
                    sensor.mark_unknown()
            await trio.sleep(WATCH_INTERVAL_S)

    def joint_positions(self) -> list[float]:
        """Return the last known angles of both arms, in radians, for the scene."""
        self._last_seen |= self.link.streamed_angles()
        return [math.radians(angle) for side in SIDES for angle in self._last_seen[side]]

    async def _measure(self, side: str) -> tuple[SdkLink, ArmReading]:
        """Return a working link and its reading of the arm. Connect again if the link is lost."""
        async with self._checking_link:
            with suppress(EndpointLost):
                return self.link, await self.link.read(side)
            self.link = self._new_link()
            await self.connect()
            return self.link, await self.link.read(side)


class RestSensor:
    """Reports whether an arm moves, whoever commands it, as the sense `SIDE_arm_moves`.

    While no reading can be believed, it reports nothing, and so the sense ages.
    """

    def __init__(self, side: str, tolerances: Angles, sense: Callable[..., None]) -> None:
        self.rest_seen_from = -math.inf
        """The time of the first of the readings that now show rest. -inf if they do not."""
        self._side = side
        self._sense = sense
        self._window = RestWindow(tolerances)
        self._measurement: bytes | None = None

    def take(self, link: SdkLink, reading: ArmReading, asked_at: float) -> None:
        before, self._measurement = self._measurement, reading.measurement
        self.rest_seen_from = -math.inf
        if reading.measurement == before and not link.may_repeat(self._side, reading):
            return
        if self._window.at_rest(asked_at, reading.angles):
            self.rest_seen_from = self._window.began
            self._report(moves=False)
        elif self._window.shows_motion:
            self._report(moves=True)

    def mark_unknown(self) -> None:
        self.rest_seen_from = -math.inf
        self._report(moves=None)

    def _report(self, *, moves: bool | None) -> None:
        self._sense(**{f"{self._side}_arm_moves": moves})
