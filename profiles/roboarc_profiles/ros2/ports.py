"""A capability's inputs and outputs, and where each of them lies in a ROS message.

ROS fills a number that nobody gives with zero, and a robot goes there. So each number of a goal is
a required input, unless the settings give it, or list it as `optional`.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from roboarc import ValueSpec, convert

from ..names import suggest_names
from .child import paths
from .settings import Fields, Server

Specs = dict[str, ValueSpec]

# For each type, the narrower types whose values it can also hold.
_ALSO = {"integer": {"duration_ms"}, "number": {"integer"}, "string": {"map_location"}}


_ZERO_UNLESS_GIVEN = ("number", "integer", "duration_ms", "boolean", "object")
_TIME = {"sec", "nanosec"}
_TIMES_THAT_MAY_BE_ZERO = re.compile(
    "stamp|tolerance|timeout|allowance"
)  # Zero: now, or a default.


class Ports:
    """The inputs, or the outputs, of one capability.

    `specs` are what a workflow sees. Each stands for the ROS field of the same name, unless
    `field_paths` gives it another.
    """

    def __init__(self, specs: Specs, field_paths: Mapping[str, str] | None = None) -> None:
        self.specs = specs
        self._field_paths = {name: (field_paths or {}).get(name, name) for name in specs}

    @classmethod
    def declared(cls, table: Fields, key: str) -> "Ports":
        """Read `inputs` or `outputs` of the settings, as `key` says. Raise ValueError if wrong."""
        specs: Specs = {}
        field_paths: dict[str, str] = {}
        for name, declaration in _declarations(table):
            try:
                if "field" in declaration:
                    paths.split(field_paths.setdefault(name, str(declaration.pop("field"))))
                    if "." in name:
                        raise ValueError("with `field`, give it a name with no dot")
                elif "[" in name:
                    raise ValueError('name it, as in NAME = { field = "data[0]", type = "number" }')
                specs = _joined(specs, _nested(name, convert(declaration, ValueSpec)))
            except (ValueError, msgspec.ValidationError) as error:
                raise ValueError(f"in {key}.{name[:200]}: {error}") from None
        return cls(specs, field_paths)

    def check_against(self, actual: Specs, where: str, *, sent: bool) -> None:
        """Raise ValueError unless each port fits a field of the real type."""
        for name, path in self._field_paths.items():
            field = find(actual, path, where)
            check_type(self.specs[name], field, f"{where}.{path}", sent=sent)

    # As inputs

    def with_required(self, server: Server) -> "Ports":
        """Return these inputs, with each made required that would otherwise be sent as zero.

        Raise ValueError if an input is one item of a list, or two are the same field.
        """
        for path in self._field_paths.values():
            if not all(isinstance(part, str) for part in paths.split(path)) or "[" in path:
                raise ValueError(f"an input cannot be one item, as {path} is: declare the list.")
        self._as_fields()  # Raises if two are the same field.
        specs = {
            name: _with_required(self.specs[name], path, server)
            for name, path in self._field_paths.items()
        }
        return Ports(specs, self._field_paths)

    def unset_fields(self, actual: Specs, server: Server) -> list[str]:
        """Return the paths of the numbers and flags that no argument or setting is sure to give."""
        return list(_unset_fields(actual, self._as_fields(), "", server))

    def is_set_or_optional(self, field: str, server: Server) -> bool:
        """Return whether a top-level field is always given, or is listed in `optional`."""
        spec = self._as_fields().get(field)
        is_given = spec is not None and (spec.required or bool(spec.default))
        return is_given or field in server.fixed or _is_optional(field, server)

    def message(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Put each argument at its field's path."""
        message: dict[str, Any] = {}
        for name, value in args.items():
            for part in reversed(self._field_paths[name].split(".")):
                value = {part: value}
            message = merged(message, value)
        return message

    def _as_fields(self) -> Specs:
        """Return the specs nested as the message's fields are. Raise ValueError on a clash."""
        specs: Specs = {}
        for name, path in self._field_paths.items():
            specs = _joined(specs, _nested(path, self.specs[name]))
        return specs

    # As outputs

    def as_outputs(self) -> Specs:
        """Return the specs with all required, since a ROS message always has all its fields."""
        return {name: _all_required(spec) for name, spec in self.specs.items()}

    def pick(self, message: Mapping[str, Any]) -> dict[str, Any]:
        """Return the outputs from a message. Raise KeyError for a field that it lacks."""
        picked = {}
        for name, path in self._field_paths.items():
            if (value := read(message, path)) is None:
                raise KeyError(path)
            picked[name] = _pick(self.specs[name], value)
        return picked


def from_ros(described: Mapping[str, Any]) -> Specs:
    """Convert the child's description of some fields to specs.

    Fields that no manifest can hold are left out: empty messages, and those nested too deeply.
    """
    specs = {}
    for name, spec in described.items():
        with suppress(msgspec.ValidationError):
            specs[name] = msgspec.convert(spec, ValueSpec)
    return specs


def find(specs: Specs, path: str, where: str) -> ValueSpec:
    """Return the spec at a path, or raise ValueError. `where` names the message, for the error."""
    holder: Specs = {}
    spec = None
    for part in paths.split(path):
        if spec and spec.items and (isinstance(part, int) or "name" in holder):
            spec, where = spec.items, f"{where}[{part}]"
            continue
        if spec and spec.items:
            raise ValueError(f"{where} is a list: name an item, as in `{where.split('.')[-1]}[0]`.")
        holder = specs if spec is None else spec.fields or {}
        if part not in holder:
            raise ValueError(f"{where} has no field {part!r}.{suggest_names(str(part), holder)}")
        spec, where = holder[str(part)], f"{where}.{part}"
    assert spec is not None
    return spec


def leaves(specs: Specs, path: str = "") -> Iterator[tuple[str, ValueSpec]]:
    """Yield the path and the spec of each field that is not an object."""
    for name, spec in specs.items():
        if spec.fields:
            yield from leaves(spec.fields, f"{path}{name}.")
        elif spec.items and spec.items.fields:
            yield from leaves(spec.items.fields, f"{path}{name}[0].")
        else:
            yield path + name, spec


def check_type(spec: ValueSpec, actual: ValueSpec, where: str, *, sent: bool) -> None:
    """Raise ValueError unless the declared `spec` fits the `actual` field.

    `sent` says which way the value goes: to ROS, or from it.
    """
    wide, narrow = (actual.type, spec.type) if sent else (spec.type, actual.type)
    if spec.type != actual.type and narrow not in _ALSO.get(wide, ()):
        raise ValueError(f"{where} has the type {actual.type}, not {spec.type}.")
    if spec.items and actual.items:
        check_type(spec.items, actual.items, f"{where}[]", sent=sent)
    for name, field in (spec.fields or {}).items():
        check_type(field, find(actual.fields or {}, name, where), f"{where}.{name}", sent=sent)


def read(message: Any, path: str | None) -> Any:
    """Return the value at a path, or None if there is none."""
    with suppress(LookupError, TypeError, AttributeError):
        return path and paths.follow(message, paths.split(path))
    return None


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two nested dicts. Where both have a value, the one in `over` wins."""
    both = {**under, **over}
    for name in under.keys() & over.keys():
        if isinstance(under[name], dict) and isinstance(over[name], dict):
            both[name] = merged(under[name], over[name])
    return both


def without_fixed(fixed: Mapping[str, Any], specs: Specs) -> Specs:
    """Return the fields that `fixed` leaves for a workflow to give."""
    left = {}
    for name, spec in specs.items():
        if name not in fixed:
            left[name] = spec
        elif isinstance(fixed[name], dict) and (
            rest := without_fixed(fixed[name], spec.fields or {})
        ):
            left[name] = replace(spec, fields=rest)
    return left


def _declarations(table: Fields, path: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each dotted name with its spec as a dict.

    TOML turns a dotted key with no quotes into nested tables, so those are joined again.
    """
    for name, declaration in table.items():
        if isinstance(declaration, ValueSpec):
            yield path + name, msgspec.to_builtins(declaration)
        elif not isinstance(declaration, dict):
            yield path + name, {"type": declaration}
        elif not declaration or isinstance(declaration.get("type", declaration.get("field")), str):
            yield path + name, dict(declaration)
        else:
            yield from _declarations(declaration, f"{path}{name}.")


def _nested(path: str, spec: ValueSpec) -> Specs:
    """Wrap a spec in one object for each dot of its path."""
    name, _, below = path.partition(".")
    if not below:
        return {name: spec}
    inner = _nested(below, spec)
    return {name: ValueSpec("object", required=spec.required, fields=inner)}


def _joined(these: Specs, those: Specs) -> Specs:
    """Merge two sets of specs. Raise ValueError if both declare the same field."""
    both = these | those
    for name in these.keys() & those.keys():
        this, that = these[name], those[name]
        if not (this.fields and that.fields):
            raise ValueError(f"the field {name!r} is declared twice.")
        inner = _joined(this.fields, that.fields)
        both[name] = replace(this, required=this.required or that.required, fields=inner)
    return both


def _is_optional(path: str, server: Server) -> bool:
    return any(f"{path}.".startswith(f"{each}.") for each in server.optional)


def _has_separate_fields(spec: ValueSpec) -> bool:
    """Return whether a spec is an object whose fields must each be given.

    A time or a quaternion is one value: whoever gives a part of it means the rest to be zero.
    """
    names = set(spec.fields or ())
    return not (names <= _TIME or ("w" in names and names <= set("xyzw")))


def _needs_argument(spec: ValueSpec, path: str, server: Server) -> bool:
    """Return whether a field would be sent as a zero that nobody meant, if no argument gave it.

    These need none: a text, a list that may be empty, a field whose own default is not zero, a
    stamp, and a duration that is named as a tolerance, a timeout or an allowance.
    """
    if spec.default is not None or read(server.fixed, path) is not None:
        return False
    is_time = set(spec.fields or "-") <= _TIME
    if is_time and _TIMES_THAT_MAY_BE_ZERO.search(path.rpartition(".")[2]):
        return False
    return spec.required or spec.type in _ZERO_UNLESS_GIVEN


def _with_required(
    spec: ValueSpec, path: str, server: Server, *, in_list: bool = False
) -> ValueSpec:
    """Return a declared spec with each field that needs an argument made required."""
    if _is_optional(path, server):
        return spec
    if spec.items:
        # An argument replaces the whole of a fixed list, so that gives nothing to its items.
        items = _with_required(spec.items, path, replace(server, fixed={}), in_list=True)
        return replace(spec, items=items)
    if spec.fields and _has_separate_fields(spec):
        inner = {
            name: _with_required(s, f"{path}.{name}", server) for name, s in spec.fields.items()
        }
        if any(each.required and each.default is None for each in inner.values()):
            return replace(spec, fields=inner, required=not in_list)
        # The defaults inside an object count only if the object is there.
        has_defaults = any(each.default is not None for each in inner.values())
        default = {} if has_defaults and spec.default is None else spec.default
        return replace(spec, fields=inner, default=default)
    if not in_list and _needs_argument(spec, path, server):
        return replace(spec, required=True)
    return spec


def _unset_fields(actual: Specs, declared: Specs, path: str, server: Server) -> Iterator[str]:
    """Yield the path of each actual field that needs an argument, and that no input ensures."""
    for name, spec in actual.items():
        here, given = path + name, declared.get(name)
        if _is_optional(here, server):
            continue
        if spec.items and spec.items.fields and given and given.items:
            inner = given.items.fields or {}
            yield from _unset_fields(
                spec.items.fields, inner, f"{here}.", replace(server, fixed={})
            )
        if spec.fields and _has_separate_fields(spec):
            yield from _unset_fields(
                spec.fields, (given and given.fields) or {}, f"{here}.", server
            )
            continue
        is_given = given is not None and (given.required or given.default is not None)
        if not is_given and _needs_argument(spec, here, server):
            yield here


def _all_required(spec: ValueSpec) -> ValueSpec:
    if spec.items:
        spec = replace(spec, items=_all_required(spec.items))
    if spec.fields:
        spec = replace(spec, fields={name: _all_required(s) for name, s in spec.fields.items()})
    return replace(spec, required=True, default=None)


def _pick(spec: ValueSpec, value: Any) -> Any:
    if spec.items:
        return [_pick(spec.items, each) for each in value]
    if spec.fields:
        return {name: _pick(field, value[name]) for name, field in spec.fields.items()}
    return value
