"""A robot that exists only in memory, with the hard cases built in."""

import math
from collections.abc import AsyncIterator, Set
from contextlib import asynccontextmanager

import trio

from roboarc import BodyLimits, Channel, Pose, Profile, Reading, Robot, Sense, Site, ValueSpec
from roboarc_profiles.mock.demos import HANDLERS

# A body in memory. It trails its setpoints a little, as a real one does.

LAG_S = 0.04
_NEAR_ENOUGH = 0.001


class MockBody:
    limits = BodyLimits()

    def __init__(self) -> None:
        self._pose = self._setpoint = Pose()
        self._serial = 0
        self._read_at = trio.current_time()

    def read(self) -> Reading:
        now = trio.current_time()
        if self._pose != self._setpoint:
            kept = math.exp((self._read_at - now) / LAG_S)
            pairs = zip(self._pose.values(), self._setpoint.values(), strict=True)
            self._pose = Pose(
                *[to if abs(at - to) < _NEAR_ENOUGH else to + (at - to) * kept for at, to in pairs]
            )
        self._read_at = now
        self._serial += 1
        return Reading(self._pose, self._serial)

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        self._setpoint = self._setpoint.updated(pose, channels)


@asynccontextmanager
async def _open(site: Site) -> AsyncIterator[Robot]:
    site.sense(battery=100.0, door_open=False)
    yield Robot(HANDLERS, body=MockBody())


PROFILE = Profile(
    id="mock",
    title="RoboArc Mock Robot",
    adapter="mock",
    capabilities=list(HANDLERS),
    open=_open,
    simulated=True,
    virtual_time=True,
    has_body=True,
    # Nothing measures these, so each stays as it was last posted.
    senses={
        "battery": Sense(ValueSpec("number", minimum=0, maximum=100), max_age_ms=None),
        "door_open": Sense(ValueSpec("boolean"), max_age_ms=None),
    },
)
