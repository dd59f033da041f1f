"""Tells from odometry or joint states whether a resource is at rest."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

MIN_SAMPLES = 3


class Sample(NamedTuple):
    arrived: float  # By our monotonic clock.
    stamp: float  # By the robot's, which may be simulated, and so is never compared with ours.
    place: Sequence[float]
    speed: float


class Track:
    """One thing that can move: a base's position, its heading, or a joint."""

    def __init__(self, limit: float, window_s: float) -> None:
        self.latest: Sample | None = None
        self.at_rest = False
        """Whether rest has been seen since the last motion, and since the last `restart`."""
        self.moves: bool | None = None
        """True from a motion until the next rest, whatever restarts. None before either."""
        self._limit = limit
        self._window_s = window_s
        self._first_still: Sample | None = None
        self._count = 0

    def add(self, sample: Sample) -> None:
        previous = self.latest
        if previous is not None and sample.stamp == previous.stamp:
            return  # A paused simulator, or a driver that repeats itself, has measured nothing.
        self.latest = sample
        first = self._first_still
        if not all(map(math.isfinite, (sample.speed, *sample.place))):
            self._begin_window(None, moves=None)
        elif sample.speed > self._limit:
            self._begin_window(None, moves=True)
        elif first is None:
            self._begin_window(sample, moves=self.moves)
        elif math.dist(first.place, sample.place) > self._limit * self._window_s:
            self._begin_window(sample, moves=True)
        elif previous is not None and sample.stamp < previous.stamp:
            self._begin_window(sample, moves=None)
        else:
            self._count += 1
            lasted = min(sample.arrived - first.arrived, sample.stamp - first.stamp)
            if self._count >= MIN_SAMPLES and lasted >= self._window_s:
                # A new window, or a drift far below the limit would add up to a motion.
                self._begin_window(sample, moves=False)
                self.at_rest = True

    def restart(self) -> None:
        self._begin_window(None, moves=self.moves)

    def _begin_window(self, first_still: Sample | None, *, moves: bool | None) -> None:
        self._first_still, self._count = first_still, 1
        self.at_rest, self.moves = False, moves


class RestSensor:
    """`settings` is one table of `rest`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.topic: str = settings["odometry"] or settings["joint_states"]
        self.settle_s: float = settings["settle_ms"] / 1000
        self._max_age_s: float = settings["max_age_ms"] / 1000
        if settings["odometry"]:
            limits = {"position": settings["max_speed"], "heading": settings["max_turn_rate"]}
        else:
            limits = dict.fromkeys(settings["joints"], settings["max_speed"])
        window_s = settings["window_ms"] / 1000
        self._tracks = {name: Track(limit, window_s) for name, limit in limits.items()}

    def on_odometry(self, message: Any, now: float) -> None:
        pose, twist, stamp = message.pose.pose, message.twist.twist, _seconds(message.header.stamp)
        q = pose.orientation
        # The direction ahead: for a small turn it moves by the angle, and it never wraps round.
        ahead = (
            1 - 2 * (q.y * q.y + q.z * q.z),
            2 * (q.x * q.y + q.w * q.z),
            2 * (q.x * q.z - q.w * q.y),
        )
        speed, turn_rate = math.hypot(*_xyz(twist.linear)), math.hypot(*_xyz(twist.angular))
        self._tracks["position"].add(Sample(now, stamp, _xyz(pose.position), speed))
        self._tracks["heading"].add(Sample(now, stamp, ahead, turn_rate))

    def on_joint_states(self, message: Any, now: float) -> None:
        """Several nodes may share the topic, each with its own joints, and with no velocities."""
        stamp = _seconds(message.header.stamp)
        velocities = dict(zip(message.name, message.velocity, strict=False))
        for name, position in zip(message.name, message.position, strict=False):
            if name in self._tracks:
                velocity = velocities.get(name, math.nan)
                speed = 0.0 if math.isnan(velocity) else abs(velocity)
                self._tracks[name].add(Sample(now, stamp, (position,), speed))

    def restart(self) -> None:
        """From now on, only later samples count towards rest."""
        for track in self._tracks.values():
            track.restart()

    def silence(self, now: float) -> str | None:
        for name, track in self._tracks.items():
            if self._is_silent(track, now):
                return (
                    f"{self.topic} has had no new measurement of {name}"
                    f" for {self._max_age_s * 1000:.0f} ms"
                )
        return None

    def moves(self, now: float) -> bool | None:
        """Whether any of it is measured to move. None if that cannot be told."""
        states = {
            None if self._is_silent(track, now) else track.moves for track in self._tracks.values()
        }
        return True if True in states else None if None in states else False

    def unrest(self, now: float) -> str | None:
        """Why rest has not been seen; None if it has."""
        moving = [name for name, track in self._tracks.items() if not track.at_rest]
        return self.silence(now) or (
            f"{self.topic} shows no rest of {', '.join(moving)}" if moving else None
        )

    def _is_silent(self, track: Track, now: float) -> bool:
        return track.latest is None or now - track.latest.arrived > self._max_age_s


def _seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec / 1e9)


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
