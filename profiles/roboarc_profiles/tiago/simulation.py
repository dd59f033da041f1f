"""Builds the MuJoCo model of TIAGo in a room, and steps it in time with Trio's clock.

Only `Simulation.run` touches MuJoCo's data. All else reads the latest `State` and sets commands,
which the next step applies. So nothing is locked, and no command can wait in a queue.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import mujoco
import trio

from ..physics import RestDetector
from .planner import angle_between
from .room import Area, Point, Room

WALL_THICKNESS = 0.08
WALL_HEIGHT = 0.2  # Low, so that a camera sees over it.
OBSTACLE_CONTACT = 2  # The bumper's contact type in tiago.xml.

WALL_COLOR = (0.55, 0.57, 0.62, 1)
PLACE_COLOR = (0.45, 0.68, 0.9, 1)
UNMAPPED_COLOR = (0.85, 0.25, 0.2, 1)
FURNITURE_COLORS = (
    (0.76, 0.58, 0.38, 1),
    (0.3, 0.45, 0.6, 1),
    (0.7, 0.74, 0.78, 1),
    (0.6, 0.45, 0.32, 1),
    (0.36, 0.58, 0.38, 1),
)


PERIOD_S = 0.02
LONGEST_CATCH_UP_S = 0.1
SETTLING_S = 0.2  # The model starts by rocking onto its casters, which would count as motion.

WHEEL_RADIUS = 0.0985
WHEEL_SEPARATION = 0.4044
ACCELERATION = 1.2  # m/s²
TURN_ACCELERATION = 4.0  # rad/s²

STILL_WHEEL_SPEED = 0.01  # rad/s, which is 1 mm/s at the rim.
STILL_HEAD_SPEED = math.radians(0.3)
BUMPER_HALF_ANGLE = math.radians(85)

T = TypeVar("T")


class State(NamedTuple):
    """What was measured after one step of the physics."""

    time: float
    position: Point
    heading: float
    base_is_still: bool
    bumped_into: str | None  # What the front of the base touches.
    head: tuple[float, float]  # Pan and tilt, in radians.
    head_is_still: bool
    head_command: Sequence[float]  # The one that was in force for this step.
    joint_positions: list[float]  # All of MuJoCo's `qpos`.


class Simulation:
    def __init__(self, room: Room, *, virtual_time: bool) -> None:
        self.model, self._furniture = load_model(room)
        self.data = mujoco.MjData(self.model)
        self.velocity_command = (0.0, 0.0)  # Forward in m/s, and to the left in rad/s.
        self.head_command: Sequence[float] = (0.0, 0.0)  # Pan and tilt.

        self._virtual_time = virtual_time
        self._speed = self._turn_rate = 0.0
        self._bumper = self.model.geom("bumper").id
        self._stepped = trio.Event()
        mujoco.mj_step(self.model, self.data, round(SETTLING_S / self.model.opt.timestep))
        self.data.time = 0.0
        self.state = self._measure()

    async def run(self, on_state: Callable[[State], None]) -> None:
        """Step for ever. `on_state` gets each new state before any task that waits for it."""
        steps = round(PERIOD_S / self.model.opt.timestep)
        due = trio.current_time()
        while True:
            # After a stall, time is dropped: the robot must not jump.
            due = max(due + PERIOD_S, trio.current_time() - LONGEST_CATCH_UP_S)
            await trio.sleep_until(due)
            self._apply_commands()
            await self.compute(mujoco.mj_step, self.model, self.data, steps)
            self.state = self._measure()
            on_state(self.state)
            self._stepped.set()
            self._stepped = trio.Event()

    async def compute(self, function: Callable[..., T], *args: Any) -> T:
        """Run slow work in a thread. In virtual time run it inline, or the clock would jump."""
        if self._virtual_time:
            return function(*args)
        return await trio.to_thread.run_sync(function, *args)

    async def next_state(self) -> State:
        await self._stepped.wait()
        return self.state

    async def until_rest(self, is_still: Callable[[State], bool]) -> State:
        """Wait until `is_still` has held for a while, and return the state then.

        There is no time limit here: if rest never comes, the run must end as unconfirmed.
        """
        detector = RestDetector()
        while True:
            state = await self.next_state()
            if detector.at_rest(state.time, still=is_still(state)):
                return state

    def _apply_commands(self) -> None:
        speed, turn_rate = self.velocity_command
        self._speed = _ramp(self._speed, speed, ACCELERATION)
        self._turn_rate = _ramp(self._turn_rate, turn_rate, TURN_ACCELERATION)
        difference = self._turn_rate * WHEEL_SEPARATION / 2
        self.data.ctrl = (
            (self._speed - difference) / WHEEL_RADIUS,
            (self._speed + difference) / WHEEL_RADIUS,
            *self.head_command,
        )

    def _measure(self) -> State:
        joint_positions = self.data.qpos.tolist()
        x, y, _, qw, qx, qy, qz, _, _, pan, tilt = joint_positions
        vx, vy, *_, left, right, pan_speed, tilt_speed = self.data.qvel.tolist()
        heading = math.atan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy**2 + qz**2))
        sliding = math.hypot(vx, vy) / WHEEL_RADIUS
        return State(
            time=self.data.time,
            position=(x, y),
            heading=heading,
            base_is_still=max(abs(left), abs(right), sliding) < STILL_WHEEL_SPEED,
            bumped_into=self._bumped_into((x, y), heading),
            head=(pan, tilt),
            head_is_still=max(abs(pan_speed), abs(tilt_speed)) < STILL_HEAD_SPEED,
            head_command=self.data.ctrl[2:].tolist(),
            joint_positions=joint_positions,
        )

    def _bumped_into(self, position: Point, heading: float) -> str | None:
        contacts = self.data.contact
        for index, geoms in enumerate(contacts.geom.tolist()):
            if self._bumper in geoms:
                x, y, _ = contacts.pos[index]
                bearing = math.atan2(y - position[1], x - position[0])
                if abs(angle_between(heading, bearing)) < BUMPER_HALF_ANGLE:
                    geoms.remove(self._bumper)
                    return self._furniture.get(geoms[0], "wall")
        return None


def _ramp(value: float, target: float, rate: float) -> float:
    """Move a value towards its target, by no more than `rate` allows in one period."""
    reach = rate * PERIOD_S
    return max(value - reach, min(target, value + reach))


def load_model(room: Room) -> tuple[mujoco.MjModel, dict[int, str]]:
    """Return the model of TIAGo in a room, and the furniture's names by the ids of their geoms."""
    spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("tiago.xml")))
    floor = spec.geom("floor")
    floor.pos, floor.size = (*room.centre, 0), (*_half_size(room), 0.1)

    for wall in _walls(room):
        _add_obstacle(spec, wall, WALL_HEIGHT, WALL_COLOR)
    colors = itertools.cycle(FURNITURE_COLORS)
    furniture = {
        name: _add_obstacle(
            spec, piece, piece.height, next(colors) if piece.mapped else UNMAPPED_COLOR
        )
        for name, piece in room.furniture.items()
    }
    for place in room.places.values():
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            pos=(*place.point, 0.002),
            size=(0.32, 0.002, 0),
            rgba=PLACE_COLOR,
        )

    start = room.places[room.start]
    half_turn = math.radians(start.heading_deg or 0) / 2
    base = spec.body("base")
    base.pos, base.quat = (*start.point, 0), (math.cos(half_turn), 0, 0, math.sin(half_turn))
    return spec.compile(), {geom.id: name for name, geom in furniture.items()}


def _walls(room: Room) -> list[Area]:
    (left, right), (bottom, top) = room.x, room.y
    across = (left - WALL_THICKNESS, right + WALL_THICKNESS)
    return [
        Area((left - WALL_THICKNESS, left), room.y),
        Area((right, right + WALL_THICKNESS), room.y),
        Area(across, (bottom - WALL_THICKNESS, bottom)),
        Area(across, (top, top + WALL_THICKNESS)),
    ]


def _add_obstacle(
    spec: mujoco.MjSpec, area: Area, height: float, color: Sequence[float]
) -> mujoco.MjsGeom:
    return spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=(*area.centre, height / 2),
        size=(*_half_size(area), height / 2),
        rgba=color,
        conaffinity=OBSTACLE_CONTACT,
    )


def _half_size(area: Area) -> tuple[float, float]:
    return (area.x[1] - area.x[0]) / 2, (area.y[1] - area.y[0]) / 2
