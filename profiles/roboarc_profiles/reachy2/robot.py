"""Opens Reachy 2, and finds it again after a lost link."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import trio

from roboarc import CapabilityResult, Context, Handler, RoboArcError, Robot, Site

from ..physics.scene import MujocoScene
from .address import endpoint_address
from .arms import Args, Move
from .joints import JOINTS, SIDES
from .link import Link, LinkLost
from .manifests import GESTURE, GOTO, POSE_JOINTS
from .model import load_model


@asynccontextmanager
async def open_robot(site: Site) -> AsyncIterator[Robot]:
    async with endpoint_address(site.notify) as (host, port):
        reachy = Reachy(lambda: Link(host, port, site.settings.link_timeout_ms / 1000))
        try:
            try:
                await reachy.link.connect()
            except LinkLost as error:
                raise RoboArcError(
                    f"{error} Check REACHY_HOST and REACHY_PORT, "
                    "or start one with `roboarc sim reachy2`."
                ) from None
            yield Robot(
                {
                    POSE_JOINTS: reachy.handler(Move.pose_joints),
                    GESTURE: reachy.handler(Move.gesture),
                    GOTO: reachy.handler(Move.goto),
                },
                scene=MujocoScene(load_model(), reachy.joint_positions, labels={}),
            )
        finally:
            reachy.link.close()


class Reachy:
    def __init__(self, new_link: Callable[[], Link]) -> None:
        self.link = new_link()
        self._new_link = new_link
        self._checking_link = trio.Lock()
        self._last_seen = dict.fromkeys(SIDES, [0.0] * len(JOINTS))

    def handler(self, motion: Callable[[Move, Args], Awaitable[CapabilityResult]]) -> Handler:
        async def handle(args: Args, context: Context) -> CapabilityResult:
            side = args["side"]
            try:
                link, start = await self._measure(side)
            except LinkLost as error:  # Nothing has been commanded, so nothing is in doubt.
                return CapabilityResult.failure(str(error), reason="unreachable")
            if context.cancel_requested:
                return CapabilityResult.canceled()
            return await motion(Move(link, side, start, context), args)

        return handle

    def joint_positions(self) -> list[float]:
        self._last_seen |= self.link.streamed_angles()
        return [math.radians(angle) for side in SIDES for angle in self._last_seen[side]]

    async def _measure(self, side: str) -> tuple[Link, list[float]]:
        """A link that has just answered, a new one if need be, and the arm's angles."""
        async with self._checking_link:
            with suppress(LinkLost):
                return self.link, await self.link.angles(side)
            self.link = self._new_link()
            await self.link.connect()
            return self.link, await self.link.angles(side)
