"""A ROS 2 robot, as `--profile-config` describes it."""

import re
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from roboarc import ValueSpec

Milliseconds = Annotated[int, Meta(ge=1, le=86_400_000)]
Limit = Annotated[float, Meta(gt=0, le=10)]
Coordinate = Annotated[float, Meta(ge=-1e7, le=1e7)]
Fields = dict[str, str | ValueSpec]  # Text stands for `{type = TEXT}`.


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Endpoint(Table, frozen=True, kw_only=True):
    kind: ClassVar[str]
    name: str
    type: str

    def __post_init__(self) -> None:
        _check_name(self.name)
        if not re.fullmatch(rf"[a-z]\w*/{self.kind}/[A-Z]\w*", self.type, re.ASCII):
            raise ValueError(f"the type {self.type!r} must be written as package/{self.kind}/Name")


class Success(Table, frozen=True):
    field: str
    equals: bool | int | str = True


class Server(Endpoint, frozen=True, kw_only=True):
    title: str | None = None
    resources: tuple[str, ...] = ()
    timeout_ms: Milliseconds = 60_000
    inputs: Fields | None = None  # Without these two, ROS is asked for the type's fields.
    outputs: Fields | None = None
    fixed: dict[str, Any] = {}
    success: Success | None = None
    reason: str | None = None
    reasons: dict[str, str] = {}
    message: str | None = None
    compatible_profiles: tuple[str, ...] = ()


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
    scale: Annotated[float, Meta(ge=-1e12, le=1e12)] | None = None
    max_age_ms: Milliseconds = 2000


class Rest(Table, frozen=True):
    odometry: str | None = None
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
        topics = [topic for topic in (self.odometry, self.joint_states) if topic is not None]
        if len(topics) != 1:
            raise ValueError("rest is measured by `odometry` or by `joint_states`: give one")
        if bool(self.joint_states) != bool(self.joints):
            raise ValueError("`joint_states` and `joints` go together")
        if self.settle_ms <= self.window_ms:
            raise ValueError("settle_ms must be longer than window_ms, or no rest can be seen")
        for name in (*topics, *self.also_cancel):
            _check_name(name)


class Place(Table, frozen=True):
    x: Coordinate
    y: Coordinate
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] = 0.0


class Nav2(Table, frozen=True):
    places: Annotated[dict[str, Place], Meta(min_length=1)]
    name: str = "/navigate_to_pose"
    odometry: str = "/odom"
    frame: str = "map"
    behavior_tree: str = ""
    timeout_ms: Milliseconds = 600_000

    def __post_init__(self) -> None:
        _check_name(self.name)
        _check_name(self.odometry)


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
