"""The robot as the child sees it in the ROS graph: its servers, its topics and its senses."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from .messages import Refusal, load
from .node import Inbox, Node
from .rest import RestSensor
from .servers import Action, ActionWatcher, Service
from .topics import MotionSense, TopicSense

LOOK_EVERY_S = 0.1
OVERLAP_S = 1.0  # How long an old subscription is kept, while the new one is being matched.
# How long to wait for all that is latched. One publisher sends it in one burst, but several are
# not matched at the same moment.
REPLAY_S = 0.1
REPLAYS_S = 1.0
DEPTH = 50


class Robot:
    """The servers, topics and rest sensors that the jobs work on.

    `plan` is the host's `open` request, and `send` sends a message to the host. Raises `Refusal` if
    a `fixed` value of the settings does not fit its type.
    """

    def __init__(self, node: Node, plan: dict[str, Any], send: Callable[..., None]) -> None:
        self.node = node
        self.send = send
        self.connect_s: float = plan["connect_ms"] / 1000
        self.began = monotonic()
        self.goal_id_prefix = bytes.fromhex(plan["goal_id_prefix"])

        self.actions: dict[str, Action] = _by_name(Action, node, plan["actions"])
        self._services: dict[str, Service] = _by_name(Service, node, plan["services"])
        self.servers: dict[str, Action | Service] = {**self.actions, **self._services}
        self.movers: dict[str, list[Action | Service]] = defaultdict(list)
        """For each resource, the servers of the settings that move it."""
        for server in (*plan["actions"], *plan["services"]):
            try:
                self.servers[server["name"]].prepare(server["fixed"], whole=False)
            except Refusal as refusal:
                raise Refusal(f"[{server['table']}]: in `fixed`, {refusal}") from None
            for resource in server["resources"]:
                self.movers[resource].append(self.servers[server["name"]])

        self.watchers: dict[str, ActionWatcher] = dict(self.actions)
        self.ranks = {
            resource: [[self._watcher_of(name) for name in rank] for rank in ranks]
            for resource, ranks in plan["ranks"].items()
        }
        """For each resource, the actions that move it. Those of a rank give goals to later ones."""
        for name, goals in plan["unfinished"].items():
            self.watchers[name].take_over(goals)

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
        self._parts: list[ActionWatcher | Feed | TopicSense | MotionSense]
        self._parts = [*self.watchers.values(), *self.feeds.values(), *topics, *motions]

    @property
    def is_new(self) -> bool:
        """Whether the child has started so lately that it may not have found every server."""
        return monotonic() - self.began < self.connect_s

    @property
    def works_for_us(self) -> bool:
        """Whether a server that can be reached has a goal or a call of ours."""
        has_call = any(each.is_busy for each in self._services.values())
        return has_call or any(each.works_for_us for each in self.actions.values())

    def action(self, request: dict[str, Any]) -> Action:
        return self.actions[request["name"]]

    def service(self, request: dict[str, Any]) -> Service:
        return self._services[request["name"]]

    def sensors_of(self, request: dict[str, Any]) -> list[RestSensor]:
        """Return the rest sensors of the request's resources. A resource may have none."""
        return [self.sensors[name] for name in request["resources"] if name in self.sensors]

    def unfinished(self) -> dict[str, dict[str, bool]]:
        """Return each action's active goals, for the next child to take over."""
        return {name: watcher.hand_over() for name, watcher in self.watchers.items()}

    def advance(self, now: float) -> None:
        """Read what has come from ROS, repeat the cancels that are due, and report the senses."""
        for part in self._parts:
            part.advance(now)

    def _watcher_of(self, name: str) -> ActionWatcher:
        if name not in self.watchers:
            self.watchers[name] = ActionWatcher(self.node, name)
        return self.watchers[name]


def _by_name(kind: Any, node: Node, servers: list[dict[str, Any]]) -> dict[str, Any]:
    """Make one `kind` for each server's name, since two capabilities may share a server."""
    types = {server["name"]: server["type"] for server in servers}
    return {name: kind(node, name, type_name) for name, type_name in types.items()}


class Qos(NamedTuple):
    """The two QoS policies that matter here. `latched` is ROS's word for transient-local."""

    reliable: bool
    latched: bool


class Feed:
    """The subscriptions to one topic, for all the senses and rest sensors that read it.

    One subscription gets what is published from now on. It is reliable if a sense reads the topic
    and every publisher allows that. If some publishers latch, a second one gets what they have
    kept. With no `type_name`, the publisher's type is used.
    """

    def __init__(self, node: Node, name: str, type_name: str | None) -> None:
        self.name = name
        self.senses: list[TopicSense] = []
        self.sensors: list[RestSensor] = []
        self.publishers: list[Any] = []
        self._node = node
        self._type_name = type_name
        self._inboxes: dict[Qos, Inbox] = {}
        self._wanted_at: dict[Qos, float] = {}
        self._latching_ids: set[bytes] = set()
        self._look_due = 0.0

    def why_unheard(self) -> str | None:
        """Return what is wrong with the topic's publishers, as the end of a sentence, or None."""
        types = {each.topic_type for each in self.publishers}
        if not types:
            return "has no publisher"
        if self._type_name is None:
            return f"has the type {min(types)}, which is not installed here"
        if self._type_name not in types:
            return f"has the type {min(types)}, not {self._type_name}"
        return None

    def advance(self, now: float) -> None:
        """Pass the new messages to their readers, and now and then look at the publishers."""
        replayed_by = now + (REPLAYS_S if len(self._latching_ids) > 1 else REPLAY_S)
        for qos, inbox in self._inboxes.items():
            for message, sent_at in inbox.take():
                for sense in self.senses:
                    if qos.latched:
                        sense.on_latched(message, sent_at, replayed_by)
                    else:
                        sense.on_message(message, sent_at, now)
                for sensor in () if qos.latched else self.sensors:
                    sensor.on_message(message, now)
        if now >= self._look_due:
            self._look_due = now + LOOK_EVERY_S
            self._follow_publishers(now)

    def _follow_publishers(self, now: float) -> None:
        """Change the subscriptions to match the QoS that the publishers offer now."""
        self.publishers = self._node.ros.get_publishers_info_by_topic(self.name)
        if self._type_name is None and self.publishers:
            with suppress(Refusal, ValueError):
                load(type_name := self.publishers[0].topic_type)
                self._type_name = type_name
        if self._type_name is None:
            return
        offers = {
            bytes(each.endpoint_gid): _qos_of(each.qos_profile)
            for each in (self.publishers if self.senses else ())
            if each.topic_type == self._type_name
        }
        latching_ids = {gid for gid, offer in offers.items() if offer.latched}
        if self._latching_ids - latching_ids:
            self._drop_latched(now, is_anyone_left=bool(self._latching_ids & latching_ids))
        self._latching_ids = latching_ids

        for qos in _subscriptions_for(set(offers.values())):
            self._wanted_at[qos] = now
            if qos not in self._inboxes:
                self._subscribe(self._type_name, qos)
        for qos in [qos for qos in self._inboxes if now - self._wanted_at[qos] > OVERLAP_S]:
            self._inboxes.pop(qos).close()

    def _drop_latched(self, now: float, *, is_anyone_left: bool) -> None:
        """Forget what was latched, after a publisher that latched has left.

        The subscription is then made again, so the other publishers repeat what they have kept.
        """
        for qos in [qos for qos in self._inboxes if qos.latched]:
            self._inboxes.pop(qos).close()
        for sense in self.senses:
            sense.on_publisher_left(now, was_last=not is_anyone_left)

    def _subscribe(self, type_name: str, qos: Qos) -> None:
        profile = QoSProfile(
            depth=DEPTH,
            reliability=ReliabilityPolicy["RELIABLE" if qos.reliable else "BEST_EFFORT"],
            durability=DurabilityPolicy["TRANSIENT_LOCAL" if qos.latched else "VOLATILE"],
        )
        self._inboxes[qos] = self._node.subscribe(load(type_name), self.name, profile)


def _qos_of(profile: Any) -> Qos:
    return Qos(
        reliable=profile.reliability == ReliabilityPolicy.RELIABLE,
        latched=profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    )


def _subscriptions_for(offers: set[Qos]) -> set[Qos]:
    """Return the QoS to subscribe with: one for all publishers, and one for those that latch."""
    wanted = {Qos(bool(offers) and all(each.reliable for each in offers), latched=False)}
    if latching := [each for each in offers if each.latched]:
        wanted.add(Qos(all(each.reliable for each in latching), latched=True))
    return wanted
