"""Rewords a decoder's complaint in a workflow author's terms: which node, which key, what to do."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import msgspec

from roboarc.contracts.manifest import CapabilityRef, ValueSpec, ValueType
from roboarc.contracts.text import clip, did_you_mean, quote
from roboarc.contracts.workflow import Condition, Node, Template, Workflow

Path = Sequence[str | int]

_NODE_TYPES: dict[Any, Any] = {kind.__struct_config__.tag: kind for kind in get_args(Node)}
_TYPE_UNDER_KEY = {
    "capability": CapabilityRef,
    "condition": Condition,
    "inputs": ValueSpec,
    "bind": Template,
}


def explain_shape(document: Any, error: msgspec.ValidationError) -> str:
    cause, _, where = str(error).rpartition(" - at ") if " - at " in str(error) else (error, "", "")
    # msgspec writes `[...]` for any key of a mapping, so the path ends at that mapping.
    steps = re.findall(r"\.([\w$]+)|\[(\d+)\]", where.partition("[...]")[0])
    path = [key or int(index) for key, index in steps]
    return f"{_place(document, path)}: {_reword(str(cause), document, path)}"


def place_of_refused(document: Any) -> str:
    """Where the first value is that the JSON parser replaced with an error, and that error."""
    path, error = next(_errors_in(document, ()))
    return f"{_place(document, path)}: {clip(str(error), 120)}"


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
        is_node = depth and path[depth - 1] not in ("capability", "args", "bind", "inputs")
        if is_node and isinstance(value, dict) and isinstance(value.get("id"), str):
            node, rest = f"node {quote(value['id'])}", path[depth:]
    keys = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in rest)
    return ", ".join(filter(None, [node, clip(keys.removeprefix("."), 120)])) or "top level"


def _reword(cause: str, document: Any, path: Path) -> str:
    value, key = _values_along(document, path)[-1], path[-1] if path else None
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        kind = _TYPE_UNDER_KEY.get(str(key)) or (_NODE_TYPES[value["type"]] if path else Workflow)
        keys = kind.__struct_encode_fields__
        return f"unknown key {quote(found[1])}.{_offer(found[1], keys)}"
    if found := re.fullmatch(r"Object missing required field `(.*)`", cause):
        return f"the key {found[1]!r} is missing."
    if key == "type" and isinstance(value, str):
        return f"unknown node type {quote(value)}.{_offer(value, list(_NODE_TYPES))}"
    if key == "workflow_schema_version":
        return f"this RoboArc reads versions 1 and 2, not {quote(value)}."
    if found := re.fullmatch(r"Invalid enum value '(.*)'", cause):
        choices = get_args(ValueType if key == "inputs" else Condition.__annotations__["op"])
        return f"unknown value {quote(found[1])}.{_offer(found[1], choices)}"
    if "matching regex" in cause and key == "inputs":
        return "an input's name has letters, digits and '_', and does not start with a digit."
    if "matching regex" in cause:
        return "an id is a letter, then up to 127 letters, digits, '.', '_' or '-'."
    return clip(cause[:1].lower() + cause[1:].replace("`", ""), 200) + "."


def _offer(name: str, choices: Sequence[str]) -> str:
    return did_you_mean(name, choices) or f" Use one of: {', '.join(choices)}."
