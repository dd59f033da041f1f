"""Subscribes to a topic in the way that its publishers offer it."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from .messages import Refusal, load
from .node import Inbox, Node
from .rest import RestSensor
from .topics import TopicSense

LOOK_EVERY_S = 0.1
OVERLAP_S = 1.0  # A subscription outlives its use, while the one after it is being matched.
REPLAY_S = 0.1  # A latched publisher sends all that it has kept in one burst.
DEPTH = 50


class Qos(NamedTuple):
    reliable: bool
    latched: bool


ANY = Qos(reliable=False, latched=False)  # It hears what any publisher sends from now on.


class Feed:
    """One topic, for all that read it. With no `type_name`, the publisher's is taken.

    Senses get what is latched, and reliably where they can. Rest needs only new measurements.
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
        self._latchers: set[bytes] = set()
        self._replay: list[Any] | None = []  # None once it is over.
        self._replay_ends = math.inf
        self._look_due = 0.0

    def why_unheard(self) -> str | None:
        """What is wrong with its publishers, as the end of a sentence."""
        types = {each.topic_type for each in self.publishers}
        if not types:
            return "has no publisher"
        if self._type_name is None:
            return f"has the type {min(types)}, which is not installed here"
        if self._type_name not in types:
            return f"has the type {min(types)}, not {self._type_name}"
        return None

    def advance(self, now: float) -> None:
        for qos, inbox in self._inboxes.items():
            for message in inbox.take():
                self._hear(message, qos.latched, now)
        if self._replay and now >= self._replay_ends:
            for sense in self.senses:
                sense.on_replay(self._replay, len(self._latchers), now)
            self._replay = None
        if now >= self._look_due:
            self._look_due = now + LOOK_EVERY_S
            self._follow_publishers(now)

    def _follow_publishers(self, now: float) -> None:
        self.publishers = self._node.ros.get_publishers_info_by_topic(self.name)
        if self._type_name is None and self.publishers:
            with suppress(Refusal, ValueError):
                load(type_name := self.publishers[0].topic_type)
                self._type_name = type_name
        if self._type_name is None:
            return
        offers = {
            bytes(each.endpoint_gid): _offer(each.qos_profile)
            for each in (self.publishers if self.senses else ())
            if each.topic_type == self._type_name
        }
        latchers = {gid for gid, offer in offers.items() if offer.latched}
        if self._latchers - latchers:
            self._forget_what_was_latched(now)
        self._latchers = latchers

        for qos in _wanted(set(offers.values())):
            self._wanted_at[qos] = now
            if qos not in self._inboxes:
                self._subscribe(self._type_name, qos)
        for qos in [qos for qos in self._inboxes if now - self._wanted_at[qos] > OVERLAP_S]:
            self._inboxes.pop(qos).close()

    def _forget_what_was_latched(self, now: float) -> None:
        """A publisher has left. Those that remain repeat their word to a new subscription."""
        for qos in [qos for qos in self._inboxes if qos.latched]:
            self._inboxes.pop(qos).close()
        self._replay = None
        for sense in self.senses:
            sense.let_go(now)

    def _subscribe(self, type_name: str, qos: Qos) -> None:
        profile = QoSProfile(
            depth=DEPTH,
            reliability=ReliabilityPolicy["RELIABLE" if qos.reliable else "BEST_EFFORT"],
            durability=DurabilityPolicy["TRANSIENT_LOCAL" if qos.latched else "VOLATILE"],
        )
        if qos.latched:
            self._replay = []
        self._inboxes[qos] = self._node.subscribe(load(type_name), self.name, profile)

    def _hear(self, message: Any, latched: bool, now: float) -> None:
        if latched and self._replay is not None:
            if not self._replay:
                self._replay_ends = now + REPLAY_S
            self._replay.append(message)
            return
        for sense in self.senses:
            sense.on_message(message, now, latched=latched)
        for sensor in self.sensors:
            sensor.on_message(message, now)


def _offer(profile: Any) -> Qos:
    return Qos(
        reliable=profile.reliability == ReliabilityPolicy.RELIABLE,
        latched=profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    )


def _wanted(offers: set[Qos]) -> set[Qos]:
    """For those that latch, and for those that do not, the most that all of them offer."""
    return {
        Qos(
            all(other.reliable for other in offers if other.latched == offer.latched), offer.latched
        )
        for offer in offers
    } or {ANY}
