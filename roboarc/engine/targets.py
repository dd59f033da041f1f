"""What motions are made of: their surroundings, their targets, and the curves that ease them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from roboarc.contracts.base import Scalar
from roboarc.contracts.behavior import AXES, CHANNEL_AXES, Channel, Pose
from roboarc.contracts.blocks import PatState
from roboarc.contracts.senses import Senses, as_scalar

EPSILON = 1e-6
"""Tick times are sums of floats. A deadline this near has been reached."""

Params = Mapping[str, float]

Targets = dict[Channel, tuple[float, ...]]
"""Values for the axes of some channels. A behavior does not drive those that it leaves out."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """Where the head would have to point, in degrees, and when that was sensed."""

    yaw: float
    pitch: float
    at: float


@dataclass(slots=True)
class Surroundings:
    """All that a behavior may react to."""

    now: float = 0.0
    senses: Senses = field(default_factory=Senses)
    pat_state: PatState = field(default_factory=PatState)
    sightings: dict[str, Sighting] = field(default_factory=dict)
    """The latest "sound" and the latest "face"."""
    readings: Mapping[str, Any] = field(default_factory=dict)
    """The value of each sense that has one, a body's or not."""
    changes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Each value that a lasting sense has taken since the last tick."""

    def value(self, sense: str) -> Scalar | None:
        return as_scalar(self.readings.get(sense))

    def recent(self, what: str, max_age: float) -> Sighting | None:
        """Return the latest "sound" or "face", unless it is older than `max_age` seconds."""
        sighting = self.sightings.get(what)
        return sighting if sighting and self.now - sighting.at <= max_age else None


Motion = Callable[[float, Surroundings], Targets | None]
"""Gives the targets for a time, in seconds since it began. Gives None once it has finished."""


def head(
    *, z: float = 0.0, roll: float = 0.0, pitch: float = 0.0, yaw: float = 0.0
) -> tuple[float, ...]:
    """Return the head channel's target, with x and y at 0."""
    return (0.0, 0.0, z, roll, pitch, yaw)


def yaw_toward(doa: float) -> float:
    """Return the head's yaw, in degrees, that faces a sound's direction of arrival."""
    return 90 - math.degrees(doa)


def by_channel(pose: Pose) -> Targets:
    values = pose.values()
    return {channel: values[axes] for channel, axes in CHANNEL_AXES.items()}


def by_axis(targets: Targets) -> dict[str, float]:
    return {
        axis: value
        for channel, values in targets.items()
        for axis, value in zip(AXES[CHANNEL_AXES[channel]], values, strict=True)
    }


def misses(pose: Pose, targets: Targets, tolerance: Pose) -> dict[str, float]:
    """Return the targets that `pose` is not near enough to, by axis."""
    return {
        axis: target
        for axis, target in by_axis(targets).items()
        if not abs(getattr(pose, axis) - target) <= getattr(tolerance, axis)
    }


NEUTRAL = by_channel(Pose())

# Easing. A curve maps the share of the time that has passed to the share of the way, both 0..1.

Curve = Callable[[float], float]

MINJERK_PEAK_SPEED = 1.875
"""How much faster than its average a minimum-jerk move is at its middle."""


def linear(share: float) -> float:
    return share


def smoothstep(share: float) -> float:
    return share * share * (3 - 2 * share)


def minjerk(share: float) -> float:
    return share**3 * (10 + share * (6 * share - 15))


CURVES: dict[str, Curve] = {"minjerk": minjerk, "linear": linear, "ease": smoothstep}


def ramp(elapsed: float, length: float, curve: Curve = minjerk) -> float:
    """Return how far along a move of `length` seconds is, from 0 to 1. It stays at 1 afterwards."""
    return 1.0 if elapsed >= length else curve(max(elapsed, 0.0) / length)


def interpolate(start: Sequence[float], end: Sequence[float], share: float) -> tuple[float, ...]:
    """Return the values that lie `share` of the way from `start` to `end`."""
    if share >= 1:
        return tuple(end)  # Exactly `end`, so that `==` can detect the arrival.
    return tuple([a + (b - a) * share for a, b in zip(start, end, strict=True)])


def clamp(value: float, limit: float) -> float:
    """Return `value`, kept between `-limit` and `limit`."""
    return max(-limit, min(limit, value))
