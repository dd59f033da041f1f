"""TIAGo's capabilities and their checks. Importing them needs neither a robot nor MuJoCo."""

from collections.abc import Mapping
from typing import Any

from roboarc import Capability, Execution, Manifest, Progress, ValueSpec

from ..names import check_name
from ..places import POSE_INPUTS, check_heading
from .room import TiagoSettings

# The frames that move with the base, each with the height of its origin above the floor.
ROBOT_FRAMES = {"base_footprint": 0.0, "base_link": 0.0985}
ROOM_FRAMES = ("map", "odom")

STAGES = Progress(mode="stage")


def _check_place(args: Mapping[str, Any], settings: TiagoSettings) -> dict[str, str]:
    return check_name(args, "target", "place", list(settings.room.places))


def _check_frame(args: Mapping[str, Any], settings: TiagoSettings) -> dict[str, str]:
    return check_name(args, "frame", "frame", [*ROBOT_FRAMES, *ROOM_FRAMES])


def _check_pose(args: Mapping[str, Any], settings: TiagoSettings) -> dict[str, str]:
    if problems := check_heading(args):
        return problems
    problem = settings.room.why_blocked((args["x"], args["y"]))
    return {"x": f"The pose is {problem}."} if problem else {}


GOTO_LOCATION = Capability(
    Manifest(
        id="navigation.goto_location",
        title="Go to location",
        category="Navigation",
        description=(
            "Plans a way around the furniture to a named place, and drives there. It succeeds"
            " within 5 cm and 3°."
        ),
        inputs={"target": ValueSpec(type="map_location", required=True)},
        outputs={"target": ValueSpec(type="map_location", required=True)},
        execution=Execution(timeout_ms=120_000, cancellable=True),
        progress=STAGES,
        resources=["base_motion"],
    ),
    check=_check_place,
    resumable=True,
)

GOTO_POSE = Capability(
    Manifest(
        id="navigation.goto_pose",
        title="Go to pose",
        category="Navigation",
        description=(
            "Drives to a point of the map, in metres, and turns to `heading_deg`, or to `yaw` in"
            " radians. Give one of the two. A pose where the robot cannot stand is refused."
        ),
        inputs=POSE_INPUTS,
        execution=Execution(timeout_ms=120_000, cancellable=True),
        progress=STAGES,
        resources=["base_motion"],
    ),
    check=_check_pose,
    resumable=True,
)

STOP = Capability(
    Manifest(
        id="navigation.stop",
        title="Stop navigation",
        category="Navigation",
        description="Cancels the drive in progress, and succeeds once the wheels are at rest.",
        execution=Execution(timeout_ms=5_000),
        progress=STAGES,
        resources=["base_motion"],
    ),
    stops=True,
)

LOOK_AT = Capability(
    Manifest(
        id="head.look_at",
        title="Look at point",
        category="Head",
        description=(
            "Turns the head to a point, in metres: x ahead, y to the left and z up. The frame is"
            " base_footprint, base_link, map or odom. It succeeds within 1°."
        ),
        inputs={
            "frame": ValueSpec(type="string", default="base_footprint"),
            **dict.fromkeys("xyz", ValueSpec(type="number", required=True)),
        },
        execution=Execution(timeout_ms=15_000, cancellable=True),
        progress=STAGES,
        resources=["head"],
    ),
    check=_check_frame,
    resumable=True,
)


def _speech(capability_id: str, title: str, category: str) -> Capability:
    return Capability(
        Manifest(
            id=capability_id,
            title=title,
            category=category,
            description="Says the text.",
            inputs={"text": ValueSpec(type="string", required=True)},
            execution=Execution(timeout_ms=10_000),
            progress=STAGES,
            resources=["speech"],
        )
    )


SAY = _speech("speech.say", "Say text", "Speech")
COMMUNITY_SAY = _speech("community.say", "Community say", "Community")
