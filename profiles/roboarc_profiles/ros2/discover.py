"""Writes a first settings file from the live graph, with "?" for what the graph cannot tell."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from roboarc import RoboArcError, ValueSpec

from . import nav2
from .operation import HOW_TO_READ, HOW_TO_SHARE, HOW_TO_TOLERATE, TRAJECTORY, has_success_flag
from .plan import BATTERY, HOW_TO_SCALE, unique_name
from .ports import Specs, from_ros, leaves
from .process import START_S, ask_child
from .settings import UNSETTLED

ADVICE = (
    f'Delete what you do not need. A table with a "{UNSETTLED}" cannot be used until you have'
    " replaced that."
)

PLACES = "[nav2.places]\n# Each is NAME = [x, y, yaw], in metres and radians, in the frame `map`."

# Every node has these, for its parameters, its log and its lifecycle.
HOUSEKEEPING = ("rcl_interfaces/", "type_description_interfaces/", "lifecycle_msgs/")
PLAINLY_PERCENT = 2  # A charge above this is no fraction.

Graph = dict[str, Any]  # What child/node.py's `survey` returns.


class Commented(NamedTuple):
    """A TOML value with a comment above it. If the value is None, only the comment is written."""

    value: Any
    comment: str


def discover(python: str, seconds: float) -> str:
    """Listen to the graph for `seconds`, and return the text of a settings file."""
    graph = ask_child(python, patience_s=START_S + seconds, op="survey", seconds=seconds)
    navigators = [name for name, each in graph["actions"].items() if each == nav2.TYPE]
    # With several, which of them is this robot's is the user's to say.
    is_plain = len(navigators) == 1 and nav2.TYPE in graph["types"]
    navigator = navigators[0] if is_plain else None
    tables = [_table("nav2", _nav2(graph, navigator)), PLACES] if navigator else []
    tables += [*_servers(graph, navigator), *_topics(graph)]
    if not tables and not navigators:
        raise RoboArcError(
            f"no action, service or plain topic was found in {seconds:g} s. Check that the robot"
            " is running and that ROS_DOMAIN_ID is its own, or give more --seconds."
        )
    for name in navigators if navigator is None else ():
        table = _table("nav2", _nav2(graph, name))
        tables.append(_commented_out("Use this, if it is your robot's navigator.", table))
    head = f"{_comment(ADVICE)}\npython = {_toml(python)}"
    return "\n\n".join([head, *tables, *_rest(graph, navigator)]) + "\n"


def _nav2(graph: Graph, navigator: str) -> dict[str, Any]:
    """Return the keys of `[nav2]` for this navigator."""
    keys: dict[str, Any] = {"name": navigator}
    if (odometry := nav2.in_namespace_of(navigator, "odom")) in _odometries(graph):
        keys["odometry"] = odometry
    else:
        others = ", ".join(_odometries(graph)) or "none"
        comment = (
            f"Nothing publishes {odometry}, so give this robot's `odometry`. There are: {others}."
        )
        keys["odometry"] = Commented(None, comment)
    if dock_type := graph["actions"].get(nav2.in_namespace_of(navigator, "dock_robot")):
        comment = "For navigation.dock and navigation.undock, list the docks of the docking server."
        keys["docks"] = Commented([], comment)
        keys["docking_package"] = dock_type.partition("/")[0]
    return keys


def _servers(graph: Graph, navigator: str | None) -> Iterator[str]:
    """Yield a table for each action and service, but for housekeeping and navigators."""
    ids = nav2.capability_ids() if navigator else []
    for kind in ("actions", "services"):
        for name, type_name in graph[kind].items():
            if type_name.startswith(HOUSEKEEPING) or type_name == nav2.TYPE:
                continue
            if type_name not in graph["types"]:
                yield f"# {name} is left out: its type, {type_name}, is not installed here."
                continue
            is_mover = navigator is not None and nav2.moves_the_base(navigator, name)
            resources = [nav2.RESOURCE] if is_mover else Commented(UNSETTLED, HOW_TO_SHARE)
            keys = {"name": name, "type": type_name, "resources": resources}
            keys |= _result_and_field_keys(graph["types"][type_name])
            if type_name == TRAJECTORY:
                keys["fixed"] = Commented(None, HOW_TO_TOLERATE)
            ids.append(unique_name(name.strip("/_").replace("/", ".")[:120], ids))
            yield _table(f"{kind}.{_toml(ids[-1])}", keys)


def _result_and_field_keys(described: dict[str, Any]) -> dict[str, Any]:
    """Return a server's keys `success`, `reason`, `inputs` and `outputs`."""
    parts = ("goal", "result") if "goal" in described else ("request", "response")
    sent, answer = (from_ros(described[part]) for part in parts)
    keys: dict[str, Any] = {}
    if has_success_flag(answer):
        keys["success"] = {"field": "success"}
    elif telling := _may_tell_of_failure(answer):
        named = ", ".join(f"{name} = {value}" for name, value in described["constants"].items())
        comment = f"The result has {', '.join(telling)}. {HOW_TO_READ}"
        keys["success"] = Commented(
            UNSETTLED, f"{comment} Its type names {named}." if named else comment
        )
    if "error_code" in answer and answer["error_code"].type == "integer":
        keys["reason"] = "error_code"
    for key, specs in (("inputs", sent), ("outputs", answer)):
        keys |= {f"{key}.{name}": _spec(spec) for name, spec in specs.items()} or {key: {}}
    return keys


def _may_tell_of_failure(answer: Specs) -> list[str]:
    """Return the result's fields that could report a failure: all but measurements and times.

    The names are not used, since a name is no safe guide to a meaning.
    """
    return [
        path
        for path, spec in leaves(answer)
        if (spec.items or spec).type != "number"
        and not re.search(r"\.(sec|nanosec|frame_id)$", path)
    ]


def _topics(graph: Graph) -> Iterator[str]:
    """Yield a table for each battery, and for each topic that carries one plain value."""
    senses: list[str] = []
    for name, type_name in graph["topics"].items():
        keys: dict[str, Any] = {"name": name, "type": type_name}
        message = graph["types"].get(type_name, {}).get("message", {})
        if name.endswith("/robot_description"):  # A whole URDF.
            continue
        if type_name == BATTERY:
            keys |= {"field": "percentage", "scale": _scale(graph["charges"].get(name))}
            keys |= {"minimum": 0, "maximum": 100, "sense": "number"}
        elif list(message) == ["data"] and message["data"]["type"] not in ("list", "object"):
            keys["sense"] = message["data"]["type"]
        else:
            continue
        senses.append(unique_name(re.sub(r"\W", "_", name).strip("_").lower()[:60], senses))
        yield _table(f"topics.{senses[-1]}", keys)


def _scale(charge: float | None) -> Commented:
    """Return a battery's `scale`, which is settled only if the reading is plainly in percent.

    A reading of 0.6 is 60% from one robot, and next to nothing from another.
    """
    if charge is not None and PLAINLY_PERCENT < charge <= 100:
        return Commented(1, f"It read {charge:.3g}, so it is in percent.")
    seen = "It gave no reading" if charge is None else f"It read {charge:.3g}"
    return Commented(UNSETTLED, f"{seen}. {HOW_TO_SCALE}")


def _rest(graph: Graph, navigator: str | None) -> Iterator[str]:
    """Yield a table for each topic that could measure rest.

    They are commented out: a wrong guess would measure one part, and say that another had stopped.
    """
    in_use = navigator and nav2.in_namespace_of(navigator, "odom")
    odometries = _odometries(graph)
    found: list[dict[str, Any]] = [{"odometry": name} for name in odometries if name != in_use]
    for name, type_name in graph["topics"].items():
        message = graph["types"].get(type_name, {}).get("message", {})
        if message.keys() & {"pose", "theta"} and not odometries:
            found.append({"pose": name})
    found += [{"joint_states": name, "joints": each} for name, each in graph["joints"].items()]
    for keys in found:
        yield _commented_out("Name the resource that this measures.", _table("rest.RESOURCE", keys))


def _odometries(graph: Graph) -> list[str]:
    return [name for name, each in graph["topics"].items() if each == "nav_msgs/msg/Odometry"]


def _spec(spec: ValueSpec) -> Any:
    """Return a spec as the settings write it: just the type's name, if there is no more to say."""
    table = _long_spec(spec)
    return table["type"] if len(table) == 1 else table


def _long_spec(spec: ValueSpec) -> dict[str, Any]:
    table: dict[str, Any] = {"type": spec.type}
    if spec.required:
        table["required"] = True
    if spec.default is not None:
        table["default"] = spec.default
    if spec.items:
        table["items"] = _long_spec(spec.items)
    if spec.fields:
        table["fields"] = {name: _long_spec(each) for name, each in spec.fields.items()}
    return table


def _table(name: str, keys: dict[str, Any]) -> str:
    lines = [f"[{name}]"]
    for key, given in keys.items():
        value, comment = given if isinstance(given, Commented) else (given, None)
        lines += [_comment(comment)] if comment else []
        lines += [f"{key} = {_toml(value)}"] if value is not None else []
    return "\n".join(lines)


def _comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in textwrap.wrap(text, 98))


def _commented_out(advice: str, table: str) -> str:
    return "\n".join(f"# {line}" for line in (advice, *table.split("\n")))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_toml(each)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
