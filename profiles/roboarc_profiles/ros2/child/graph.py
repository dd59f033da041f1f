"""What the live graph has."""

from contextlib import suppress
from time import monotonic
from typing import Any

from rclpy.action.graph import get_action_server_names_and_types_by_node
from rclpy.qos import qos_profile_sensor_data

from .messages import Refusal, describe, did_you_mean, load, plain
from .node import Inbox, Node

JOINT_STATE = "sensor_msgs/msg/JointState"
BATTERY_STATE = "sensor_msgs/msg/BatteryState"


def why_absent(node: Any, noun: str, name: str, type_name: str) -> str:
    served = _served(node)[f"{noun}s"]
    if served.get(name, type_name) != type_name:
        return f"{name} has the type {served[name]}, not {type_name}. Mend `type`."
    return (
        f"No server of the {noun} {name} was found.{did_you_mean(name, served)}"
        " Start it, and check that ROS_DOMAIN_ID is the robot's."
        " `roboarc ros2 discover` shows what is there."
    )


def survey(node: Node, seconds: float) -> dict[str, Any]:
    """What is served and published, with each topic's joints and each battery's reading."""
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
                    charges[topic] = plain(message.percentage)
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
    """By node, since the graph's own lists also have what is only asked for."""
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
    return {name: types[0] for name, types in sorted(names_and_types) if "/_" not in name}
