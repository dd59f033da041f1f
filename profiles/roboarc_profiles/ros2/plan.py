"""Turns the settings into the profile's capabilities and senses, and the child's `open` request."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from roboarc import (
    Capability,
    Execution,
    Manifest,
    Progress,
    RoboArcError,
    Sense,
    ValueSpec,
    convert,
)

from ..names import suggest_names
from . import nav2
from .operation import Operation, Parts, caveat_of
from .ports import check_type, find, from_ros
from .process import ask_child
from .settings import ONE_REST_TOPIC, UNSETTLED, Action, Rest, Server, Settings, Topic

BATTERY = "sensor_msgs/msg/BatteryState"
HOW_TO_SCALE = (
    "For percent, write scale = 100 if a full battery reads 1, as ROS means it to, and scale = 1 if"
    " it reads 100, as on a TurtleBot3."
)


STOP_MARGIN_MS = 3000
STOP_REPLY_MS = 500  # The child gives up this long before a stop's deadline, and so can say why.
# The child says when a sensor is silent, so this age only covers a child that hangs.
MOVES = Sense(
    ValueSpec("boolean", description="It is true from any measured motion until rest."),
    max_age_ms=1000,
)

SAY = Capability(
    Manifest(
        id="speech.say",
        title="Say text",
        category="Speech",
        description="Speaks on the host's own speaker.",
        inputs={"text": ValueSpec("string", required=True)},
        execution=Execution(timeout_ms=60_000),
        progress=Progress("stage"),
        resources=["speech"],
        compatible_profiles=nav2.COMPATIBLE_PROFILES,
    )
)


class Plan:
    """All that the settings make of the robot. Raises RoboArcError if they are wrong.

    Making one starts ROS's Python only if the settings leave out the fields of some type.
    """

    def __init__(self, settings: Settings, robot_name: str) -> None:
        self.settings = settings
        self.goal_id_prefix = hashlib.sha256(robot_name.encode()).hexdigest()[:8]
        """By this, the next host knows the goals that this one has left."""
        self.rest = dict(settings.rest)
        self.operations: list[Operation] = []
        self.stops: dict[str, Capability] = {}  # By resource.
        self.senses: dict[str, Sense] = {}
        self.rest_sensors: dict[str, str] = {}  # Each resource's sense.
        if settings.nav2:
            self.rest[nav2.RESOURCE] = nav2.rest_of(settings.nav2, self.rest.get(nav2.RESOURCE))
            with _errors_in("nav2"):
                preset = nav2.operations(settings.nav2)
            # The file's own table wins over the preset's capability of that name.
            self.operations += [
                o for o in preset if o.capability.manifest.id not in settings.actions
            ]

        types = _describe_undeclared(settings)
        for table, capability_id, server in _servers(settings):
            with _errors_in(table):
                kind = nav2.Navigator if server.type in nav2.NAVIGATOR_TYPES else Operation
                parts = types.get(server.type)
                self.operations.append(kind(table, capability_id, server, self.rest, parts))
        for resource, rest in self.rest.items():
            with _errors_in(f"rest.{resource}"):
                self.stops[resource] = self._measured_stop(resource, rest)
        for operation in self.operations:
            for resource in operation.server.moves if operation.is_action else ():
                self.stops[resource] = self.stops.get(resource) or self._unmeasured_stop(resource)
        for name, topic in settings.topics.items():
            with _errors_in(f"topics.{name}"):
                self.senses[name] = _sense_of(name, topic, types.get(topic.type))
        for resource in self.rest:
            stem = re.sub(r"\W|^(?=\d)", "_", resource.removesuffix("_motion"), flags=re.ASCII)
            name = self.rest_sensors[resource] = unique_name(f"{stem[:50]}_moves", self.senses)
            self.senses[name] = MOVES
        self._check_whole()

    @property
    def capabilities(self) -> list[Capability]:
        operations = (each.capability for each in self.operations)
        return [*operations, *self.stops.values(), *([SAY] if self.settings.speech else [])]

    def check_against(self, types: Mapping[str, Parts]) -> None:
        """Check the settings against the types that the robot's ROS really has."""
        for operation in self.operations:
            with _errors_in(operation.table):
                operation.check_against(types[operation.server.type])
        for name, topic in self.settings.topics.items():
            with _errors_in(f"topics.{name}"):
                _sense_of(name, topic, types[topic.type])

    def refusals(self) -> list[str]:
        """Return why capabilities and senses are unusable. Some show only after `check_against`."""
        parts: list[Operation | Sense] = [*self.operations, *self.senses.values()]
        return [each.refusal for each in parts if each.refusal]

    def open_request(self, streams: Collection[str], unfinished: object) -> dict[str, Any]:
        """Return the first message for a child that is to open the robot.

        `streams` are the senses that an earlier child found to be streams, which must age.
        `unfinished` are the goals that it has handed over.
        """
        servers: dict[str, list[Any]] = {"actions": [], "services": []}
        for each in self.operations:
            item = {key: getattr(each.server, key) for key in ("name", "type", "fixed")}
            item |= {"table": each.table, "resources": each.server.moves}
            servers["actions" if each.is_action else "services"].append(item)
        topics = {
            name: replace(topic, holds=False) if name in streams else topic
            for name, topic in self.settings.topics.items()
            if not self.senses[name].refusal
        }
        return {
            "op": "open",
            "types": sorted({type_name for _, type_name in self._typed_names()}),
            "connect_ms": self.settings.connect_ms,
            "goal_id_prefix": self.goal_id_prefix,
            "ranks": {resource: self._ranks(resource) for resource in self.stops},
            "feeds": {rest.topic: None for rest in self.rest.values()} | dict(self._typed_topics()),
            "rest": self.rest,
            "rest_sensors": self.rest_sensors,
            "topics": topics,
            "unfinished": unfinished,
            **servers,
        }

    def _ranks(self, resource: str) -> list[list[str]]:
        """Return the actions that the resource's stop cancels, in the order of cancelling."""
        others = list(self.rest[resource].also_cancel) if resource in self.rest else []
        own = [each for each in self.operations if each.is_action and resource in each.server.moves]
        names = list(dict.fromkeys(each.server.name for each in own))
        if navigators := [*filter(None, (nav2.navigator_of(each.server) for each in own))]:
            return nav2.ranks(navigators, [*others, *names])
        return [[name for name in others if name not in names], names]

    def _measured_stop(self, resource: str, rest: Rest) -> Capability:
        if rest.topic is None:
            raise ValueError(ONE_REST_TOPIC)
        held = {name for each in self.operations for name in each.server.moves}
        if resource not in held:
            raise ValueError(
                f"no action or service has the resource {resource!r}."
                f"{suggest_names(resource, sorted(held))}"
            )
        manifest = replace(
            _stop_manifest(rest.stop or f"{resource}.stop", resource, rest, "measured rest"),
            compatible_profiles=nav2.COMPATIBLE_PROFILES if rest.stop == nav2.STOP else (),
        )
        return Capability(manifest, stops=True)

    def _unmeasured_stop(self, resource: str) -> Capability:
        taken = [each.manifest.id for each in self.capabilities]
        capability_id = unique_name(f"{resource[:120]}.stop", taken)
        manifest = _stop_manifest(capability_id, resource, Rest(), "their ends")
        return Capability(manifest, stops=True, caveat=caveat_of(resource, f"[rest.{resource}]"))

    def _typed_topics(self) -> Iterator[tuple[str, str]]:
        for rest in self.rest.values():
            if rest.odometry:
                yield rest.odometry, "nav_msgs/msg/Odometry"
            if rest.joint_states:
                yield rest.joint_states, "sensor_msgs/msg/JointState"
        for topic in self.settings.topics.values():
            yield topic.name, topic.type

    def _typed_names(self) -> list[tuple[str, str]]:
        servers = ((each.server.name, each.server.type) for each in self.operations)
        return [*servers, *self._typed_topics()]

    def _check_whole(self) -> None:
        """Refuse settings that name nothing, use an id twice, or give one name two types."""
        ids = [each.manifest.id for each in self.capabilities]
        if not ids and not self.senses:
            raise RoboArcError(
                "the settings name no action, service or topic."
                " `roboarc ros2 discover` prints such a file."
            )
        if twice := {each for each in ids if ids.count(each) > 1}:
            raise RoboArcError(
                f"two capabilities are called {min(twice)!r}. Rename one; `stop` in a table of"
                " `rest` names a stop capability."
            )
        types: dict[str, str] = {}
        for name, type_name in self._typed_names():
            if (other := types.setdefault(name, type_name)) != type_name:
                is_odometry = any(rest.odometry == name for rest in self.rest.values())
                advice = " For rest by a pose, write `pose` for `odometry`." if is_odometry else ""
                raise RoboArcError(f"{name} is given two types, {other} and {type_name}.{advice}")


def unique_name(name: str, taken: Collection[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    free, number = name, 1
    while free in taken:
        free = f"{name}_{(number := number + 1)}"
    return free


def _stop_manifest(capability_id: str, resource: str, rest: Rest, proof: str) -> Manifest:
    return Manifest(
        id=capability_id,
        title=f"Stop {resource}"[:120],
        category="ROS 2",
        description=f"Cancels every client's goals that move this part, and succeeds on {proof}.",
        execution=Execution(timeout_ms=rest.settle_ms + STOP_MARGIN_MS),
        resources=[resource],
    )


def _sense_of(name: str, topic: Topic, parts: Parts | None) -> Sense:
    """Return the sense for a table of `[topics]`. Raise ValueError if the table is wrong.

    With `parts`, the table is also checked against the real type.
    """
    actual = parts and find(from_ros(parts["message"]), topic.field, topic.type)
    kind = topic.sense or ("number" if topic.scale is not None else actual and actual.type)
    if kind == "list":
        raise ValueError(f"a sense is one value. Name an item, as in `{topic.field}[0]`.")
    if kind not in ("number", "integer", "boolean", "string"):
        raise ValueError(f"a sense is a number, an integer, a boolean or a string, not: {kind}.")
    if topic.scale is not None and kind != "number":
        raise ValueError("with `scale`, a sense is a number.")
    spec = convert({"type": kind, **_range_of(topic)}, ValueSpec)
    if actual:
        check_type(spec, actual, f"{topic.type}.{topic.field}", sent=False)
    refusal = None
    if topic.scale == UNSETTLED:
        advice = HOW_TO_SCALE if _is_charge(topic) else "Write the number that multiplies it."
        refusal = f"[topics.{name}] of the settings cannot be used yet: its scale is not settled."
        refusal += f" {advice}"
    return Sense(spec, topic.max_age_ms, refusal)


def _range_of(topic: Topic) -> dict[str, Any]:
    """Return the sense's `minimum` and `maximum`, as far as it has them.

    A battery's charge that is scaled up is taken for a fraction, so it cannot exceed the scale.
    """
    limits: dict[str, float] = {}
    if _is_charge(topic):
        limits["minimum"] = 0
        if isinstance(topic.scale, int | float) and topic.scale > 1:
            limits["maximum"] = topic.scale
    given = {"minimum": topic.minimum, "maximum": topic.maximum}
    return limits | {key: value for key, value in given.items() if value is not None}


def _is_charge(topic: Topic) -> bool:
    return (topic.type, topic.field) == (BATTERY, "percentage")


def _servers(settings: Settings) -> Iterator[tuple[str, str, Server]]:
    """Yield the table's name, the capability's id and the settings of each action and service."""
    for capability_id, action in settings.actions.items():
        yield f'actions."{capability_id}"', capability_id, _with_base_resource(action, settings)
    for capability_id, service in settings.services.items():
        yield f'services."{capability_id}"', capability_id, service


def _with_base_resource(action: Action, settings: Settings) -> Action:
    """Add the base to the resources of an action that is one of Nav2's movers."""
    if settings.nav2 and nav2.moves_the_base(settings.nav2.name, action.name):
        return replace(action, resources=tuple(dict.fromkeys([*action.moves, nav2.RESOURCE])))
    return action


def _describe_undeclared(settings: Settings) -> dict[str, Parts]:
    """Ask ROS for the types whose fields the settings do not declare."""
    wanted = {s.type for *_, s in _servers(settings) if s.inputs is None or s.outputs is None}
    wanted |= {topic.type for topic in settings.topics.values() if topic.sense is None}
    if not wanted:
        return {}
    try:
        types: dict[str, Parts] = ask_child(settings.python, op="describe", types=sorted(wanted))[
            "types"
        ]
    except RoboArcError as error:
        raise RoboArcError(
            f"{error}\nTo check workflows with no ROS, declare each server's `inputs` and"
            " `outputs`, and each topic's `sense`, in the settings."
        ) from None
    return types


@contextmanager
def _errors_in(table: str) -> Iterator[None]:
    """Turn a ValueError into a RoboArcError that names this table of the settings."""
    try:
        yield
    except ValueError as error:
        raise RoboArcError(f"[{table}]: {error}") from None
