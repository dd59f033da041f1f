"""The body that a profile may offer to the behavior engine: poses in, measurements out."""

from collections.abc import Set
from typing import Protocol

import msgspec

from roboarc.contracts.pose import CHANNELS, Channel, Pose
from roboarc.contracts.senses import SenseReport


class BodyLimits(msgspec.Struct, frozen=True, kw_only=True):
    """What a body can do. The defaults suit a small desk robot with all nine axes.

    An axis that the body lacks has 0 as both its lowest and its highest value.
    """

    channels: tuple[Channel, ...] = CHANNELS
    lowest: Pose = Pose(-15, -15, -20, -25, -25, -45, -90, -90, -60)
    highest: Pose = Pose(15, 15, 20, 25, 25, 45, 90, 90, 60)
    speed: Pose = Pose(100, 100, 100, 180, 180, 180, 360, 360, 120)
    """The most that a setpoint changes in one second."""
    tolerance: Pose = Pose(2, 2, 2, 2, 2, 2, 3, 3, 2)
    """How near its target a move must be measured to succeed."""
    feels_pats: bool = True
    """Whether a hand can deflect the head, so that a gap from its setpoint means a touch."""
    rest_tolerance: Pose = Pose(0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25)
    """How far each axis may be measured to move in 0.2 s and still be at rest: its noise."""


class Reading(msgspec.Struct, frozen=True, gc=False):
    """A body's latest measurement."""

    pose: Pose
    serial: int
    """Changes with each new measurement of the pose. A repeated reading is no proof of rest."""
    senses: SenseReport = SenseReport()
    """The fields that the body senses by itself. They hold for as long as they are returned."""
    obeys: bool = True
    """False while the robot is known to ignore setpoints, as when its motors are off."""
    in_flight: frozenset[Channel] = frozenset()
    """The channels with a setpoint that had not landed when `pose` was measured, or was given
    since. They may yet move, so no rest is seen on them. A setpoint that repeats the one which
    has landed may be left out. A body whose `command` takes effect at once leaves this empty."""


class Body(Protocol):
    """The parts of a robot that the behavior engine poses.

    The engine calls both methods on every tick, from the Trio thread. Neither may block.
    """

    @property
    def limits(self) -> BodyLimits:
        """What the engine may ask of it, and how still it must be to count as at rest."""

    def read(self) -> Reading | None:
        """The latest measurement, or None while the link is down.

        The profile opens only once it has a first reading, and itself tells the user when the
        link is lost and when it returns.
        """

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        """Replace any setpoint not yet sent with `pose`, on `channels` alone.

        The other channels must be sent nothing, and stay where they last were sent. `channels` is
        often empty: after a stop, for one, or while a capability of the profile has the head.
        """
