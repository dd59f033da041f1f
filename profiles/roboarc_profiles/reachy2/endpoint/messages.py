"""Translates between the simulated arms and the messages of reachy2-sdk-api.

Nested messages are written as dicts, which protobuf's constructors accept.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import reachy2_sdk_api
from reachy2_sdk_api import arm_pb2, orbita2d_pb2, reachy_pb2

from .world import Arm, Report

Fields = dict[str, Any]

PART_IDS = {"right": 1, "left": 2}
ACTUATORS = {"shoulder": slice(0, 2), "elbow": slice(2, 4), "wrist": slice(4, 7)}
ROOM_TEMPERATURE = 25.0
_AXES = ("axis_1", "axis_2")
_EULER_ANGLES = ("roll", "pitch", "yaw")


def part_id(side: str) -> Fields:
    return {"id": PART_IDS[side], "name": _part_name(side)}


def describe_robot(mode: str) -> reachy_pb2.Reachy:
    return reachy_pb2.Reachy(
        id={"id": 1, "name": "reachy"},
        info={
            "serial_number": "roboarc-simulation",
            "api_version": reachy2_sdk_api.__version__,
            "core_mode": mode,
        },
        **{_part_name(side): _describe_arm(side) for side in PART_IDS},
    )


def robot_state(arms: dict[str, Arm]) -> reachy_pb2.ReachyState:
    state = reachy_pb2.ReachyState(
        **{f"{_part_name(side)}_state": _arm_state(side, arm) for side, arm in arms.items()}
    )
    state.timestamp.GetCurrentTime()
    return state


def arm_position(angles: Sequence[float]) -> arm_pb2.ArmPosition:
    return arm_pb2.ArmPosition(
        **{f"{name}_position": _pose(angles[joints]) for name, joints in ACTUATORS.items()}
    )


def read_arm_position(position: arm_pb2.ArmPosition) -> list[float]:
    """Return the angles that are set, in joint order."""
    return [
        angle
        for name in ACTUATORS
        for _, angle in _read_pose(name, getattr(position, f"{name}_position"))
    ]


def read_goals(commands: arm_pb2.ArmComponentsCommands) -> Iterator[tuple[str, int, float]]:
    """Yield the side, joint index and angle of each goal. Only a component's id tells its arm."""
    for name in ACTUATORS:
        sides = {_component_id(side, name)["id"]: side for side in PART_IDS}
        for command in getattr(commands, f"{name}_command").cmd:
            if side := sides.get(command.id.id):
                for joint, angle in _read_pose(name, command.goal_position):
                    yield side, joint, angle


def _part_name(side: str) -> str:
    return f"{side[0]}_arm"


def _component_id(side: str, actuator: str) -> Fields:
    number = PART_IDS[side] * 10 + ACTUATORS[actuator].start
    return {"id": number, "name": f"{side[0]}_{actuator}"}


def _describe_arm(side: str) -> Fields:
    axes = {
        "shoulder": {"axis_1": orbita2d_pb2.PITCH, "axis_2": orbita2d_pb2.ROLL},
        "elbow": {"axis_1": orbita2d_pb2.YAW, "axis_2": orbita2d_pb2.PITCH},
        "wrist": {},
    }
    description = {name: {"id": _component_id(side, name), **axes[name]} for name in ACTUATORS}
    return {"part_id": part_id(side), "description": description}


def _arm_state(side: str, arm: Arm) -> Fields:
    report = arm.report()
    states = {
        f"{name}_state": _actuator_state(arm, report, joints) for name, joints in ACTUATORS.items()
    }
    return {"id": part_id(side), "activated": True, **states}


def _actuator_state(arm: Arm, report: Report, joints: slice) -> Fields:
    """Return an actuator's state. The SDK cannot connect unless all these fields are present."""
    motors = [f"motor_{number + 1}" for number in range(joints.stop - joints.start)]
    return {
        "compliant": {"value": not arm.is_on},
        "present_position": _pose(report.position[joints].tolist()),
        "goal_position": _pose(report.goal[joints].tolist()),
        "present_speed": _floats("xyz", report.speed[joints]),
        "present_load": _floats("xyz", report.torque[joints]),
        "temperature": _floats(motors, repeat(ROOM_TEMPERATURE)),
        "speed_limit": _floats(motors, repeat(arm.speed_limit)),
        "torque_limit": _floats(motors, repeat(1.0)),
        "pid": dict.fromkeys(motors, _floats("pid", (0, 0, 0))),
    }


def _pose(angles: Sequence[float]) -> Fields:
    if len(angles) == len(_AXES):
        return _floats(_AXES, angles)
    return {"rpy": _floats(_EULER_ANGLES, angles)}


def _read_pose(actuator: str, pose: Any) -> Iterator[tuple[int, float]]:
    message, names = (pose.rpy, _EULER_ANGLES) if actuator == "wrist" else (pose, _AXES)
    for joint, name in enumerate(names, ACTUATORS[actuator].start):
        if message.HasField(name):
            yield joint, getattr(message, name).value


def _floats(names: Iterable[str], values: Iterable[float]) -> Fields:
    return {name: {"value": value} for name, value in zip(names, values, strict=False)}
