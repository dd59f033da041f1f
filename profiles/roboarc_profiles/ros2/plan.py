"""What the settings make of the profile: its capabilities and senses, and the child's orders."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from roboarc import Capability, Execution, Manifest, Progress, RoboArcError, Sense, ValueSpec

from . import fields, nav2
from .operation import Operation, Parts
from .process import ask
from .settings import Rest, Server, Settings, Topic

STOP_MARGIN_MS = 3000
# The child says when a sensor is silent, so this age only covers a child that hangs.
MOVES = Sense(ValueSpec("boolean"), max_age_ms=1000)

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
    """Making one starts ROS's Python only if the settings leave some type's fields out."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rest = dict(settings.rest)
        self.operations: dict[str, Operation] = {}  # Each by its table in the settings.
        self.stops: dict[str, Capability] = {}  # By resource.
        self.senses: dict[str, Sense] = {}
        self.rest_sensors: dict[str, str] = {}  # Each resource's sense.
        if settings.nav2:
            self.rest[nav2.RESOURCE] = nav2.rest_of(settings.nav2, self.rest.get(nav2.RESOURCE))
            self.operations["nav2"] = nav2.Drive(settings.nav2)

        types = _describe_undeclared(settings)
        for table, capability_id, server in _servers(settings):
            with _blaming(table):
                parts = types.get(server.type)
                self.operations[table] = Operation(capability_id, server, self.rest, parts)
        for resource, rest in self.rest.items():
            with _blaming(f"rest.{resource}"):
                self.stops[resource] = self._stop(resource, rest)
        for name, topic in settings.topics.items():
            with _blaming(f"topics.{name}"):
                spec = _sense_spec(topic, types.get(topic.type))
                self.senses[name] = Sense(spec, max_age_ms=topic.max_age_ms)
        for resource in self.rest:
            name = self.rest_sensors[resource] = _rest_sense_name(resource, taken=self.senses)
            self.senses[name] = MOVES
        self._check_whole()

    @property
    def capabilities(self) -> list[Capability]:
        operations = (each.capability for each in self.operations.values())
        return [*operations, *self.stops.values(), *([SAY] if self.settings.speech else [])]

    def check_against(self, types: Mapping[str, Parts]) -> None:
        """What the file declares, against what the robot's ROS really has."""
        for table, operation in self.operations.items():
            with _blaming(table):
                operation.check_against(types[operation.server.type])
        for name, topic in self.settings.topics.items():
            with _blaming(f"topics.{name}"):
                _sense_spec(topic, types[topic.type])

    def orders(self) -> dict[str, Any]:
        """The first line for a child that is to open the robot."""
        servers: dict[str, dict[str, Any]] = {"actions": {}, "services": {}}
        for table, each in self.operations.items():
            keys = "name", "type", "resources", "fixed"
            entry = {key: getattr(each.server, key) for key in keys}
            servers["actions" if each.is_action else "services"][table] = entry
        endpoints = *(each.server for each in self.operations.values()), *self._topics
        return {
            "op": "open",
            "types": sorted({each.type for each in endpoints}),
            "connect_ms": self.settings.connect_ms,
            "rest": self.rest,
            "rest_sensors": self.rest_sensors,
            "topics": self.settings.topics,
            **servers,
        }

    @property
    def _topics(self) -> list[Topic]:
        return list(self.settings.topics.values())

    def _stop(self, resource: str, rest: Rest) -> Capability:
        held = {name for each in self.operations.values() for name in each.server.resources}
        if resource not in held:
            raise ValueError(
                f"no action or service has the resource {resource!r}."
                f"{fields.choices(resource, sorted(held))}"
            )
        manifest = Manifest(
            id=rest.stop or f"{resource}.stop",
            title=f"Stop {resource}"[:120],
            category="ROS 2",
            description="Cancels every client's goals that move it, and succeeds on measured rest.",
            execution=Execution(timeout_ms=rest.settle_ms + STOP_MARGIN_MS),
            resources=[resource],
            compatible_profiles=nav2.COMPATIBLE_PROFILES if rest.stop == nav2.STOP else (),
        )
        return Capability(manifest, stops=True)

    def _check_whole(self) -> None:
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
        for each in (*(each.server for each in self.operations.values()), *self._topics):
            if (other := types.setdefault(each.name, each.type)) != each.type:
                raise RoboArcError(f"{each.name} is given two types, {other} and {each.type}.")


def _servers(settings: Settings) -> Iterator[tuple[str, str, Server]]:
    for kind, servers in (("actions", settings.actions), ("services", settings.services)):
        for capability_id, server in servers.items():
            yield f'{kind}."{capability_id}"', capability_id, server


def _describe_undeclared(settings: Settings) -> dict[str, Parts]:
    wanted = {s.type for *_, s in _servers(settings) if s.inputs is None or s.outputs is None}
    wanted |= {topic.type for topic in settings.topics.values() if topic.sense is None}
    if not wanted:
        return {}
    try:
        types: dict[str, Parts] = ask(settings.python, op="describe", types=sorted(wanted))["types"]
    except RoboArcError as error:
        raise RoboArcError(
            f"{error}\nTo check workflows with no ROS, declare each server's `inputs` and"
            " `outputs`, and each topic's `sense`, in the settings."
        ) from None
    return types


def _rest_sense_name(resource: str, taken: Collection[str]) -> str:
    """`arm_moves` for `arm`, with a number after it if another sense has that name."""
    stem = re.sub(r"\W|^(?=\d)", "_", resource.removesuffix("_motion"), flags=re.ASCII)[:50]
    name, number = f"{stem}_moves", 1
    while name in taken:
        name = f"{stem}_moves_{(number := number + 1)}"
    return name


def _sense_spec(topic: Topic, parts: Parts | None) -> ValueSpec:
    actual = parts and fields.find(fields.from_ros(parts["message"]), topic.field, topic.type)
    kind = topic.sense or ("number" if topic.scale is not None else actual and actual.type)
    if kind not in ("number", "integer", "boolean", "string"):
        raise ValueError(f"a sense is a number, an integer, a boolean or a string, not: {kind}.")
    if topic.scale is not None and kind != "number":
        raise ValueError("with `scale`, a sense is a number.")
    spec = msgspec.convert({"type": kind}, ValueSpec)
    if actual:
        fields.check_type(spec, actual, f"{topic.type}.{topic.field}", sent=False)
    return spec


@contextmanager
def _blaming(table: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise RoboArcError(f"[{table}]: {error}") from None
