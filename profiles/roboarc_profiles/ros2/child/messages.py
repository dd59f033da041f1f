"""Converts ROS types and messages to and from plain data."""

import math
import pkgutil
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from typing import Any, NamedTuple

MAX_LIST_ITEMS = 10_000

_PARTS = {"action": ("Goal", "Result", "Feedback"), "srv": ("Request", "Response")}
_BYTES = ("octet", "char")
_LIST = re.compile(r"sequence<(.+?)(?:, (\d+))?>|(.+)\[(\d+)\]")


class Refusal(Exception):
    """A mistake that the user can mend. Its message is shown as it is."""


class _List(NamedTuple):
    """A list's type: the type of its items, and the limits of its length."""

    item: str
    shortest: int
    longest: float


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, list(choices), 1))


def load(type_name: str) -> Any:
    """Import the class of `package/kind/Name`. Raise `Refusal` if it is not installed."""
    package, kind, name = type_name.split("/")
    try:
        module = import_module(f"{package}.{kind}")
    except ImportError:
        installed = [each.name for each in pkgutil.iter_modules() if each.ispkg]
        hint = "" if package in installed else did_you_mean(package, installed)
        raise Refusal(
            f"ROS has no type {type_name}: no package {package!r} with {kind} types is installed."
            f"{hint} Install it, or source the workspace that builds it."
        ) from None
    names = [each for each in vars(module) if each[0].isupper() and "_" not in each]
    if name not in names:
        hint = did_you_mean(name, names) or f" It has: {', '.join(names)}."
        raise Refusal(f"ROS has no type {type_name}: {package} has no {kind} {name!r}.{hint}")
    return getattr(module, name)


def describe_all(type_names: Iterable[str]) -> dict[str, Any]:
    return {name: describe(name) for name in type_names}


def describe(type_name: str) -> dict[str, Any]:
    """Return each part of a type, such as `goal`, with its fields as a manifest writes them."""
    loaded = load(type_name)
    parts = _PARTS.get(type_name.split("/")[1])
    if parts is None:
        return {"message": _field_specs(loaded)}
    described = {part.lower(): _field_specs(getattr(loaded, part)) for part in parts}
    return {**described, "constants": _constants(getattr(loaded, parts[1]))}


def build(message_class: Any, values: Mapping[str, Any], *, whole: bool) -> Any:
    """Make a ROS message from plain values. Raise `Refusal` if they do not fit.

    Pass `whole=False` if arguments may still add to the values. Quaternions and durations are then
    not checked.
    """
    message = _fill(message_class(), values)
    if whole:
        _check_whole(message, values, "")
    return message


def _check_whole(value: Any, given: Any, path: str) -> None:
    """Refuse a quaternion whose length is not 1, and an empty duration."""
    kind = type(value).__name__
    if kind == "Quaternion" and abs(math.hypot(value.x, value.y, value.z, value.w) - 1) > 0.05:
        raise Refusal(f"the field {path!r} is {given}, which is no quaternion of length 1.")
    if kind == "Duration" and not given:
        raise Refusal(f"the field {path!r} is empty. Give its `sec`.")
    if isinstance(given, dict):
        for name, each in given.items():
            _check_whole(getattr(value, name), each, f"{path}.{name}".lstrip("."))
    elif isinstance(given, list) and given and isinstance(given[0], dict):
        for number, each in enumerate(given):
            _check_whole(value[number], each, f"{path}[{number}]")


def _fill(message: Any, values: Mapping[str, Any], path: str = "") -> Any:
    """Set the message's fields, and check each value first.

    rclpy leaves the checks to C code, where a mistake ends the process.
    """
    types = message.get_fields_and_field_types()
    for name, value in values.items():
        if name not in types:
            raise Refusal(f"there is no field {path + name!r}.{did_you_mean(name, types)}")
        setattr(message, name, _to_ros(value, types[name], path + name))
    return message


def to_plain(value: Any) -> Any:
    """Convert a ROS value to data that JSON can carry.

    NaN, infinity, an integer over 63 bits and a list that is too long become None. In a message,
    such a field is left out.
    """
    if hasattr(value, "get_fields_and_field_types"):
        fields = {
            name: to_plain(getattr(value, name)) for name in value.get_fields_and_field_types()
        }
        return {name: each for name, each in fields.items() if each is not None}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, int):
        return value if abs(value) < 2**63 else None
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value[0]
    if not hasattr(value, "__len__"):  # An item of one of NumPy's arrays.
        return to_plain(value.item())
    if len(value) > MAX_LIST_ITEMS:
        return None
    items = [to_plain(each) for each in (value.tolist() if hasattr(value, "tolist") else value)]
    return None if None in items else items


def stamp_of(message: Any) -> float:
    """Return the message's stamp in seconds of the robot's clock, or 0 if it has none."""
    stamp = getattr(getattr(message, "header", message), "stamp", None)
    return float(stamp.sec + stamp.nanosec / 1e9) if stamp and hasattr(stamp, "sec") else 0.0


def _field_specs(message_class: Any) -> dict[str, Any]:
    """Return the spec of each field, with the type's own default where that is not zero."""
    blank, specs = _blank(message_class), {}
    for name, field_type in message_class.get_fields_and_field_types().items():
        specs[name] = _spec(field_type)
        if isinstance(default := getattr(blank, name), int | float) and to_plain(default):
            specs[name]["default"] = default
    return specs


def _blank(message_class: Any) -> Any:
    """Make an empty message.

    A quaternion is all zeros, or its default `w` of 1 would mix with the parts that are given.
    """
    return message_class(w=0.0) if message_class.__name__ == "Quaternion" else message_class()


def _constants(message_class: Any, path: str = "") -> dict[str, int]:
    """Return the integer constants of a type and of the types in it, such as `result.SUCCESS`."""
    named = {name: getattr(message_class, name) for name in dir(message_class) if name.isupper()}
    found = {path + name: value for name, value in named.items() if type(value) is int}
    for name, field_type in message_class.get_fields_and_field_types().items():
        if "/" in field_type and not _as_list(field_type):
            found |= _constants(_nested(field_type), f"{path}{name}.")
    return {name: value for name, value in found.items() if not name.endswith("__DEFAULT")}


def _spec(field_type: str) -> dict[str, Any]:
    if listed := _as_list(field_type):
        # A list of a fixed length is all zeros unless it is given.
        return {"type": "list", "items": _spec(listed.item), "required": listed.shortest > 0}
    if "/" in field_type:
        return {"type": "object", "fields": _field_specs(_nested(field_type))}
    if "string" in field_type:
        return {"type": "string"}
    if field_type == "boolean":
        return {"type": "boolean"}
    if limits := _integer_limits(field_type):
        if "64" in field_type:  # Those limits are not exact as floats.
            return {"type": "integer"}
        return {"type": "integer", "minimum": limits[0], "maximum": limits[1]}
    return {"type": "number"}


def _to_ros(value: Any, field_type: str, path: str) -> Any:
    """Convert a plain value for a field of this type. Raise `Refusal` if it does not fit."""
    if listed := _as_list(field_type):
        if type(value) is list and listed.shortest <= len(value) <= listed.longest:
            return [_to_ros(each, listed.item, f"{path}[{n}]") for n, each in enumerate(value)]
    elif "/" in field_type:
        if type(value) is dict:
            return _fill(_blank(_nested(field_type)), value, f"{path}.")
    elif "string" in field_type:
        bound = re.search(r"\d+", field_type)
        if type(value) is str and not (bound and len(value.encode()) > int(bound[0])):
            return value
    elif field_type == "boolean":
        if type(value) is bool:
            return value
    elif limits := _integer_limits(field_type):
        if type(value) is int and limits[0] <= value <= limits[1]:
            return bytes([value]) if field_type == "octet" else value
    elif type(value) in (int, float) and (field_type != "float" or abs(value) < 3.4e38):
        return float(value)
    raise Refusal(f"the field {path!r} is a {field_type}, which cannot hold {value!r:.80}.")


def _as_list(field_type: str) -> _List | None:
    if (match := _LIST.fullmatch(field_type)) is None:
        return None
    item, bound, fixed_item, size = match.groups()
    if size:
        return _List(fixed_item, int(size), int(size))
    return _List(item, 0, int(bound) if bound else math.inf)


def _nested(field_type: str) -> Any:
    return load(field_type.replace("/", "/msg/"))


def _integer_limits(field_type: str) -> tuple[int, int] | None:
    match = re.fullmatch(r"(u?)int(\d+)", "uint8" if field_type in _BYTES else field_type)
    if match is None:
        return None
    span = 2 ** int(match[2])
    return (0, span - 1) if match[1] else (-span // 2, span // 2 - 1)
