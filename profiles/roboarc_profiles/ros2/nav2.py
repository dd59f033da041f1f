"""The Nav2 preset: NavigateToPose as a drive to a named place, as `tiago-sim` has it."""

import math
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from roboarc import Capability, CapabilityResult, Context, Execution, Manifest, Progress, ValueSpec

from . import fields
from .operation import Message, Operation, Parts
from .settings import Action, Nav2, Rest

GOTO_LOCATION = "navigation.goto_location"
STOP = "navigation.stop"
RESOURCE = "base_motion"
TYPE = "nav2_msgs/action/NavigateToPose"
COMPATIBLE_PROFILES = ("tiago-sim",)

# The navigator hands its work to these, and can say CANCELED without having cancelled them.
DELEGATES = ("follow_path", "spin", "backup", "drive_on_heading")

REASONS = {
    "104": "blocked",  # The controller's patience ran out,
    "105": "blocked",  # it made no progress,
    "106": "blocked",  # or it found no valid control.
    "203": "start_off_map",
    "204": "goal_off_map",
    "205": "start_occupied",
    "206": "goal_occupied",
    "207": "planner_timeout",
    "208": "no_path",
    "9000": "unknown",
    "9001": "tree_not_loaded",
    "9002": "transform_failed",
    "9003": "navigator_timeout",
}


def rest_of(nav2: Nav2, given: Rest | None) -> Rest:
    """`[rest.base_motion]`, if the settings have it, with what the preset adds."""
    rest = given or Rest(odometry=nav2.odometry)
    namespace = nav2.name.rpartition("/")[0]
    delegates = tuple(f"{namespace}/{name}" for name in DELEGATES)
    return replace(rest, stop=rest.stop or STOP, also_cancel=rest.also_cancel or delegates)


class Drive(Operation):
    """Reads each field only if it is there, since they differ by distribution."""

    def __init__(self, nav2: Nav2) -> None:
        self._nav2 = nav2
        server = Action(
            name=nav2.name,
            type=TYPE,
            resources=(RESOURCE,),
            inputs={},
            outputs={},
            fixed={
                "pose": {"header": {"frame_id": nav2.frame}},
                "behavior_tree": nav2.behavior_tree,
            },
            reason="error_code",
            reasons=REASONS,
            message="error_msg",
        )
        super().__init__(GOTO_LOCATION, server, [RESOURCE], None)

    def check_against(self, parts: Parts) -> None:
        pass

    def message_for(self, args: Message) -> Message:
        place = self._nav2.places[args["target"]]
        half_turn = math.radians(place.heading_deg) / 2
        pose = {
            "position": {"x": place.x, "y": place.y},
            "orientation": {"z": math.sin(half_turn), "w": math.cos(half_turn)},
        }
        return super().message_for({"pose": {"pose": pose}})

    def on_feedback(self, feedback: Message, context: Context) -> None:
        position, orientation = (
            [fields.read(feedback, f"current_pose.pose.{part}.{axis}") for axis in axes]
            for part, axes in (("position", "xyz"), ("orientation", "xyzw"))
        )
        if None not in (*position, *orientation):
            frame = fields.read(feedback, "current_pose.header.frame_id") or self._nav2.frame
            pose = {"frame_id": frame, "position": position, "orientation": orientation}
            context.record("robot.pose", pose)
        left = feedback.get("distance_remaining")
        message = None if left is None else f"{left:.1f} m to go"
        context.report_progress(stage="navigating", message=message)

    def _means_success(self, result: Message) -> bool:
        return not result.get("error_code")

    def _success(self, result: Message, args: Message) -> CapabilityResult:
        return CapabilityResult.success(target=args["target"])

    def _capability(self, capability_id: str, parts: Parts) -> Capability:
        target = {"target": ValueSpec("map_location", required=True)}
        manifest = Manifest(
            id=capability_id,
            title="Go to location",
            category="Navigation",
            description="Has Nav2 drive to a named place, and sees the base come to rest.",
            inputs=target,
            outputs=target,
            execution=Execution(timeout_ms=self._nav2.timeout_ms, cancellable=True),
            progress=Progress("stage"),
            resources=[RESOURCE],
            compatible_profiles=COMPATIBLE_PROFILES,
        )
        return Capability(manifest, check=self._check_place, resumable=True)

    def _check_place(self, args: Mapping[str, Any], _settings: object) -> dict[str, str]:
        name, places = args["target"], self._nav2.places
        if name in places:
            return {}
        return {"target": f"There is no place {name[:80]!r}.{fields.choices(name, places)}"}
