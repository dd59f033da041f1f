"""Tells from odometry, a pose or joint states whether a resource is at rest."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .messages import did_you_mean, stamp_of

MIN_SAMPLES = 3
MANY_JOINTS = 1000
PACE_OVER_S = 0.5
SLOW_PACE = 0.8
SLOWEST_PACE = 0.05  # A clock that is even slower does not make the waits any longer.


class Sample(NamedTuple):
    """One measurement of a `Track`."""

    arrived: float  # By our monotonic clock.
    stamp: float  # By the robot's clock, which may be simulated, so never compare the two.
    position: Sequence[float]
    speed: float


class Track:
    """The motion of one thing: a base's position, its heading, or a joint."""

    def __init__(self, limit: float, window_s: float) -> None:
        self.latest: Sample | None = None
        self.at_rest = False
        """Whether rest has been seen since the last motion, and since the last `restart`."""
        self.moves: bool | None = None
        """True from a motion until the next rest, even across a `restart`. None if unknown."""
        self.pace = 1.0
        """The recent speed of the robot's clock, as a multiple of ours."""
        self._limit = limit
        self._window_s = window_s
        self._first_still: Sample | None = None
        self._count = 0
        self._behind = 0  # Samples since the latest, with older stamps.
        self._paced_from: Sample | None = None

    def add(self, sample: Sample) -> None:
        """Take a sample into account.

        A sample whose stamp is not the newest can show motion, but never rest. It comes from a
        paused simulator, a driver that repeats itself, or a second publisher.
        """
        is_new = self._advances(sample)
        first = self._first_still
        if not all(map(math.isfinite, (sample.speed, *sample.position))):
            self._begin_window(None, moves=None)
        elif sample.speed > self._limit:
            self._begin_window(None, moves=True)
        elif first and math.dist(first.position, sample.position) > self._limit * self._window_s:
            self._begin_window(sample if is_new else None, moves=True)
        elif is_new and first is None:
            self._begin_window(sample, moves=self.moves)
        elif is_new and first:
            self._count += 1
            lasted = min(sample.arrived - first.arrived, sample.stamp - first.stamp)
            if self._count >= MIN_SAMPLES and lasted >= self._window_s:
                # A new window, or a drift far below the limit would add up to a motion.
                self._begin_window(sample, moves=False)
                self.at_rest = True

    def restart(self) -> None:
        self._begin_window(None, moves=self.moves)

    def _advances(self, sample: Sample) -> bool:
        """Return whether the sample is the newest. If so, keep it and update `pace`."""
        latest = self.latest
        if latest and sample.stamp <= latest.stamp:
            self._behind += sample.stamp < latest.stamp
            if self._behind < MIN_SAMPLES or sample.arrived - latest.arrived < self._window_s:
                return False
            self._begin_window(None, moves=None)  # The clock was set back.
            self._paced_from = None
        self.latest, self._behind = sample, 0
        start = self._paced_from = self._paced_from or sample
        if (ours := sample.arrived - start.arrived) >= PACE_OVER_S:
            self.pace, self._paced_from = (sample.stamp - start.stamp) / ours, sample
        return True

    def _begin_window(self, first_still: Sample | None, *, moves: bool | None) -> None:
        self._first_still, self._count = first_still, 1
        self.at_rest, self.moves = False, moves


class RestSensor:
    """Measures whether one resource is at rest. `settings` is its table `[rest.RESOURCE]`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.topic: str = settings["odometry"] or settings["pose"] or settings["joint_states"]
        self.settle_s: float = settings["settle_ms"] / 1000
        self._is_no_pose = False
        self._joints_heard: set[str] = set()
        self._settings = settings
        self._max_age_s: float = settings["max_age_ms"] / 1000
        self._window_s: float = settings["window_ms"] / 1000
        limits = dict.fromkeys(settings["joints"], settings["max_speed"]) or {
            "position": settings["max_speed"],
            "heading": settings["max_turn_rate"],
        }
        self._tracks = {name: Track(limit, self._window_s) for name, limit in limits.items()}

    def on_message(self, message: Any, now: float) -> None:
        if self._settings["joint_states"]:
            self._on_joint_states(message, now)
        elif self._settings["odometry"]:
            twist = message.twist.twist
            speeds = math.hypot(*_xyz(twist.linear)), math.hypot(*_xyz(twist.angular))
            self._on_pose(message, now, stamp_of(message), *speeds)
        else:  # A pose often has no stamp.
            self._on_pose(message, now, stamp_of(message) or now, 0.0, 0.0)

    def _on_pose(
        self, message: Any, now: float, stamp: float, speed: float, turn_rate: float
    ) -> None:
        if pose := _pose_in(message):
            self._tracks["position"].add(Sample(now, stamp, pose[0], speed))
            self._tracks["heading"].add(Sample(now, stamp, pose[1], turn_rate))
        else:
            self._is_no_pose = True

    def _on_joint_states(self, message: Any, now: float) -> None:
        """Add a sample for each watched joint in the message.

        Several nodes may share the topic, each with its own joints, and may send no velocities.
        """
        stamp = stamp_of(message)
        if len(self._joints_heard) < MANY_JOINTS:
            self._joints_heard.update(message.name)
        velocities = dict(zip(message.name, message.velocity, strict=False))
        for name, position in zip(message.name, message.position, strict=False):
            if name in self._tracks:
                velocity = velocities.get(name, math.nan)
                speed = 0.0 if math.isnan(velocity) else abs(velocity)
                self._tracks[name].add(Sample(now, stamp, (position,), speed))

    def restart(self) -> None:
        """Forget any rest that was seen, so that only later samples count towards it."""
        for track in self._tracks.values():
            track.restart()

    def stretch(self, seconds: float) -> float:
        """Return how long `seconds` of the robot's clock take, which is longer if it runs slow."""
        return seconds / max(self._pace, SLOWEST_PACE) if self._pace < SLOW_PACE else seconds

    def describe_slow_clock(self) -> str | None:
        """Return how slow the robot's clock is, or None if it keeps up."""
        if self._pace >= SLOW_PACE:
            return None
        return (
            f"the clock of {self.topic} runs at {self._pace:.2g} times real time, so it takes"
            f" {self._window_s / self._pace:.1f} s to see rest"
        )

    def why_unusable(self) -> str | None:
        """Return a sentence on what the topic's messages lack, or None."""
        if self._is_no_pose:
            return "It has no `position` and `orientation`, nor `x`, `y` and `theta`."
        for name in self._tracks.keys() - self._joints_heard if self._joints_heard else ():
            return f"It has no joint {name!r}.{did_you_mean(name, self._joints_heard)}"
        return None

    def why_silent(self, now: float) -> str | None:
        """Return which measurement is too old, or None if all are fresh."""
        for name, track in self._tracks.items():
            if self._is_silent(track, now):
                return (
                    f"{self.topic} has had no new measurement of {name}"
                    f" for {self._max_age_s * 1000:.0f} ms"
                )
        return None

    def moves(self, now: float) -> bool | None:
        """Return whether any part is measured to move, or None if that is not known."""
        states = {
            None if self._is_silent(track, now) else track.moves for track in self._tracks.values()
        }
        return True if True in states else None if None in states else False

    def why_not_at_rest(self, now: float) -> str | None:
        """Return why rest has not been seen, or None if it has."""
        moving = [name for name, track in self._tracks.items() if not track.at_rest]
        return self.why_silent(now) or (
            f"{self.topic} shows no rest of {', '.join(moving)}" if moving else None
        )

    @property
    def _pace(self) -> float:
        return min(track.pace for track in self._tracks.values())

    def _is_silent(self, track: Track, now: float) -> bool:
        return track.latest is None or now - track.latest.arrived > self._max_age_s


def _pose_in(message: Any) -> tuple[Sequence[float], Sequence[float]] | None:
    """Return the position and the forward direction in a message, or None if it has no pose.

    The direction is a unit vector, so a small turn moves it by about the turn's angle.
    """
    while hasattr(message, "pose"):
        message = message.pose
    if all(hasattr(message, name) for name in ("x", "y", "theta")):
        turn = message.theta if math.isfinite(message.theta) else math.nan
        return (message.x, message.y), (math.cos(turn), math.sin(turn))
    if not (hasattr(getattr(message, "position", None), "z") and hasattr(message, "orientation")):
        return None
    if not hasattr(q := message.orientation, "w"):
        return None
    return _xyz(message.position), (
        1 - 2 * (q.y * q.y + q.z * q.z),
        2 * (q.x * q.y + q.w * q.z),
        2 * (q.x * q.z - q.w * q.y),
    )


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
