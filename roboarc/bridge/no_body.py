"""What the engine ticks on a robot that has no body, for its rules and its recordings."""

from collections.abc import Set

from roboarc.contracts.pose import Channel, Pose
from roboarc.robot.body import BodyLimits


class NoBody:
    limits = BodyLimits(channels=(), feels_pats=False)

    def read(self) -> None:
        return None

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        pass
