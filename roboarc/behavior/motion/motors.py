"""Decides which channels are driven on each tick, and to what setpoints."""

from collections.abc import Collection

from roboarc.behavior.motion.active import Winners
from roboarc.behavior.motion.servo import Servo
from roboarc.behavior.motion.targets import NEUTRAL, Targets
from roboarc.contracts.pose import CHANNELS, Channel, Pose
from roboarc.robot.body import BodyLimits, Reading


class Motors:
    def __init__(self, limits: BodyLimits, period: float) -> None:
        self.pose = Pose()
        """The setpoints, and on channels that are not driven the measured pose."""
        self.driven: frozenset[Channel] = frozenset()
        self.moving = False
        self._servos = {channel: Servo(channel, limits, period) for channel in CHANNELS}

    def move(self, winners: Winners, resting: Collection[Channel], reading: Reading | None) -> None:
        """Drive channels toward their winners' targets, and those of `resting` toward neutral."""
        where = reading.pose.values() if reading else None
        setpoints: tuple[float, ...] = ()
        driven = []
        self.moving = False
        for channel, servo in self._servos.items():
            if reading and not reading.obeys:
                servo.release(where)  # Keep to where it is, or it would jerk on obeying again.
            if where and (channel in winners or channel in resting):
                entry, target = winners.get(channel) or (None, NEUTRAL[channel])
                before = servo.setpoint
                # The way on from a gesture's end is faded too, as if it had a new owner.
                servo.drive(entry and (entry, entry.played_out), target, where)
                driven.append(channel)
                self.moving = self.moving or servo.setpoint != before
            else:
                servo.release(where)
            setpoints += servo.setpoint
        self.pose, self.driven = Pose(*setpoints), frozenset(driven)

    def has_sent(self, targets: Targets) -> bool:
        return all(self._servos[channel].setpoint == target for channel, target in targets.items())
