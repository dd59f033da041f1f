"""The open child: one loop, which makes every rclpy call.

Calls from any other thread lose a reply now and then, and a lost reply can be a moving robot.
"""

import threading
from collections import defaultdict, deque
from time import monotonic
from typing import Any

from .feed import Feed
from .jobs import Job
from .line import Line
from .messages import Refusal
from .node import Node
from .rest import RestSensor
from .servers import UNANSWERED_S, Action, Service, Watch
from .topics import MotionSense, TopicSense

LONGEST_WAIT_S = 0.01  # For which a topic's message may lie unread.
ALIVE_EVERY_S = 1.0
LAST_JOBS_S = 1.5  # With the host gone and every cancel agreed, how long its jobs may go on.


class Robot:
    """`plan` is the host's first line."""

    def __init__(self, node: Node, plan: dict[str, Any], line: Line) -> None:
        self.node = node
        self.line = line
        self.connect_s: float = plan["connect_ms"] / 1000
        self.began = monotonic()
        self._mark = bytes.fromhex(plan["mark"])
        self._requests: deque[dict[str, Any] | None] = deque()
        self._wake = node.ros.create_guard_condition(lambda: None)
        self._jobs: dict[str, Job] = {}
        self._early_ids: set[str] = set()  # Of the jobs that it has had while it is new.

        self._actions: dict[str, Action] = _by_name(Action, node, plan["actions"])
        self._services: dict[str, Service] = _by_name(Service, node, plan["services"])
        self.servers: dict[str, Action | Service] = {**self._actions, **self._services}
        self.movers: dict[str, list[Action | Service]] = defaultdict(list)
        for entry in (*plan["actions"], *plan["services"]):
            try:
                self.servers[entry["name"]].prepare(entry["fixed"], whole=False)
            except Refusal as refusal:
                raise Refusal(f"[{entry['table']}]: in `fixed`, {refusal}") from None
            for resource in entry["resources"]:
                self.movers[resource].append(self.servers[entry["name"]])

        self.watches: dict[str, Watch] = dict(self._actions)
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
        topics = [TopicSense(sense, topic, line) for sense, topic in plan["topics"].items()]
        for each in topics:
            self.feeds[plan["topics"][each.sense]["name"]].senses.append(each)
        motions = [
            MotionSense(sense, self.sensors[resource], line)
            for resource, sense in plan["rest_sensors"].items()
        ]
        self._parts: list[Watch | Feed | TopicSense | MotionSense]
        self._parts = [*self.watches.values(), *self.feeds.values(), *topics, *motions]

    @property
    def is_new(self) -> bool:
        return monotonic() - self.began < self.connect_s

    def action(self, request: dict[str, Any]) -> Action:
        return self._actions[request["name"]]

    def service(self, request: dict[str, Any]) -> Service:
        return self._services[request["name"]]

    def sensors_of(self, request: dict[str, Any]) -> list[RestSensor]:
        return [self.sensors[name] for name in request["resources"] if name in self.sensors]

    def serve(self, types: dict[str, Any]) -> None:
        self.line.send(event="opened", types=types)
        if self.line.receive() is None:  # The host first checks the settings against the types.
            return
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._serve_host()
        finally:
            self._wind_up()

    def _listen(self) -> None:
        while True:
            self._requests.append(request := self.line.receive())
            if request is None:
                return
            self._wake.trigger()

    def _serve_host(self) -> None:
        alive_due = 0.0
        while True:
            self.node.spin(LONGEST_WAIT_S)
            while self._requests:
                if (request := self._requests.popleft()) is None:
                    return
                if request["op"] != "cancel":
                    self._jobs[request["id"]] = Job(self, request)
                elif job := self._jobs.get(request["id"]):
                    job.cancel()
            if self.is_new:
                self._cancel_leftovers()
            self._advance(now := monotonic())
            if now >= alive_due:
                self.line.send(event="alive")
                alive_due = now + ALIVE_EVERY_S

    def _advance(self, now: float) -> None:
        # Before the jobs, so that the host knows of rest when it hears that a stop has ended.
        for part in self._parts:
            part.advance(now)
        self._jobs = {key: job for key, job in self._jobs.items() if job.advance(now)}

    def _cancel_leftovers(self) -> None:
        """The goals of an earlier host of this robot, which was killed together with its child."""
        self._early_ids.update(self._jobs)
        for name, action in self._actions.items():
            for job_id in (each.hex() for each in action.active if each.startswith(self._mark)):
                if job_id not in self._early_ids:
                    resources = [each for each, movers in self.movers.items() if action in movers]
                    request = {"op": "adopt", "id": job_id, "name": name, "resources": resources}
                    self._jobs[job_id] = Job(self, request | {"accepted": True})
                    message = f"cancelling a goal of ours that was left on {name}"
                    self.line.send(event="notice", message=message)

    def _wind_up(self) -> None:
        """Nobody is left to watch the goals, whether the host closed or was killed."""
        goals = [goal for action in self._actions.values() for goal in action.goals.values()]
        for goal in goals:
            goal.cancel()
        for job in self._jobs.values():
            job.cancel()
        began = disputed_at = now = monotonic()
        while now - began < UNANSWERED_S:
            if any(goal.live and goal.cancel_answer != "accepted" for goal in goals):
                disputed_at = now
            elif not self._jobs or now - disputed_at > LAST_JOBS_S:
                return
            self.node.spin(LONGEST_WAIT_S)
            self._advance(now := monotonic())

    def _watch(self, name: str) -> Watch:
        if name not in self.watches:
            self.watches[name] = Watch(self.node, name)
        return self.watches[name]


def _by_name(kind: Any, node: Node, entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Two capabilities may share a server."""
    types = {entry["name"]: entry["type"] for entry in entries}
    return {name: kind(node, name, type_name) for name, type_name in types.items()}
