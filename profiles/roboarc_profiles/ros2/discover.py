"""Writes a starting settings file from what the live graph has."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from roboarc import RoboArcError, ValueSpec

from . import fields, nav2
from .process import START_S, Line, ask

ADVICE = "Keep what you need, and give all that moves one part the same resource."

# Every node has these, for its parameters, its log and its lifecycle.
HOUSEKEEPING = ("rcl_interfaces/", "type_description_interfaces/", "lifecycle_msgs/")


def discover(python: str, seconds: float) -> str:
    graph = ask(python, patience_s=START_S + seconds, op="survey", seconds=seconds)
    tables = [*_servers(graph, "actions"), *_servers(graph, "services"), *_topics(graph)]
    if not tables:
        raise RoboArcError(
            f"no action, service or plain topic was found in {seconds:g} s. Check that the robot"
            " is running and that ROS_DOMAIN_ID is its own, or give more --seconds."
        )
    head = f"# {ADVICE}\npython = {_toml(python)}"
    return "\n\n".join([head, *tables, *_rest(graph), *_nav2(graph)]) + "\n"


def _servers(graph: Line, kind: str) -> Iterator[str]:
    parts = ("goal", "result") if kind == "actions" else ("request", "response")
    for name, type_name in graph[kind].items():
        if type_name.startswith(HOUSEKEEPING):
            continue
        if type_name not in graph["types"]:
            yield f"# {name} is left out: its type, {type_name}, is not installed here."
            continue
        table = f"{kind}.{_toml(name.strip('/').replace('/', '.'))}"
        sent, answer = (fields.from_ros(graph["types"][type_name][part]) for part in parts)
        keys: dict[str, Any] = {"name": name, "type": type_name}
        if kind == "actions":
            keys["resources"] = [_slug(name.split("/")[1])]
        if "success" in answer and answer["success"].type == "boolean":
            keys["success"] = {"field": "success"}
        elif "error_code" in answer and answer["error_code"].type == "integer":
            keys |= {"success": {"field": "error_code", "equals": 0}, "reason": "error_code"}
        for key, specs in (("inputs", sent), ("outputs", answer)):
            keys |= {f"{key}.{each}": _spec(spec) for each, spec in specs.items()} or {key: {}}
        yield _table(table, keys)


def _topics(graph: Line) -> Iterator[str]:
    for name, type_name in graph["topics"].items():
        keys: dict[str, Any] = {"name": name, "type": type_name}
        message = graph["types"].get(type_name, {}).get("message", {})
        if type_name == "sensor_msgs/msg/BatteryState":
            keys |= {"field": "percentage", "scale": 100, "sense": "number"}
        elif list(message) == ["data"] and message["data"]["type"] not in ("list", "object"):
            keys["sense"] = message["data"]["type"]
        else:
            continue
        yield _table(f"topics.{_slug(name)}", keys)


def _rest(graph: Line) -> Iterator[str]:
    """As comments: a wrong guess would measure one part, and say that another had stopped."""
    found: list[dict[str, Any]] = [
        {"odometry": name}
        for name, type_name in graph["topics"].items()
        if type_name == "nav_msgs/msg/Odometry"
    ]
    found += [{"joint_states": name, "joints": each} for name, each in graph["joints"].items()]
    for keys in found:
        yield _commented("Name the resource that this measures.", _table("rest.RESOURCE", keys))


def _nav2(graph: Line) -> Iterator[str]:
    for name, type_name in graph["actions"].items():
        if type_name == nav2.TYPE:
            keys = {"name": name, "places.home": {"x": 0.0, "y": 0.0, "heading_deg": 0}}
            yield _commented(f"For named places, in place of {name} above.", _table("nav2", keys))


def _spec(spec: ValueSpec) -> Any:
    if spec.items:
        return {"type": "list", "items": _long_spec(spec.items)}
    if spec.fields:
        return {"type": "object", "fields": {n: _long_spec(s) for n, s in spec.fields.items()}}
    return spec.type


def _long_spec(spec: ValueSpec) -> Any:
    return _spec(spec) if spec.items or spec.fields else {"type": spec.type}


def _slug(name: str) -> str:
    return re.sub(r"\W", "_", name).strip("_").lower()


def _table(name: str, keys: dict[str, Any]) -> str:
    return "\n".join([f"[{name}]", *(f"{key} = {_toml(value)}" for key, value in keys.items())])


def _commented(advice: str, table: str) -> str:
    return "\n".join(f"# {line}" for line in (advice, *table.split("\n")))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_toml(each)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
