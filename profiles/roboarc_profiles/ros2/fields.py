"""The fields of ROS messages, as a manifest's values."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec.structs import replace

from roboarc import ValueSpec

from .settings import Fields

Specs = dict[str, ValueSpec]

# What else a field of ROS may be declared as.
_ALSO = {"integer": {"duration_ms"}, "number": {"integer"}, "string": {"map_location"}}


def from_ros(described: Mapping[str, Any]) -> Specs:
    """Without the fields that no manifest can hold: empty messages, and those nested too deeply."""
    specs = {}
    for name, spec in described.items():
        with suppress(msgspec.ValidationError):
            specs[name] = msgspec.convert(spec, ValueSpec)
    return specs


def from_file(fields: Fields) -> Specs:
    return {
        name: msgspec.convert({"type": spec}, ValueSpec) if isinstance(spec, str) else spec
        for name, spec in fields.items()
    }


def always_given(spec: ValueSpec) -> ValueSpec:
    """A ROS message has all of its fields, so a later step may rely on each."""
    if spec.items:
        spec = replace(spec, items=always_given(spec.items))
    if spec.fields:
        spec = replace(spec, fields={name: always_given(s) for name, s in spec.fields.items()})
    return replace(spec, required=True)


def find(specs: Specs, path: str, where: str) -> ValueSpec:
    """The field at a dotted path. Raises ValueError if `where` has none."""
    name, _, below = path.partition(".")
    if name not in specs:
        raise ValueError(f"{where} has no field {name!r}.{choices(name, specs)}")
    return find(specs[name].fields or {}, below, f"{where}.{name}") if below else specs[name]


def check_declared(declared: Specs, actual: Specs, where: str, *, sent: bool) -> None:
    """Raises ValueError unless what the file declares is part of what ROS has."""
    for name, spec in declared.items():
        check_type(spec, find(actual, name, where), f"{where}.{name}", sent=sent)


def check_type(spec: ValueSpec, actual: ValueSpec, where: str, *, sent: bool) -> None:
    wide, narrow = (actual.type, spec.type) if sent else (spec.type, actual.type)
    if spec.type != actual.type and narrow not in _ALSO.get(wide, ()):
        raise ValueError(f"{where} has the type {actual.type}, not {spec.type}.")
    if spec.items and actual.items:
        check_type(spec.items, actual.items, f"{where}[]", sent=sent)
    check_declared(spec.fields or {}, actual.fields or {}, where, sent=sent)


def pick(specs: Specs, message: Mapping[str, Any]) -> dict[str, Any]:
    """The declared part of a message. Raises KeyError for a field that it lacks."""
    return {name: _pick(spec, message[name]) for name, spec in specs.items()}


def _pick(spec: ValueSpec, value: Any) -> Any:
    if spec.items:
        return [_pick(spec.items, each) for each in value]
    return pick(spec.fields, value) if spec.fields else value


def read(message: Any, path: str | None) -> Any:
    """The value at a dotted path, or None."""
    if path is None:
        return None
    for name in path.split("."):
        message = message.get(name) if isinstance(message, dict) else None
    return message


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {**under, **over}
    for name in under.keys() & over.keys():
        if isinstance(under[name], dict) and isinstance(over[name], dict):
            both[name] = merged(under[name], over[name])
    return both


def without(specs: Specs, fixed: Mapping[str, Any]) -> Specs:
    """The fields that are left for a workflow to give."""
    left = {}
    for name, spec in specs.items():
        if name not in fixed:
            left[name] = spec
        elif isinstance(fixed[name], dict) and (rest := without(spec.fields or {}, fixed[name])):
            left[name] = replace(spec, fields=rest)
    return left


def choices(name: str, known: Iterable[str]) -> str:
    names = list(known)
    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name[:80], names, 1))
    return f"{hint} There are: {', '.join(names) or 'none'}."
