"""Rewords a decoder's complaint in a workflow author's terms: which node, which key, what to do."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import msgspec

from roboarc.contracts.manifest import CapabilityRef, ValueSpec, ValueType
from roboarc.contracts.text import clip, did_you_mean, quote
from roboarc.contracts.workflow import Condition, Node, Reference, Template, Workflow

Path = Sequence[str | int]

_NODE_TYPES: dict[Any, Any] = {kind.__struct_config__.tag: kind for kind in get_args(Node)}
_STRUCT_UNDER_KEY = {"capability": CapabilityRef, "condition": Condition}
_STRUCT_IN_MAPPING = {"inputs": ValueSpec, "bind": Template}


def explain_shape(document: Any, error: msgspec.ValidationError) -> str:
    cause, path = _locate(document, str(error))
    return f"{_place(document, path)}: {_reword(cause, document, path)}"


def place_of_refused(document: Any) -> str:
    """Where the first value is that the JSON parser replaced with an error, and that error."""
    path, error = next(_errors_in(document, ()))
    return f"{_place(document, path)}: {clip(str(error), 120)}"


def _locate(document: Any, complaint: str) -> tuple[str, Path]:
    found = re.fullmatch(r"(.*) - at (?:`key` in )?`\$([^`]*)`", complaint, re.DOTALL)
    # An unknown key at the top can itself read like a place.
    if not found or any(complaint.endswith(f"unknown field `{key}`") for key in document):
        return complaint, []
    path: list[str | int] = []
    for key, index in re.findall(r"\.([\w$]+)|\[(\d+|\.\.\.)\]", found[2]):
        if index == "...":  # msgspec does not say which key of a mapping.
            path.append(_first_misfit(_values_along(document, path)[-1], path[-1]))
        else:
            path.append(key or int(index))
    return found[1], path


def _first_misfit(mapping: dict[str, Any], under: str | int) -> str:
    for name, value in mapping.items():
        try:
            msgspec.convert(value, ValueSpec if under == "inputs" else Reference | Template)
        except msgspec.ValidationError:
            return name
    raise AssertionError("msgspec refused a mapping whose values all fit")


def _errors_in(value: Any, path: Path) -> Iterator[tuple[Path, ValueError]]:
    if isinstance(value, ValueError):
        yield path, value
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _errors_in(inner, (*path, step))


def _values_along(document: Any, path: Path) -> list[Any]:
    values = [document]
    for step in path:
        values.append(values[-1][step])
    return values


def _place(document: Any, path: Path) -> str:
    """The innermost node that has an id, and the way on from there."""
    node, rest = "", path
    for depth, value in enumerate(_values_along(document, path)):
        is_node = depth and not {"capability", "args", "bind", "inputs"} & {*path[:depth]}
        if is_node and isinstance(value, dict) and isinstance(value.get("id"), str):
            node, rest = f"node {quote(value['id'])}", path[depth:]
    keys = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in rest)
    return ", ".join(filter(None, [node, clip(keys.removeprefix("."), 120)])) or "top level"


def _reword(cause: str, document: Any, path: Path) -> str:
    value, key = _values_along(document, path)[-1], path[-1] if path else None
    in_inputs = bool(path) and path[0] == "inputs"
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        keys = _struct_at(path, value).__struct_encode_fields__
        return f"unknown key {quote(found[1])}.{_offer(found[1], keys)}"
    if found := re.fullmatch(r"Object missing required field `(.*)`", cause):
        return f"the key {found[1]!r} is missing."
    if key == "type" and isinstance(value, str) and not in_inputs:
        return f"unknown node type {quote(value)}.{_offer(value, list(_NODE_TYPES))}"
    if path == ["workflow_schema_version"]:
        return f"this RoboArc reads versions 1 and 2, not {quote(value)}."
    if found := re.fullmatch(r"Invalid enum value '(.*)'", cause):
        choices = get_args(ValueType if in_inputs else Condition.__annotations__["op"])
        return f"unknown value {quote(found[1])}.{_offer(found[1], choices)}"
    if "matching regex" in cause and in_inputs:
        return "an input's name has letters, digits and '_', and does not start with a digit."
    if "matching regex" in cause:
        return "an id is a letter, then up to 127 letters, digits, '.', '_' or '-'."
    return clip(cause[:1].lower() + cause[1:].replace("`", ""), 200).rstrip(".") + "."


def _struct_at(path: Path, value: Any) -> Any:
    if not path:
        return Workflow
    in_mapping = _STRUCT_IN_MAPPING.get(str(path[-2])) if len(path) > 1 else None
    return in_mapping or _STRUCT_UNDER_KEY.get(str(path[-1])) or _NODE_TYPES[value["type"]]


def _offer(name: str, choices: Sequence[str]) -> str:
    return did_you_mean(name, choices) or f" Use one of: {', '.join(choices)}."
