"""Plays the part of a vendor's SDK. Its calls block briefly, and know nothing of RoboArc."""

import threading
import time
from pathlib import Path

SLOTS = {f"A{number}": 0.2 + 0.02 * number for number in range(1, 7)}
STATIONS = {"home": 0.0, **SLOTS, "balance": 0.5}  # Metres along the arm's rail.
GRAMS = {"A1": 12.51, "A2": 12.47, "A4": 11.62, "A5": 8.03, "A6": 8.0}  # A3 is empty.
UNSTEADY_READINGS = {"A2": 1, "A6": 1000}  # How many of a vial's first readings do not settle.
DOOR_FILE = Path("door-open")  # The door is open while this file exists.
LATENCY_S = 0.01
BRAKING_S = 0.05


class Refused(Exception):
    """The cell did not do as it was told, and nothing has moved."""

    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Axis:
    def __init__(self, speed, clock):
        self._speed, self._clock = speed, clock
        self._lock = threading.RLock()
        self._origin = self._target = self._began = self._ends = 0.0

    @property
    def is_moving(self):
        return self._clock() < self._ends

    @property
    def position(self):
        with self._lock:
            if (now := self._clock()) >= self._ends:
                return self._target
            share = (now - self._began) / (self._ends - self._began)
            return self._origin + (self._target - self._origin) * share

    def start(self, target):
        with self._lock:
            self._go(target, abs(target - self.position) / self._speed)

    def halt(self):
        """Start braking, unless the axis is about to stop anyway."""
        with self._lock:
            if self._ends - self._clock() > 1.1 * BRAKING_S:
                self._go(self.position, BRAKING_S)

    def _go(self, target, seconds):
        self._origin, self._target = self.position, target
        self._began = self._clock()
        self._ends = self._began + seconds


class Cell:
    """An arm on a rail, its gripper, a rack and a balance. A command only starts a motion."""

    def __init__(self, clock=time.monotonic, sleep=time.sleep, door_file=None):
        self.arm, self.gripper = Axis(2.0, clock), Axis(8.0, clock)
        self.vials = {slot: slot for slot in GRAMS}  # By where each is, named after its own slot.
        self._is_gripping = False
        self._unsteady = dict(UNSTEADY_READINGS)
        self._sleep, self._door_file = sleep, door_file

    def move(self, station):
        self._sleep(LATENCY_S)
        if self._is_gripping and "gripper" not in self.vials:
            self.vials["gripper"] = self.vials.pop(self._station())
        self.arm.start(STATIONS[station])

    def close_gripper(self):
        self._sleep(LATENCY_S)
        if "gripper" in self.vials:
            raise Refused("gripper_full", "The gripper holds a vial already.")
        if self._station() not in self.vials:
            raise Refused("no_vial", f"There is no vial at {self._station()}.")
        self._is_gripping = True
        self.gripper.start(1.0)

    def open_gripper(self):
        self._sleep(LATENCY_S)
        if "gripper" in self.vials:
            if (station := self._station()) in (None, "home", *self.vials):
                raise Refused("no_room", "There is no free place for the vial here.")
            self.vials[station] = self.vials.pop("gripper")
        self._is_gripping = False
        self.gripper.start(0.0)

    def weigh(self):
        """Wait for a steady reading, and return it in grams."""
        self._sleep(0.05)
        if self._unsteady.get(vial := self.vials.get("balance")):
            self._unsteady[vial] -= 1
            raise Refused("unsteady", "The reading did not settle.")
        return GRAMS.get(vial, 0.0)

    def read_door(self):
        """Return whether the door is open. Whoever opens it puts each vial back in its slot."""
        self._sleep(LATENCY_S)
        if is_open := bool(self._door_file and self._door_file.exists()):
            self.vials, self._is_gripping = {slot: slot for slot in GRAMS}, False
        return is_open

    def read_motion(self):
        """Return whether any axis moves."""
        self._sleep(LATENCY_S)
        return self.arm.is_moving or self.gripper.is_moving

    def _station(self):
        return next((name for name, at in STATIONS.items() if at == self.arm.position), None)


_CELLS = {}


def connect(address):
    return _CELLS.setdefault(address, Cell(door_file=DOOR_FILE))


def simulate(clock):
    """Return a cell that keeps this clock's time, and whose calls never block."""
    return Cell(clock, sleep=lambda seconds: None)
