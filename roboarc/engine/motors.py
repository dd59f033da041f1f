"""Decides which channels are driven on each tick, and to what setpoints."""

from collections.abc import Collection, Sequence

from roboarc.contracts.behavior import CHANNEL_AXES, CHANNELS, Channel, Pose
from roboarc.engine.playing import Winners
from roboarc.engine.targets import MINJERK_PEAK_SPEED, NEUTRAL, Targets, interpolate, ramp
from roboarc.robot.profile import BodyLimits, Reading

_FADE_SPEED_SHARE = 1 / 3
"""A fade from one owner to the next peaks at this share of the body's speed."""


class Motors:
    """The setpoints of all channels, and which of them are driven."""

    def __init__(self, limits: BodyLimits, period: float) -> None:
        self.pose = Pose()
        """The setpoints, and on channels that are not driven the measured pose."""
        self.driven: frozenset[Channel] = frozenset()
        self.moving = False
        self._servos = {channel: _Servo(channel, limits, period) for channel in CHANNELS}

    def move(self, winners: Winners, resting: Collection[Channel], reading: Reading | None) -> None:
        """Drive channels toward their winners' targets, and those of `resting` toward neutral."""
        where = reading.pose.values() if reading else None
        setpoints: tuple[float, ...] = ()
        driven = []
        self.moving = False
        for channel, servo in self._servos.items():
            if reading and not reading.obeys:
                servo.release(where)  # Follow the robot, or it would jerk when it obeys again.
            if where and (channel in winners or channel in resting):
                playing, target = winners.get(channel) or (None, NEUTRAL[channel])
                before = servo.setpoint
                # A motion that has played out counts as a new owner, so that it fades to its end.
                servo.drive(playing and (playing, playing.played_out), target, where)
                driven.append(channel)
                self.moving = self.moving or servo.setpoint != before
            else:
                servo.release(where)
            setpoints += servo.setpoint
        self.pose, self.driven = Pose(*setpoints), frozenset(driven)

    def has_sent(self, targets: Targets) -> bool:
        """Return whether the setpoints have reached these targets."""
        return all(self._servos[channel].setpoint == target for channel, target in targets.items())


class _Servo:
    """Turns one channel's targets, which may jump, into setpoints within the body's speed."""

    def __init__(self, channel: Channel, limits: BodyLimits, period: float) -> None:
        self.axes = CHANNEL_AXES[channel]
        self._lowest = limits.lowest.values()[self.axes]
        self._highest = limits.highest.values()[self.axes]
        self._strides = [speed * period for speed in limits.speed.values()[self.axes]]
        self.setpoint: tuple[float, ...] = (0.0,) * len(self._strides)
        """While the channel is not driven, this is where it was last measured."""
        self.driven = False
        self._owner: object = None
        self._fade_from = self.setpoint
        self._fade_ticks = 0.0
        self._ticks = 0

    def release(self, measured: tuple[float, ...] | None) -> None:
        """Stop driving the channel, and follow its measured pose if there is one."""
        self.driven = False
        if measured is not None:
            self.setpoint = measured[self.axes]

    def drive(self, owner: object, target: tuple[float, ...], measured: tuple[float, ...]) -> None:
        """Move the setpoint toward `target` by one tick's worth, even if ticks were missed."""
        if not self.driven:
            self.setpoint = measured[self.axes]
        if owner != self._owner or not self.driven:
            self._begin_fade(owner, self._clamp(target))
        self._ticks += 1
        if target == self.setpoint and self._ticks >= self._fade_ticks:
            return
        # The target is clamped, not the setpoint: a robot asleep starts outside its limits.
        wanted = self._clamp(target)
        if self._ticks < self._fade_ticks:
            wanted = interpolate(self._fade_from, wanted, ramp(self._ticks, self._fade_ticks))
        self.setpoint = tuple(
            [
                now + stride if to > now + stride else now - stride if to < now - stride else to
                for now, to, stride in zip(self.setpoint, wanted, self._strides, strict=True)
            ]
        )

    def _begin_fade(self, owner: object, target: Sequence[float]) -> None:
        at_full_speed = [
            abs(to - now) / stride
            for now, to, stride in zip(self.setpoint, target, self._strides, strict=True)
            if stride
        ]
        self.driven, self._owner = True, owner
        self._fade_from, self._ticks = self.setpoint, 0
        self._fade_ticks = max(at_full_speed, default=0) * MINJERK_PEAK_SPEED / _FADE_SPEED_SHARE

    def _clamp(self, target: Sequence[float]) -> Sequence[float]:
        return [
            low if value < low else high if value > high else value
            for value, low, high in zip(target, self._lowest, self._highest, strict=True)
        ]
