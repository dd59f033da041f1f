"""Reachy 2's joints, gestures, settings and capabilities. Importing them needs no SDK."""

from typing import Annotated

from msgspec import Meta, Struct

from roboarc import Capability, Execution, Manifest, Progress, ValueSpec

SIDES = ("left", "right")

# In the order in which the SDK lists them.
JOINTS = (
    "shoulder_pitch",
    "shoulder_roll",
    "elbow_yaw",
    "elbow_pitch",
    "wrist_roll",
    "wrist_pitch",
    "wrist_yaw",
)

# The joint targets of each gesture, in degrees.
_RAISED = (0, 40, 0, -90, 0, 0, 0)
_WAVE_IN = (0, 40, 25, -105, 0, -10, -25)
_WAVE_OUT = (0, 40, 40, -115, 0, 10, 25)

LEFT_ARM_GESTURES: dict[str, list[tuple[float, ...]]] = {
    "home": [(0, -10, 10, 0, 0, 0, 0)],
    "raise": [_RAISED],
    "wave": [_RAISED, _WAVE_IN, _WAVE_OUT, _WAVE_IN, _WAVE_OUT, _RAISED],
    "present": [(30, 35, -20, -55, 0, -20, 0)],
}
_RIGHT_ARM_SIGNS = (1, -1, -1, 1, 1, 1, -1)


def gesture_targets(gesture: str, side: str) -> list[tuple[float, ...]]:
    """Return the joint angles that a gesture goes through, mirrored for the right arm."""
    targets = LEFT_ARM_GESTURES[gesture]
    if side == "left":
        return targets
    return [
        tuple(angle * sign for angle, sign in zip(target, _RIGHT_ARM_SIGNS, strict=True))
        for target in targets
    ]


_Tolerance = Annotated[float, Meta(gt=0, le=5)]


class RestTolerances(Struct, frozen=True, forbid_unknown_fields=True):
    """For each joint, how many degrees apart its readings may lie while it counts as at rest."""

    # In the order of `JOINTS`.
    shoulder_pitch: _Tolerance = 0.2
    """The tolerance of the shoulder's pitch."""
    shoulder_roll: _Tolerance = 0.2
    """The tolerance of the shoulder's roll."""
    elbow_yaw: _Tolerance = 0.2
    """The tolerance of the elbow's yaw."""
    elbow_pitch: _Tolerance = 0.2
    """The tolerance of the elbow's pitch."""
    wrist_roll: _Tolerance = 0.2
    """The tolerance of the wrist's roll."""
    wrist_pitch: _Tolerance = 0.2
    """The tolerance of the wrist's pitch."""
    wrist_yaw: _Tolerance = 0.2
    """The tolerance of the wrist's yaw."""


class ReachySettings(Struct, frozen=True, forbid_unknown_fields=True):
    link_timeout_ms: Annotated[int, Meta(ge=100, le=60_000)] = 2000
    """How long the endpoint may be silent before the link counts as lost."""
    allow_real_robot: bool = False
    """Whether to drive an endpoint whose mode is not `FAKE`, `GAZEBO` or `MUJOCO`. Otherwise such
    an endpoint is refused before any command is sent, also after a lost link."""
    rest_tolerance_deg: RestTolerances = RestTolerances()
    """How far apart a joint's readings may lie while it counts as at rest."""


_ARM_BY_SIDE = {"side": {side: [f"{side}_arm"] for side in SIDES}}
_ESTIMATED = Progress(mode="percent", source="estimated")
_SIDE = ValueSpec(type="string", required=True, enum=SIDES)
_GESTURE = ValueSpec(type="string", required=True, enum=list(LEFT_ARM_GESTURES))
_ANGLE = ValueSpec(type="number", required=True, minimum=-180, maximum=180)
_POSE_INPUTS = {
    "side": _SIDE,
    **{f"{joint}_deg": _ANGLE for joint in JOINTS},
    "duration_ms": ValueSpec(type="duration_ms", default=1000, minimum=0, maximum=10_000),
}
_OUTPUTS = {"side": _SIDE, "completed": ValueSpec(type="boolean", required=True)}

POSE_JOINTS = Capability(
    Manifest(
        id="reachy.arm.pose_joints",
        title="Pose arm joints",
        category="Arm",
        description=(
            "Streams setpoints from the measured pose to the target. Success means that every one"
            " was taken. An arm that is then off its target gets a warning."
        ),
        inputs=_POSE_INPUTS,
        outputs=_OUTPUTS,
        execution=Execution(timeout_ms=15_000),
        progress=_ESTIMATED,
        resources=["arm_motion"],
    ),
    claims=_ARM_BY_SIDE,
)

GESTURE = Capability(
    Manifest(
        id="reachy.arm.gesture",
        title="Perform arm gesture",
        category="Reachy actions",
        description="Plays a named gesture on one arm, by streaming setpoints.",
        inputs={
            "gesture": _GESTURE,
            "side": _SIDE,
            "duration_ms": ValueSpec(type="duration_ms", default=6000, minimum=100, maximum=10_000),
        },
        outputs={"gesture": _GESTURE, **_OUTPUTS},
        progress=_ESTIMATED,
        resources=["arm_motion"],
    ),
    claims=_ARM_BY_SIDE,
)

GOTO = Capability(
    Manifest(
        id="reachy.arm.goto",
        title="Move arm to joints",
        category="Arm",
        description=(
            "Moves one arm by the robot's own goto. It ends on the goto's true status, with the"
            " arm at rest, and succeeds only within 2° on each joint."
        ),
        inputs=_POSE_INPUTS,
        outputs=_OUTPUTS,
        execution=Execution(timeout_ms=15_000, cancellable=True),
        progress=_ESTIMATED,
    ),
    claims=_ARM_BY_SIDE,
    resumable=True,
)

STOP = Capability(
    Manifest(
        id="reachy.stop",
        title="Stop the arms",
        category="Arm",
        description=(
            "Cancels every client's gotos, on every part of the robot. It succeeds once neither"
            " arm has a goto and both are at rest. It powers nothing, and sends no setpoint."
        ),
        execution=Execution(timeout_ms=5_000),
        resources=["left_arm", "right_arm", "arm_motion"],
    ),
    stops=True,
)
