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
    type: str

    def __post_init__(self) -> None:
        _check_name(self.name)
        if not re.fullmatch(rf"[a-z]\w*/{self.kind}/[A-Z]\w*", self.type, re.ASCII):
            raise ValueError(f"the type {self.type!r} must be written as package/{self.kind}/Name")


class Success(Table, frozen=True):
    """The field of a result that means success, and the value that it must have."""

    field: str
    equals: bool | int | str | list[Any] = True


class Server(Endpoint, frozen=True, kw_only=True):
    """What the tables of an action and of a service have in common."""

    title: str | None = None
    resources: tuple[str, ...] | str = ()
    timeout_ms: Milliseconds = 60_000
    inputs: Fields | None = None  # Without these two, ROS is asked for the type's fields.
    outputs: Fields | None = None
    fixed: dict[str, Any] = {}
    optional: tuple[str, ...] = ()
    success: Success | str | None = None
    reason: str | None = None
    reasons: dict[str, str] = {}
    message: str | None = None
    compatible_profiles: tuple[str, ...] = ()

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
    kind = "action"
    resumable: bool = False
    percent: str | None = None


class Service(Server, frozen=True, kw_only=True):
    kind = "srv"


class Topic(Endpoint, frozen=True, kw_only=True):
    kind = "msg"
    field: str = "data"
    sense: str | None = None  # The sense's type. Without it, ROS is asked for the field's.
    scale: Annotated[float, Meta(ge=-1e12, le=1e12)] | str | None = None
    minimum: Bound | None = None
    maximum: Bound | None = None
    holds: bool = True  # Whether a reading that is latched lasts.
    max_age_ms: Milliseconds = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        paths.split(self.field)
        if isinstance(self.scale, str) and self.scale != UNSETTLED:
            raise ValueError("`scale` is a number, with no quotes")


class Rest(Table, frozen=True):
    """How to measure that one resource is at rest."""

    odometry: str | None = None
    pose: str | None = None
    joint_states: str | None = None
    joints: tuple[str, ...] = ()
    max_speed: Limit = 0.01  # In m/s, or for a turning joint in rad/s.
    max_turn_rate: Limit = 0.02
    window_ms: Milliseconds = 300
    max_age_ms: Milliseconds = 1000
    settle_ms: Milliseconds = 2000
    stop: str | None = None
    also_cancel: tuple[str, ...] = ()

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
    x: Coordinate
    y: Coordinate
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] = 0.0


if TYPE_CHECKING:
    AnyPlace = Place  # `__post_init__` turns each list into a Place.
else:
    AnyPlace = Place | PlaceAsList


class Nav2(Table, frozen=True):
    places: dict[str, AnyPlace] = {}
    name: str = "/navigate_to_pose"
    odometry: str | None = None
    frame: str = "map"
    behavior_tree: str = ""
    timeout_ms: Milliseconds = 600_000
    arrival_m: Annotated[float, Meta(gt=0, le=1000)] | None = None
    docks: tuple[str, ...] = ()
    docking_package: str = "nav2_msgs"

    def __post_init__(self) -> None:
        force_setattr(self, "places", as_places(self.places, Place))
        for name in filter(None, (self.name, self.odometry)):
            _check_name(name)


class Settings(Table, frozen=True):
    python: Annotated[str, Meta(pattern=r"^[^\x00]+$")] = "python3"
    robot: str = ""  # Tells apart the stores of robots that share a domain.
    connect_ms: Milliseconds = 10_000
    actions: dict[str, Action] = {}
    services: dict[str, Service] = {}
    topics: dict[str, Topic] = {}
    rest: dict[str, Rest] = {}
    nav2: Nav2 | None = None
    speech: bool = False


def _check_name(name: str) -> None:
    if not re.fullmatch(r"(/[A-Za-z_]\w*)+", name, re.ASCII) or len(name) > 200:
        raise ValueError(f"{name!r:.80} is not a full ROS name, such as '/robot1/odom'")
