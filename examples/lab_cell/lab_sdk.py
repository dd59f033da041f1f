"""Plays the part of a vendor's SDK. Every call blocks, and none knows of Trio or RoboArc."""

import threading
import time

STATIONS = {"home": 0.0, "rack": 0.3, "balance": 0.7}  # Metres along the arm's rail.
LATENCY_S = 0.02  # A halt that comes while a command is still on its way is lost.
BRAKING_S = 0.05
STEP_S = 0.005


class Axis:
    def __init__(self, speed):
        self.position, self.is_moving = 0.0, False
        self._speed = speed
        self._halted = threading.Event()

    def move(self, target):
        """Move to the target, and return at rest: True on arrival, and False if it was halted."""
        time.sleep(LATENCY_S)
        self._halted.clear()
        self.is_moving, origin, began = True, self.position, time.monotonic()
        seconds = abs(target - origin) / self._speed
        while (elapsed := time.monotonic() - began) < seconds:
            if self._halted.wait(STEP_S):
                time.sleep(BRAKING_S)
                self.is_moving = False
                return False
            self.position = origin + (target - origin) * elapsed / seconds
        self.position, self.is_moving = target, False
        return True

    def halt(self):
        """Start braking, and return at once."""
        self._halted.set()


class Cell:
    def __init__(self):
        self.arm, self.gripper = Axis(speed=2.0), Axis(speed=8.0)
        self.door_is_open = False
        self._weighings = 0

    def read_door(self):
        time.sleep(LATENCY_S)
        return self.door_is_open

    def read_motion(self):
        """Return whether any axis moves."""
        time.sleep(LATENCY_S)
        return self.arm.is_moving or self.gripper.is_moving

    def weigh(self):
        """Wait for a steady reading, and return it in grams."""
        time.sleep(0.05)
        self._weighings += 1
        return round(10 + 0.013 * self._weighings, 3)


_CELLS = {}


def connect(address):
    return _CELLS.setdefault(address, Cell())
