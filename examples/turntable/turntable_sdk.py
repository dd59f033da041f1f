"""Plays the part of a vendor's SDK: every call blocks, and none knows of Trio or RoboArc."""

import math
import time

LATENCY_S = 0.005
COAST_DEG = 5.0


class Turntable:
    def __init__(self, degrees_per_s: float) -> None:
        self._speed = degrees_per_s
        self._path = (0.0, 0.0, time.monotonic())  # From, to, since.

    def angle(self) -> float:
        time.sleep(LATENCY_S)
        origin, target, since = self._path
        covered = self._speed * (time.monotonic() - since)
        if covered >= abs(target - origin):
            return target
        return origin + math.copysign(covered, target - origin)

    def is_turning(self) -> bool:
        return self.angle() != self._path[1]

    def turn_to(self, degrees: float) -> None:
        self._path = (self.angle(), degrees, time.monotonic())

    def brake(self) -> None:
        """Start braking, and return at once. The table coasts on a little."""
        angle = self.angle()
        left = self._path[1] - angle
        self.turn_to(angle + math.copysign(min(abs(left), COAST_DEG), left))

    def close(self) -> None:
        self.brake()
