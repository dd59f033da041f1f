"""The Nav2 preset: the same drives as `tiago-sim`, docking, and the actions that a stop cancels."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from roboarc import Capability, CapabilityResult, Context, Execution, Manifest, Progress, ValueSpec

from ..names import check_name
from ..places import POSE_INPUTS, check_heading, heading_deg_of
from .operation import Message, Operation, Parts
from .ports import merged, read
from .process import ChildMessage
from .settings import Action, Nav2, Place, Rest, Server, Success

STOP = "navigation.stop"
RESOURCE = "base_motion"
TYPE = "nav2_msgs/action/NavigateToPose"
NAVIGATOR_TYPES = (TYPE, "nav2_msgs/action/NavigateThroughPoses")
COMPATIBLE_PROFILES = ("tiago-sim",)

# The actions that move the base. Clients give goals to navigators, and those to controllers.
CLIENTS = ("follow_waypoints", "follow_gps_waypoints", "dock_robot", "undock_robot")
NAVIGATORS = ("navigate_to_pose", "navigate_through_poses")
CONTROLLERS = ("follow_path", "spin", "backup", "drive_on_heading")
RANKS = ((*CLIENTS, "assisted_teleop"), NAVIGATORS, CONTROLLERS)  # No server gives teleop a goal.

# Nav2's stock goal checker allows 0.25 m and 0.25 rad, and its planner 0.5 m more.
GOAL_CHECKER_M = GOAL_CHECKER_RAD = 0.25
ARRIVAL_M = 0.8

REASONS = {
    "1": "goal_rejected",
    "2": "goal_not_sent",
    "100": "controller_failed",
    "101": "no_such_controller",
    "102": "transform_failed",
    "103": "invalid_path",
    "104": "blocked",  # The controller's patience ran out,
    "105": "blocked",  # it made no progress,
    "106": "blocked",  # or it found no valid control.
    "107": "controller_timeout",
    "108": "follow_path_timeout",
    "200": "planner_failed",
    "201": "no_such_planner",
    "202": "transform_failed",
    "203": "start_off_map",
    "204": "goal_off_map",
    "205": "start_occupied",
    "206": "goal_occupied",
    "207": "planner_timeout",
    "208": "no_path",
    "700": "spin_failed",
    "701": "spin_timeout",
    "702": "transform_failed",
    "703": "collision_ahead",
    "710": "backup_failed",
    "711": "backup_timeout",
    "712": "transform_failed",
    "713": "backup_invalid",
    "714": "collision_ahead",
    "9000": "unknown",
    "9001": "tree_not_loaded",
    "9002": "transform_failed",
    "9003": "navigator_timeout",
}
"""A drive that Nav2 aborts gets its reason from Nav2's `error_code`. Any other code gives its
number, as text. The code 0, or no code as on Humble, gives `aborted`. A failed docking has the name
that the server's own type gives its code, in lower case."""


def operations(nav2: Nav2) -> list[Operation]:
    """Return the preset's two drives and, if the settings list docks, dock and undock."""
    found: list[Operation] = [GotoLocation(nav2), GotoPose(nav2)]
    if nav2.docks:
        dock = {"type": "string", "required": True, "enum": list(nav2.docks), "field": "dock_id"}
        if len(nav2.docks) == 1:
            dock["default"] = nav2.docks[0]
        found.append(Docking(nav2, "dock", {"dock": dock}))
        found.append(Docking(nav2, "undock", {"dock_type": "string"}))
    return found


def capability_ids() -> list[str]:
    """Return every id that the preset can take, with those of docking."""
    return [*(each.capability.manifest.id for each in operations(Nav2(docks=("any",)))), STOP]


def in_namespace_of(action: str, name: str) -> str:
    """Return the full ROS name of `name` in the action's namespace."""
    return f"{action.rpartition('/')[0]}/{name}"


def ranks(navigators: Collection[str], others: Iterable[str] = ()) -> list[list[str]]:
    """Return the actions that move the base, in ranks from the outermost to the innermost.

    An action may give goals to those of later ranks. `others` come first, since they may be clients
    of any of Nav2's.
    """
    clients, middle, last = (
        [in_namespace_of(navigator, name) for navigator in navigators for name in rank]
        for rank in RANKS
    )
    own = [clients, [*navigators, *middle], last]
    first = [name for name in others if not any(name in rank for rank in own)]
    return [list(dict.fromkeys(rank)) for rank in (first, *own)]


def navigator_of(server: Server) -> str | None:
    """Return the navigator that an action is or works with, or None if it is not Nav2's mover."""
    if server.type in NAVIGATOR_TYPES:
        return server.name
    is_mover = any(server.name.rpartition("/")[2] in rank for rank in RANKS)
    is_nav2s = is_mover and server.type.startswith("nav2_msgs/")
    return in_namespace_of(server.name, NAVIGATORS[0]) if is_nav2s else None


def moves_the_base(navigator: str, action: str) -> bool:
    return any(action in rank for rank in ranks([navigator]))


def rest_of(nav2: Nav2, given: Rest | None) -> Rest:
    """Return `[rest.base_motion]`, with the preset's odometry and stop where it gives none."""
    rest = given or Rest()
    if rest.topic is None:
        rest = replace(rest, odometry=nav2.odometry or in_namespace_of(nav2.name, "odom"))
    return replace(rest, stop=rest.stop or STOP)


class Navigator(Operation):
    """An action of Nav2's navigator, whose SUCCEEDED is checked.

    Nav2 says SUCCEEDED in mid-route if its controller is cancelled. Each field of the feedback is
    read only if it is there, since they differ between distributions.
    """

    def conclude(self, end: ChildMessage, args: Message, context: Context) -> CapabilityResult:
        left_m = end["feedback"].get("distance_remaining", math.inf)
        if end["status"] == "succeeded" and self._was_cut_short(end) and left_m > GOAL_CHECKER_M:
            return _not_arrived("short of the goal", was_cut_short=True)
        return super().conclude(end, args, context)

    def _was_cut_short(self, end: ChildMessage) -> bool:
        return in_namespace_of(self.server.name, "follow_path") in end["cut_short"]


class Drive(Navigator):
    """A drive of the preset. It knows its goal, and so can tell whether it has arrived."""

    def __init__(self, nav2: Nav2, capability_id: str) -> None:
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
        super().__init__("nav2", capability_id, server, [RESOURCE])

    def check_against(self, parts: Parts) -> None:
        """Check nothing, since the settings name no field of this type."""

    def message_for(self, args: Message) -> Message:
        place = self._place(args)
        half_turn = math.radians(place.heading_deg) / 2
        pose = {
            "position": {"x": place.x, "y": place.y},
            "orientation": {"z": math.sin(half_turn), "w": math.cos(half_turn)},
        }
        return merged(self.server.fixed, {"pose": {"pose": pose}})

    def on_feedback(self, feedback: Message, context: Context) -> None:
        if pose := _pose_in(feedback):
            context.record("robot.pose", pose | {"frame_id": pose["frame_id"] or self._nav2.frame})
        left = feedback.get("distance_remaining")
        message = None if left is None else f"{left:.1f} m to go"
        context.report_progress(stage="navigating", message=message)

    def conclude(self, end: ChildMessage, args: Message, context: Context) -> CapabilityResult:
        if end["status"] == "aborted":
            return self._failure("aborted", end["result"])
        if code := end["result"].get("error_code"):  # Of a recovery, which need not be the end.
            reason = REASONS.get(str(code), str(code))
            context.log("info", f"Nav2 met an error on the way: {reason} ({code})", error_code=code)
        was_cut_short = self._was_cut_short(end)
        off_m, off_rad = self._distance_left(end["feedback"], self._place(args))
        if off_m is None:
            where, has_arrived = "at a place that it did not tell", not was_cut_short
        elif was_cut_short:
            where = f"{off_m:.2f} m and {math.degrees(off_rad):.0f}° from the goal"
            near = off_m <= (self._nav2.arrival_m or GOAL_CHECKER_M)
            has_arrived = near and off_rad <= GOAL_CHECKER_RAD
        else:
            where = f"{off_m:.2f} m from the goal"
            has_arrived = off_m <= (self._nav2.arrival_m or ARRIVAL_M)
        if not has_arrived:
            return _not_arrived(where, was_cut_short=was_cut_short, distance_m=off_m)
        if off_m is None:
            context.log("warning", "Nav2 sent no feedback, so only its word says that it arrived.")
        outputs = self.capability.manifest.outputs
        return CapabilityResult.success(**{name: args[name] for name in outputs})

    def _distance_left(self, feedback: Message, place: Place) -> tuple[float | None, float]:
        """Return how far the robot is from the place, in metres and in radians.

        With no pose in the goal's frame, use the remaining length of the path, which may be None.
        """
        pose = _pose_in(feedback)
        if pose is None or pose["frame_id"].lstrip("/") != self._nav2.frame.lstrip("/"):
            return feedback.get("distance_remaining"), 0.0
        x, y, z, w = pose["orientation"]
        heading = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        turn = math.remainder(heading - math.radians(place.heading_deg), math.tau)
        return math.dist(pose["position"][:2], (place.x, place.y)), abs(turn)

    def _place(self, args: Message) -> Place:
        raise NotImplementedError

    def _manifest(self, capability_id: str, **particulars: Any) -> Manifest:
        return Manifest(
            id=capability_id,
            category="Navigation",
            execution=Execution(timeout_ms=self._nav2.timeout_ms, cancellable=True),
            progress=Progress("stage"),
            resources=[RESOURCE],
            compatible_profiles=COMPATIBLE_PROFILES,
            **particulars,
        )


class GotoLocation(Drive):
    def __init__(self, nav2: Nav2) -> None:
        super().__init__(nav2, "navigation.goto_location")

    def _place(self, args: Message) -> Place:
        return self._nav2.places[args["target"]]

    def _capability(self, capability_id: str) -> Capability:
        target = {"target": ValueSpec("map_location", required=True)}
        manifest = self._manifest(
            capability_id,
            title="Go to location",
            description="Has Nav2 drive to a named place, and sees the base come to rest there.",
            inputs=target,
            outputs=target,
        )
        return Capability(manifest, check=self._check_place, resumable=True)

    def _check_place(self, args: Mapping[str, Any], _settings: object) -> dict[str, str]:
        if not self._nav2.places:
            return {"target": "There are no places. Add them to [nav2.places] in the settings."}
        return check_name(args, "target", "place", list(self._nav2.places))


class GotoPose(Drive):
    def __init__(self, nav2: Nav2) -> None:
        super().__init__(nav2, "navigation.goto_pose")

    def _place(self, args: Message) -> Place:
        return Place(args["x"], args["y"], heading_deg_of(args))

    def _capability(self, capability_id: str) -> Capability:
        manifest = self._manifest(
            capability_id,
            title="Go to pose",
            description=(
                "Has Nav2 drive to a point, in metres, and sees the base come to rest there. Give"
                " one of `heading_deg`, and `yaw` in radians."
            ),
            inputs=POSE_INPUTS,
        )
        return Capability(manifest, check=check_heading, resumable=True)


class Docking(Operation):
    """`navigation.dock` or `navigation.undock`, as `verb` says."""

    def __init__(self, nav2: Nav2, verb: str, inputs: dict[str, Any]) -> None:
        server = Action(
            name=in_namespace_of(nav2.name, f"{verb}_robot"),
            type=f"{nav2.docking_package}/action/{verb.title()}Robot",
            title=verb.title(),
            resources=(RESOURCE,),
            timeout_ms=nav2.timeout_ms,
            inputs=inputs,
            outputs={},
            fixed={"use_dock_id": True, "navigate_to_staging_pose": True} if verb == "dock" else {},
            success=Success("success"),
            reason="error_code",
            message="error_msg",
        )
        super().__init__("nav2", f"navigation.{verb}", server, [RESOURCE])

    def _description(self) -> str:
        if self.server.title == "Dock":
            return "Docks at one of the settings' `docks`. If there is only one, it is the default."
        return "Leaves the dock. Give `dock_type` if the docking server has several kinds."

    def check_against(self, parts: Parts) -> None:
        """Name each error code after the type's own constant for it."""
        reasons = {str(code): name.lower() for name, code in parts["constants"].items()}
        self.server = replace(self.server, reasons=reasons)


def _not_arrived(where: str, *, was_cut_short: bool, **details: Any) -> CapabilityResult:
    why = " Its controller's goal was cancelled." if was_cut_short else ""
    message = f"Nav2 said succeeded, but the robot stands {where}.{why}"
    return CapabilityResult.failure(message, reason="not_arrived", **details)


def _pose_in(feedback: Message) -> Message | None:
    position, orientation = (
        [read(feedback, f"current_pose.pose.{part}.{axis}") for axis in axes]
        for part, axes in (("position", "xyz"), ("orientation", "xyzw"))
    )
    if None in (*position, *orientation):
        return None
    frame = read(feedback, "current_pose.header.frame_id") or ""
    return {"frame_id": frame, "position": position, "orientation": orientation}
