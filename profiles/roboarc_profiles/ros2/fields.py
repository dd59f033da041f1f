"""The fields of ROS messages, as a manifest's values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from roboarc import ValueSpec

from ..names import choices
from .child import paths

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


def find(specs: Specs, path: str, where: str) -> ValueSpec:
    """The field at a path. Raises ValueError if `where` has none."""
    holder: Specs = {}
    spec = None
    for step in paths.steps(path):
        if spec and spec.items and (isinstance(step, int) or "name" in holder):
            spec, where = spec.items, f"{where}[{step}]"
            continue
        if spec and spec.items:
            raise ValueError(f"{where} is a list: name an item, as in `{where.split('.')[-1]}[0]`.")
        holder = specs if spec is None else spec.fields or {}
        if step not in holder:
            raise ValueError(f"{where} has no field {step!r}.{choices(str(step), holder)}")
        spec, where = holder[str(step)], f"{where}.{step}"
    assert spec is not None
    return spec


def leaves(specs: Specs, path: str = "") -> Iterator[tuple[str, ValueSpec]]:
    """Each field that is no object, with its path."""
    for name, spec in specs.items():
        if spec.fields:
            yield from leaves(spec.fields, f"{path}{name}.")
        elif spec.items and spec.items.fields:
            yield from leaves(spec.items.fields, f"{path}{name}[0].")
        else:
            yield path + name, spec


def check_type(spec: ValueSpec, actual: ValueSpec, where: str, *, sent: bool) -> None:
    """Raises ValueError unless what the file declares is part of what ROS has."""
    wide, narrow = (actual.type, spec.type) if sent else (spec.type, actual.type)
    if spec.type != actual.type and narrow not in _ALSO.get(wide, ()):
        raise ValueError(f"{where} has the type {actual.type}, not {spec.type}.")
    if spec.items and actual.items:
        check_type(spec.items, actual.items, f"{where}[]", sent=sent)
    for name, field in (spec.fields or {}).items():
        check_type(field, find(actual.fields or {}, name, where), f"{where}.{name}", sent=sent)


def read(message: Any, path: str | None) -> Any:
    """The value at a path, or None."""
    with suppress(LookupError, TypeError, AttributeError):
        return path and paths.follow(message, paths.steps(path))
    return None


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {**under, **over}
    for name in under.keys() & over.keys():
        if isinstance(under[name], dict) and isinstance(over[name], dict):
            both[name] = merged(under[name], over[name])
    return both
