"""The open child: one loop, which makes every rclpy call.

Calls from any other thread lose a reply now and then, and a lost reply can be a moving robot.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from rclpy.qos import qos_profile_sensor_data

from .jobs import Job
from .line import Line
from .messages import Refusal, load
from .rest import RestSensor
from .servers import UNANSWERED_S, Action, Canceller, Service
from .topics import MotionSense, TopicSense

LONGEST_WAIT_S = 0.025
ALIVE_EVERY_S = 1.0


class Robot:
    """`plan` is the host's first line."""

    def __init__(self, node: Any, plan: dict[str, Any], line: Line) -> None:
        self.node = node
        self.line = line
        self.connect_s: float = plan["connect_ms"] / 1000
        self._plan = plan
        self._began = monotonic()
        self._requests: deque[dict[str, Any] | None] = deque()
        self._wake = node.create_guard_condition(lambda: None)
        self._jobs: dict[str, Job] = {}
        self.topics: list[TopicSense] = []

        self._actions = _by_name(Action, node, plan["actions"])
        self._services = _by_name(Service, node, plan["services"])
        self.servers: dict[str, Action | Service] = {**self._actions, **self._services}
        self.movers: dict[str, list[Action | Service]] = defaultdict(list)
        for table, entry in {**plan["actions"], **plan["services"]}.items():
            try:
                self.servers[entry["name"]].prepare(entry["fixed"])
            except Refusal as refusal:
                raise Refusal(f"[{table}]: in `fixed`, {refusal}") from None
            for resource in entry["resources"]:
                self.movers[resource].append(self.servers[entry["name"]])
        self.sensors = {name: self._rest_sensor(rest) for name, rest in plan["rest"].items()}
        self._motion_senses = [
            MotionSense(sense, self.sensors[resource], line)
            for resource, sense in plan["rest_sensors"].items()
        ]
        self.also_cancel = {
            name: [Canceller(node, action) for action in rest["also_cancel"]]
            for name, rest in plan["rest"].items()
        }

    @property
    def is_new(self) -> bool:
        return monotonic() - self._began < self.connect_s

    def action(self, request: dict[str, Any]) -> Action:
        action: Action = self._actions[request["name"]]
        return action

    def service(self, request: dict[str, Any]) -> Service:
        service: Service = self._services[request["name"]]
        return service

    def sensors_of(self, request: dict[str, Any]) -> list[RestSensor]:
        return [self.sensors[name] for name in request["resources"] if name in self.sensors]

    def serve(self, executor: Any, types: dict[str, Any]) -> None:
        self.line.send(event="opened", types=types)
        if self.line.receive() is None:  # The host first checks the settings against the types.
            return
        for sense, topic in self._plan["topics"].items():
            self.topics.append(reader := TopicSense(self.node, sense, topic, self.line))
            self._subscribe(topic["type"], topic["name"], reader.on_message)
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._serve_host(executor)
        finally:
            self._cancel_goals(executor)

    def _listen(self) -> None:
        while True:
            self._requests.append(request := self.line.receive())
            if request is None:
                return
            self._wake.trigger()

    def _serve_host(self, executor: Any) -> None:
        alive_due = 0.0
        while True:
            executor.spin_once(LONGEST_WAIT_S)
            while self._requests:
                if (request := self._requests.popleft()) is None:
                    return
                if request["op"] != "cancel":
                    self._jobs[request["id"]] = Job(self, request)
                elif job := self._jobs.get(request["id"]):
                    job.cancel()
            now = monotonic()
            # Before the jobs, so that the host knows of rest when it hears that a stop has ended.
            for part in [*self._actions.values(), *self.topics, *self._motion_senses]:
                part.advance(now)
            self._jobs = {key: job for key, job in self._jobs.items() if job.advance(now)}
            if now >= alive_due:
                self.line.send(event="alive")
                alive_due = now + ALIVE_EVERY_S

    def _cancel_goals(self, executor: Any) -> None:
        """Nobody is left to watch them, whether the host closed or was killed."""
        goals = [goal for action in self._actions.values() for goal in action.work]
        for goal in goals:
            goal.cancel()
        deadline = monotonic() + UNANSWERED_S
        while monotonic() < deadline and any(
            goal.live and goal.cancel_answer != "accepted" for goal in goals
        ):
            executor.spin_once(LONGEST_WAIT_S)
            for action in self._actions.values():
                action.advance(monotonic())

    def _rest_sensor(self, settings: dict[str, Any]) -> RestSensor:
        sensor = RestSensor(settings)
        if settings["odometry"]:
            type_name, read = "nav_msgs/msg/Odometry", sensor.on_odometry
        else:
            type_name, read = "sensor_msgs/msg/JointState", sensor.on_joint_states
        self._subscribe(type_name, sensor.topic, lambda message: read(message, monotonic()))
        return sensor

    def _subscribe(self, type_name: str, topic: str, callback: Callable[[Any], None]) -> None:
        # Best effort: a reliable subscriber hears nothing from a best-effort publisher.
        self.node.create_subscription(load(type_name), topic, callback, qos_profile_sensor_data)


def _by_name(kind: Any, node: Any, entries: dict[str, Any]) -> dict[str, Any]:
    """Two capabilities may share a server."""
    types = {entry["name"]: entry["type"] for entry in entries.values()}
    return {name: kind(node, name, type_name) for name, type_name in types.items()}
