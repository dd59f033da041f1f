"""The child's ROS node, and what it can see of the graph."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

import rclpy
from rclpy.action.graph import get_action_server_names_and_types_by_node
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions

from .messages import Refusal, describe, did_you_mean, load, to_plain

# With no log file, ROS needs no home folder, which a service's user may lack.
ARGUMENTS = ["--ros-args", "--disable-external-lib-logs"]

JOINT_STATE = "sensor_msgs/msg/JointState"
BATTERY_STATE = "sensor_msgs/msg/BatteryState"


class Node:
    """Two rclpy nodes: `ros` for the servers, and a second one that only reads topics.

    A server's answer wakes `spin`. A topic's message does not, and waits in an `Inbox`. That is
    because rclpy's executor builds its wait set again for each message: beside Nav2's actions,
    odometry at 200 Hz cost 39% of a core that way.
    """

    def __init__(self, context: Any, name: str) -> None:
        options = {"context": context, "enable_rosout": False, "start_parameter_services": False}
        self.ros = rclpy.create_node(name, **options)
        self._reader = rclpy.create_node(f"{name}_reader", **options)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.ros)

    def spin(self, at_most_s: float) -> None:
        """Wait for one answer of a server, or another wake-up, and handle it."""
        self._executor.spin_once(at_most_s)

    def subscribe(self, message_class: Any, topic: str, qos: Any) -> "Inbox":
        subscription = self._reader.create_subscription(message_class, topic, lambda _: None, qos)
        return Inbox(self._reader, subscription, qos.depth)

    def close(self) -> None:
        self._reader.destroy_node()
        self.ros.destroy_node()


class Inbox:
    """A subscription whose messages wait until they are taken."""

    def __init__(self, reader: Any, subscription: Any, depth: int) -> None:
        self._reader, self._subscription, self._depth = reader, subscription, depth

    def take(self) -> list[tuple[Any, float]]:
        """Return the new messages, each with the time when it was sent, by its sender's clock."""
        messages: list[tuple[Any, float]] = []
        handle, kind = self._subscription.handle, self._subscription.msg_type
        with handle:  # As the executor does. The depth bounds the time spent on a flood.
            while len(messages) < self._depth and (got := handle.take_message(kind, False)):
                messages.append((got[0], got[1]["source_timestamp"] / 1e9))
        return messages

    def close(self) -> None:
        self._reader.destroy_subscription(self._subscription)


@contextmanager
def open_node(suffix: str = "") -> Iterator[Node]:
    """Join the ROS graph for the length of the block. Raise `Refusal` if ROS does not start."""
    context = rclpy.Context()
    try:
        rclpy.init(args=ARGUMENTS, context=context, signal_handler_options=SignalHandlerOptions.NO)
        node = Node(context, f"roboarc_{os.getpid()}{suffix}")
    except RuntimeError as error:
        raise Refusal(
            f"ROS could not start: {error}. Check ROS_DOMAIN_ID, ROS_HOME and RMW_IMPLEMENTATION."
        ) from None
    try:
        yield node
    finally:
        node.close()
        context.shutdown()


def why_absent(node: Any, noun: str, name: str, type_name: str) -> str:
    """Return a message on why a server was not found. `noun` is "action" or "service"."""
    served = _served(node)[f"{noun}s"]
    if served.get(name, type_name) != type_name:
        return f"{name} has the type {served[name]}, not {type_name}. Mend `type`."
    return (
        f"No server of the {noun} {name} was found.{did_you_mean(name, served)}"
        " Start it, and check that ROS_DOMAIN_ID is the robot's."
        " `roboarc ros2 discover` shows what is there."
    )


def survey(node: Node, seconds: float) -> dict[str, Any]:
    """Listen for `seconds`, and return the graph's actions, services and topics for `discover`.

    The answer also has the fields of their types, the joints of each topic of joint states, and the
    reading of each battery.
    """
    joints: dict[str, dict[str, None]] = {}
    charges: dict[str, float | None] = {}
    inboxes: dict[str, Inbox] = {}
    deadline = monotonic() + seconds
    while monotonic() < deadline:
        node.spin(0.05)
        for topic, type_name in _published(node.ros).items():
            if type_name not in (JOINT_STATE, BATTERY_STATE):
                continue
            if topic not in inboxes:
                inboxes[topic] = node.subscribe(load(type_name), topic, qos_profile_sensor_data)
            for message, _ in inboxes[topic].take():
                if type_name == BATTERY_STATE:
                    charges[topic] = to_plain(message.percentage)
                else:
                    joints.setdefault(topic, {}).update(dict.fromkeys(message.name))

    found = {**_served(node.ros), "topics": _published(node.ros)}
    types = {}
    for type_name in {each for named in found.values() for each in named.values()}:
        with suppress(Refusal, ValueError):  # Its package is on the robot, and not here.
            types[type_name] = describe(type_name)
    names = {topic: list(each) for topic, each in joints.items()}
    return {**found, "types": types, "joints": names, "charges": charges}


def _served(node: Any) -> dict[str, dict[str, str]]:
    """Return the type of each action and service that has a server.

    Each node is asked, since the graph's own lists also have names that only a client uses.
    """
    actions, services = [], []
    for name in node.get_node_names_and_namespaces():
        with suppress(RuntimeError):  # The node has just left.
            actions += get_action_server_names_and_types_by_node(node, *name)
            services += node.get_service_names_and_types_by_node(*name)
    return {"actions": _visible(actions), "services": _visible(services)}


def _published(node: Any) -> dict[str, str]:
    topics = _visible(node.get_topic_names_and_types())
    return {name: each for name, each in topics.items() if node.count_publishers(name)}


def _visible(names_and_types: list[tuple[str, list[str]]]) -> dict[str, str]:
    """Return the first type of each name, without ROS's hidden names."""
    return {name: types[0] for name, types in sorted(names_and_types) if "/_" not in name}
