"""The robot in the ROS graph."""

from collections import defaultdict
from collections.abc import Callable
from time import monotonic
from typing import Any

from .feed import Feed
from .messages import Refusal
from .node import Node
from .rest import RestSensor
from .servers import Action, Service, Watch
from .topics import MotionSense, TopicSense


class Robot:
    """`plan` is the host's first line."""

    def __init__(self, node: Node, plan: dict[str, Any], send: Callable[..., None]) -> None:
        self.node = node
        self.send = send
        self.connect_s: float = plan["connect_ms"] / 1000
        self.began = monotonic()
        self.mark = bytes.fromhex(plan["mark"])

        self.actions: dict[str, Action] = _by_name(Action, node, plan["actions"])
        self._services: dict[str, Service] = _by_name(Service, node, plan["services"])
        self.servers: dict[str, Action | Service] = {**self.actions, **self._services}
        self.movers: dict[str, list[Action | Service]] = defaultdict(list)
        for entry in (*plan["actions"], *plan["services"]):
            try:
                self.servers[entry["name"]].prepare(entry["fixed"], whole=False)
            except Refusal as refusal:
                raise Refusal(f"[{entry['table']}]: in `fixed`, {refusal}") from None
            for resource in entry["resources"]:
                self.movers[resource].append(self.servers[entry["name"]])

        self._watches: dict[str, Watch] = dict(self.actions)
        self.ranks = {
            resource: [[self._watch(name) for name in rank] for rank in ranks]
            for resource, ranks in plan["ranks"].items()
        }
        """For each resource, the actions that move it. Those of a rank give goals to later ones."""

        self.feeds = {
            name: Feed(node, name, type_name) for name, type_name in plan["feeds"].items()
        }
        self.sensors = {resource: RestSensor(rest) for resource, rest in plan["rest"].items()}
        for sensor in self.sensors.values():
            self.feeds[sensor.topic].sensors.append(sensor)
        topics = [TopicSense(sense, topic, send) for sense, topic in plan["topics"].items()]
        for each in topics:
            self.feeds[plan["topics"][each.sense]["name"]].senses.append(each)
        motions = [
            MotionSense(sense, self.sensors[resource], send)
            for resource, sense in plan["rest_sensors"].items()
        ]
        self._parts: list[Watch | Feed | TopicSense | MotionSense]
        self._parts = [*self._watches.values(), *self.feeds.values(), *topics, *motions]

    @property
    def is_new(self) -> bool:
        return monotonic() - self.began < self.connect_s

    def action(self, request: dict[str, Any]) -> Action:
        return self.actions[request["name"]]

    def service(self, request: dict[str, Any]) -> Service:
        return self._services[request["name"]]

    def sensors_of(self, request: dict[str, Any]) -> list[RestSensor]:
        return [self.sensors[name] for name in request["resources"] if name in self.sensors]

    def advance(self, now: float) -> None:
        for part in self._parts:
            part.advance(now)

    def _watch(self, name: str) -> Watch:
        if name not in self._watches:
            self._watches[name] = Watch(self.node, name)
        return self._watches[name]


def _by_name(kind: Any, node: Node, entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Two capabilities may share a server."""
    types = {entry["name"]: entry["type"] for entry in entries}
    return {name: kind(node, name, type_name) for name, type_name in types.items()}
