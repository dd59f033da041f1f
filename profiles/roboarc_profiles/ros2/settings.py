"""The settings of a ROS 2 robot, as `--profile-config` gives them."""

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from ..places import FARTHEST, PlaceAsList, as_places
from .child import paths

UNSETTLED = "?"  # What `discover` writes for a value that it cannot know.
ONE_REST_TOPIC = "rest is measured by `odometry`, by `pose` or by `joint_states`: give one"

Milliseconds = Annotated[int, Meta(ge=1, le=86_400_000)]
Limit = Annotated[float, Meta(gt=0, le=10)]
Coordinate = Annotated[float, Meta(ge=-FARTHEST, le=FARTHEST)]
Bound = Annotated[float, Meta(ge=-1e300, le=1e300)]
Fields = dict[str, Any]  # As ports.py reads them.


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the settings file. An unknown key is an error."""


class Endpoint(Table, frozen=True, kw_only=True):
    """An action, a service or a topic. `kind` is the middle part of its type's name."""

    kind: ClassVar[str]
    name: str
    """Its full ROS name, such as `/drive`."""
    type: str
    """Its ROS type, as `package/action/Name`, `package/srv/Name` or `package/msg/Name`."""

    def __post_init__(self) -> None:
        _check_name(self.name)
        if not re.fullmatch(rf"[a-z]\w*/{self.kind}/[A-Z]\w*", self.type, re.ASCII):
            raise ValueError(f"the type {self.type!r} must be written as package/{self.kind}/Name")


class Success(Table, frozen=True):
    """The field of a result that means success, and the value that it must have."""

    field: str
    """The result's field that says whether the work succeeded."""
    equals: bool | int | str | list[Any] = True
    """The value that the field has on success."""


class Server(Endpoint, frozen=True, kw_only=True):
    """What the tables of an action and of a service have in common."""

    title: str | None = None
    """Its name on screens. Without it, that is the capability's id."""
    resources: tuple[str, ...] | str = ()
    """The parts of the robot that it moves. Use the same name for a part wherever it is moved. The
    only text that it takes is the `"?"` that `discover` writes for you to replace."""
    timeout_ms: Milliseconds = 60_000
    """The step's deadline."""
    inputs: Fields | None = None
    """The goal's fields that a workflow may give. Each has a type's name, or a table as for a
    workflow's input. In that table, `field` names the goal's field, if the input has a name of its
    own. Name a field inside another as in `status.code`, and an item as in `data[0]`."""
    outputs: Fields | None = None
    """The result's fields that a workflow gets, written as `inputs` are. Unless both keys are
    given, every command asks ROS for the type's fields."""
    fixed: dict[str, Any] = {}
    """Values for the goal's fields. An argument overrides them."""
    optional: tuple[str, ...] = ()
    """Fields of the goal that may be left at zero, each with all that is inside it."""
    success: Success | str | None = None
    """The step succeeds only if both the status and this field of the result say so. Write
    `"status"` to go by the status alone. Without this key, a flag called `success` decides."""
    reason: str | None = None
    """The result's field that gives a failure's `reason`."""
    reasons: dict[str, str] = {}
    """New names for the values of that field."""
    message: str | None = None
    """The result's field that says in words what went wrong."""
    compatible_profiles: tuple[str, ...] = ()
    """Other profiles whose workflows may use this capability."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.resources, str) and self.resources != UNSETTLED:
            raise ValueError(f"`resources` is a list, such as [{self.resources[:80]!r}]")
        for name in self.moves:
            if not re.fullmatch(r"[a-z][a-z0-9_.-]*", name):
                raise ValueError(f"{name[:80]!r} cannot name a resource: use lower-case letters")
        if isinstance(self.success, str) and self.success not in ("status", UNSETTLED):
            raise ValueError(
                '`success` is a table, { field = "NAME", equals = VALUE }, or "status"'
            )

    @property
    def moves(self) -> tuple[str, ...]:
        """The resources that it moves. There are none while `resources` is unsettled."""
        return () if isinstance(self.resources, str) else self.resources


class Action(Server, frozen=True, kw_only=True):
    """An action as a capability. NAME is the capability's id, in quotes, as in `"base.drive"`."""

    kind = "action"
    resumable: bool = False
    """Whether a pause may cancel the goal, and send it again later."""
    percent: str | None = None
    """The feedback's field that holds a percentage."""


class Service(Server, frozen=True, kw_only=True):
    """A service as a capability. It cannot be cancelled."""

    kind = "srv"


class Topic(Endpoint, frozen=True, kw_only=True):
    """One field of a topic, as the sense NAME."""

    kind = "msg"
    field: str = "data"
    """The message's field, such as `twist.linear.x` or `ranges[0]`. `position[elbow]` is the item
    that has that `name`."""
    sense: str | None = None
    """The sense's type: `number`, `integer`, `boolean` or `string`. Without it, every command asks
    ROS for the field's type."""
    scale: Annotated[float, Meta(ge=-1e12, le=1e12)] | str | None = None
    """A factor by which each number is multiplied. The only text that it takes is the `"?"` that
    `discover` writes for you to replace."""
    minimum: Bound | None = None
    """The lowest valid number, after `scale`. A lower one makes the sense unknown. A battery's
    `percentage` is at least 0."""
    maximum: Bound | None = None
    """The highest valid number, after `scale`. A higher one makes the sense unknown. A battery's
    `percentage` is at most its `scale`, if that is over 1."""
    holds: bool = True
    """Whether a latched reading lasts. If not, it ages like any other, and one from before the host
    started is not used."""
    max_age_ms: Milliseconds = 2000
    """The sense is unknown once its last reading is older than this."""

    def __post_init__(self) -> None:
        super().__post_init__()
        paths.split(self.field)
        if isinstance(self.scale, str) and self.scale != UNSETTLED:
            raise ValueError("`scale` is a number, with no quotes")


class Rest(Table, frozen=True):
    """How to measure the resource NAME at rest. Give `odometry`, `pose` or `joint_states`."""

    odometry: str | None = None
    """A topic of `nav_msgs/msg/Odometry`. It must be measured, since open-loop odometry only echoes
    the command."""
    pose: str | None = None
    """A topic of any type that has a `position` and an `orientation`, under `pose` or not, or that
    has `x`, `y` and `theta`. It must be published all the time, and follow small motions. AMCL's
    does neither. If it has no stamps, a hung driver passes for rest."""
    joint_states: str | None = None
    """A topic of `sensor_msgs/msg/JointState`. It needs no velocities."""
    joints: tuple[str, ...] = ()
    """The joints to watch in `joint_states`."""
    max_speed: Limit = 0.01
    """The highest speed that counts as rest, in m/s, or in rad/s for a joint that turns."""
    max_turn_rate: Limit = 0.02
    """The highest rate of turn of a base that counts as rest, in rad/s."""
    window_ms: Milliseconds = 300
    """How long the part must be still."""
    max_age_ms: Milliseconds = 1000
    """With no new measurement for this long, the sensor counts as silent."""
    settle_ms: Milliseconds = 2000
    """How long rest may take to come. It must be longer than `window_ms`."""
    stop: str | None = None
    """The id of the resource's stop capability. Without it, that is `NAME.stop`."""
    also_cancel: tuple[str, ...] = ()
    """The names of more actions, whose goals that stop cancels first."""

    def __post_init__(self) -> None:
        topics = [
            each for each in (self.odometry, self.pose, self.joint_states) if each is not None
        ]
        if len(topics) > 1:
            raise ValueError(ONE_REST_TOPIC)
        if bool(self.joint_states) != bool(self.joints):
            raise ValueError("`joint_states` and `joints` go together")
        if self.settle_ms <= self.window_ms:
            raise ValueError("settle_ms must be longer than window_ms, or no rest can be seen")
        for name in (*topics, *self.also_cancel):
            _check_name(name)

    @property
    def topic(self) -> str | None:
        """The topic that measures rest. If it is None, the Nav2 preset may supply one."""
        return self.odometry or self.pose or self.joint_states


class Place(Table, frozen=True):
    """A place on the map."""

    x: Coordinate
    """Its position along the x axis, in metres."""
    y: Coordinate
    """Its position along the y axis, in metres."""
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] = 0.0
    """The direction in which the robot faces there, in degrees."""


if TYPE_CHECKING:
    AnyPlace = Place  # `__post_init__` turns each list into a Place.
else:
    AnyPlace = Place | PlaceAsList


class Nav2(Table, frozen=True):
    """Gives a Nav2 robot its drives, its docking and its stop."""

    places: dict[str, AnyPlace] = {}
    """The places. Each is a table, or a list `[x, y, yaw]` with the yaw in radians. With no yaw,
    the robot turns to 0. A yaw beyond a full turn is refused, since it was probably meant in
    degrees."""
    name: str = "/navigate_to_pose"
    """The navigator's action. Nav2's other actions are looked for in its namespace."""
    odometry: str | None = None
    """The topic that shows rest. Without it, that is `odom` in the navigator's namespace. A topic
    in `[rest.base_motion]` replaces it."""
    frame: str = "map"
    """The frame of the places and of the goals."""
    behavior_tree: str = ""
    """The behavior tree that each goal names. Without it, Nav2 uses its own."""
    timeout_ms: Milliseconds = 600_000
    """The deadline of a drive, and of docking."""
    arrival_m: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """How far from its goal a drive may end, in metres. Without it, that is 0.8 m, or 0.25 m if the
    controller's last goal was cancelled. Set it if you have changed Nav2's tolerances."""
    docks: tuple[str, ...] = ()
    """The ids in the docking server's database. With any, the host needs that server to start."""
    docking_package: str = "nav2_msgs"
    """The package of the docking types, such as `opennav_docking_msgs`."""

    def __post_init__(self) -> None:
        force_setattr(self, "places", as_places(self.places, Place))
        for name in filter(None, (self.name, self.odometry)):
            _check_name(name)


class Settings(Table, frozen=True):
    python: Annotated[str, Meta(pattern=r"^[^\x00]+$")] = "python3"
    """The Python that has rclpy, 3.10 or later. It inherits the host's environment."""
    robot: str = ""
    """A name, for robots that share a ROS domain. Each domain and name has a store of its own, and
    so one host at a time."""
    connect_ms: Milliseconds = 10_000
    """How long to wait for a server or a sensor to appear, or for a goal to be accepted."""
    actions: dict[str, Action] = {}
    """The actions that become capabilities. Several may name the same server."""
    services: dict[str, Service] = {}
    """The services that become capabilities."""
    topics: dict[str, Topic] = {}
    """The topics that become senses."""
    rest: dict[str, Rest] = {}
    """How to see that each resource is at rest."""
    nav2: Nav2 | None = None
    """The preset for a robot that runs Nav2."""
    speech: bool = False
    """Whether to offer `speech.say`, on the host's own speaker."""


def _check_name(name: str) -> None:
    if not re.fullmatch(r"(/[A-Za-z_]\w*)+", name, re.ASCII) or len(name) > 200:
        raise ValueError(f"{name!r:.80} is not a full ROS name, such as '/robot1/odom'")
