"""Capability manifests: what a robot can do, declared once."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Union

from msgspec import UNSET, Meta, UnsetType, field
from msgspec.structs import force_setattr

from roboarc.contracts import durations
from roboarc.contracts.base import Contract, FieldName, Id, ResourceName, TimeoutMs, Title
from roboarc.contracts.text import did_you_mean, quote

MAX_ITEMS = 10_000
"""The most items in one list."""
MAX_VALUE_DEPTH = 8
"""How deep lists and objects may nest."""

ValueType = Literal[
    "string", "integer", "number", "boolean", "duration_ms", "map_location", "list", "object"
]
"""The type of an input or an output.

- `string`: A text.
- `integer`: A whole number. `1500.0` counts as one, but `1.5` and `"25"` do not.
- `number`: A finite number.
- `boolean`: Either `true` or `false`.
- `duration_ms`: A whole number of milliseconds, or a duration such as `90s`.
- `map_location`: The name of a place that the robot knows.
- `list`: A list, as in `{type: list, items: {type: integer}}`.
- `object`: Named fields, as in `{type: object, fields: {room: {type: map_location}}}`.
"""
Version = Annotated[int, Meta(ge=1)]

NUMERIC_TYPES = frozenset({"integer", "number", "duration_ms"})
TEXT_TYPES = frozenset({"string", "map_location"})

_EXPECTED: dict[ValueType, str] = {
    "string": "a string",
    "integer": "an integer",
    "number": "a finite number",
    "boolean": "true or false",
    "duration_ms": durations.HOW_TO_WRITE,
    "map_location": "the name of a place",
    "list": "a list",
    "object": "an object",
}


_ALWAYS_FITS = {(str, "string"), (bool, "boolean"), (list, "list"), (dict, "object")}


def _has_type(value: object, expected: ValueType) -> bool:
    if (type(value), expected) in _ALWAYS_FITS:
        return True
    match value:
        case bool():
            return expected == "boolean"
        case int() if expected == "duration_ms":
            return 0 <= value < 2**63
        case int():
            return expected in NUMERIC_TYPES and abs(value) < 2**63
        case float() if expected == "number":
            return math.isfinite(value)
        case float():  # A script writes 1500.0, and JSON does not tell that from 1500.
            return value.is_integer() and _has_type(int(value), expected)
        case str():
            return expected == "string" or (expected == "map_location" and bool(value.strip()))
        case list() | tuple():
            return expected == "list"
        case dict():
            return expected == "object"
    return False


class ValueSpec(Contract):
    """The type and range of one input or output.

    A `list` gives the spec of its `items`, and an `object` that of each of its `fields`. Raises
    `ValueError` for an unknown type, or for a default, an enum or a range that does not fit it.
    """

    type: ValueType
    """The kind of value."""
    required: bool = False
    """Whether a capability's value must be given. A workflow's input ignores this: it must be given
    unless it has a `default`."""
    title: Title | None = None
    """The value's name on screens."""
    description: Annotated[str, Meta(max_length=1000)] | None = None
    """Text for people, which forms show beside the value."""
    default: Any = None
    """The value to use when none is given."""
    enum: Sequence[Any] | None = None
    """The only values that are allowed. A list or an object cannot have this key."""
    minimum: float | None = None
    """The lowest number or duration that is allowed."""
    maximum: float | None = None
    """The highest number or duration that is allowed."""
    # Unset, not null, so that they are on the wire only for a list and an object.
    items: Union["ValueSpec", UnsetType] = UNSET
    """What each item of a `list` must be. A list needs this key."""
    fields: dict[FieldName, "ValueSpec"] | UnsetType = UNSET
    """The fields of an `object`, which needs this key. A field that has a `default` may be left
    out."""

    def __post_init__(self) -> None:
        if self.type not in _EXPECTED:
            hint = " Use 'list', with items=." if str(self.type) == "array" else ""
            hint = hint or did_you_mean(str(self.type), _EXPECTED)
            types = ", ".join(_EXPECTED)
            raise ValueError(f"{quote(self.type)} is not one of the types ({types}).{hint}")
        for kind, key in (("list", "items"), ("object", "fields")):
            if (self.type == kind) != bool(getattr(self, key)):
                raise ValueError(f"the type {kind}, and no other, declares its {key!r}")
        if _depth(self) > MAX_VALUE_DEPTH:
            raise ValueError(f"lists and objects nest at most {MAX_VALUE_DEPTH} deep")
        if self.enum is not None and (self.items or self.fields):
            raise ValueError(f"a {self.type} cannot have an enum")
        for bound in ("minimum", "maximum"):
            if (limit := getattr(self, bound)) is not None:
                if self.type not in NUMERIC_TYPES:
                    raise ValueError(f"a {self.type} cannot have a {bound}")
                force_setattr(self, bound, float(limit))
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError("the minimum is above the maximum")
        for member in self.enum or ():
            if not _has_type(member, self.type) or self._range_problem(member):
                raise ValueError(f"the enum member {quote(member)} has the wrong type or range")
        if self.enum is not None and (not self.enum or len(set(self.enum)) < len(self.enum)):
            raise ValueError("an enum lists one value or more, each once")
        if self.default is not None and self.problem(self.default):
            force_setattr(self, "default", completed(self, self.default))
            if problem := self.problem(self.default):
                raise ValueError(f"the default {problem}")

    def problem(self, value: Any) -> str | None:
        """Return why `value` does not fit, as the end of a sentence, or None if it fits."""
        if not _has_type(value, self.type):
            return f"must be {_EXPECTED[self.type]}, not {quote(value)}."
        if self.enum is not None and value not in self.enum:
            hint = did_you_mean(value, self.enum) if isinstance(value, str) else ""
            return f"must be one of {', '.join(map(quote, self.enum))}, not {quote(value)}.{hint}"
        if self.items:
            return _items_problem(self.items, value)
        if self.fields:
            return _fields_problem(self.fields, value)
        return self._range_problem(value)

    def _range_problem(self, value: Any) -> str | None:
        if self.minimum is not None and value < self.minimum:
            return f"must be at least {self.minimum:.15g}, not {value}."
        if self.maximum is not None and value > self.maximum:
            return f"must be at most {self.maximum:.15g}, not {value}."
        return None


def type_name(spec: ValueSpec) -> str:
    """Return a spec's type in words, such as `list of {x: number, y: number}`."""
    if spec.fields:
        return "{" + ", ".join(f"{name}: {type_name(f)}" for name, f in spec.fields.items()) + "}"
    return f"list of {type_name(spec.items)}" if spec.items else spec.type


def completed(spec: ValueSpec, value: Any) -> Any:
    """Return a copy of `value` with its fields' defaults, and each number as its type has it.

    So 2.0 is 2 where an integer belongs, and "2s" is 2000 where a duration does. What does not fit
    the spec stays as it is, for `problem` to name.
    """
    if isinstance(value, str):
        return durations.as_number(value) if spec.type == "duration_ms" else value
    if isinstance(value, float):
        return int(value) if spec.type != "number" and _has_type(value, spec.type) else value
    if spec.items and isinstance(value, list | tuple):
        return [completed(spec.items, item) for item in value]
    if spec.fields and isinstance(value, dict):
        return with_defaults(spec.fields, value)
    return value


def with_defaults(specs: Mapping[str, ValueSpec], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `values`, with the default of each one that is missing, at any depth."""
    whole = {name: spec.default for name, spec in specs.items() if spec.default is not None}
    whole.update(values)
    for name, value in whole.items():
        if type(value) not in (int, bool) and name in specs:  # Those are complete already.
            whole[name] = completed(specs[name], value)
    return whole


def _depth(spec: ValueSpec) -> int:
    parts = [spec.items] if spec.items else (spec.fields or {}).values()
    return max((1 + _depth(part) for part in parts), default=0)


def _items_problem(spec: ValueSpec, items: Sequence[Any]) -> str | None:
    if len(items) > MAX_ITEMS:
        return f"must have at most {MAX_ITEMS:,} items, not {len(items):,}."
    for number, item in enumerate(items, 1):
        if problem := spec.problem(item):
            return f"has item {number}, which {problem}"
    return None


def _fields_problem(specs: dict[str, ValueSpec], fields: dict[Any, Any]) -> str | None:
    for name in fields:
        if name not in specs:
            return f"cannot have the field {quote(name)}.{did_you_mean(str(name), specs)}"
    for name, spec in specs.items():
        if name not in fields:
            if spec.required and spec.default is None:
                return f"needs the field {name!r} ({spec.type})."
        elif problem := spec.problem(fields[name]):
            return f"has the field {name!r}, which {problem}"
    return None


class CapabilityRef(Contract):
    """One version of a capability."""

    id: Id
    """The capability's id, such as `speech.say`."""
    version: Version
    """Its version."""

    def __str__(self) -> str:
        return f"{self.id}@{self.version}"


class Execution(Contract):
    """How a capability's steps end."""

    timeout_ms: TimeoutMs = 30_000
    """A step is asked to stop after this time."""
    cancellable: bool = False
    """Whether a step can stop early."""


class Progress(Contract):
    """What a capability reports as it works, and whether its percentage is measured."""

    mode: Literal["none", "stage", "percent"] = "none"
    """Whether it reports nothing, the names of its stages, or a percentage."""
    source: Literal["native", "estimated"] | None = None
    """Whether the robot measures the percentage, or it is an estimate."""

    def __post_init__(self) -> None:
        if (self.mode == "percent") != (self.source is not None):
            raise ValueError("percent progress, and no other mode, names its source")


class Manifest(Contract, kw_only=True):
    """What a capability takes, gives and holds."""

    manifest_schema_version: Literal[1] = 1
    """The version of this format."""
    id: Id
    """The name by which a workflow calls the capability."""
    version: Version = 1
    """The capability's version."""
    title: Title
    """Its name on screens."""
    category: Title
    """The group in which screens list it."""
    description: Annotated[str, Meta(max_length=2000)] | None = None
    """What it does, for people."""
    inputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    """The arguments that it takes."""
    outputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    """What it gives when it succeeds."""
    execution: Execution = Execution()
    """Its deadline, and whether it can be cancelled."""
    progress: Progress = Progress()
    """What it reports as it works."""
    resources: Sequence[ResourceName] = ()
    """The parts of the robot that a step has to itself while it runs."""
    compatible_profiles: Sequence[Id] = ()
    """Other profiles whose workflows may use it."""

    def __post_init__(self) -> None:
        for names in (self.resources, self.compatible_profiles):
            if len(set(names)) < len(names):
                raise ValueError(f"{list(names)} has a name twice")

    @property
    def ref(self) -> CapabilityRef:
        """The id and version by which a workflow names the capability."""
        return CapabilityRef(self.id, self.version)


class ProfileInfo(Contract, kw_only=True):
    """The kind of robot that a host runs."""

    profile_schema_version: Literal[1] = 1
    """The version of this format."""
    id: Id
    """The profile's id, as in `--profile`."""
    title: Title
    """Its name on screens."""
    adapter: Id
    """The name of the code that talks to the robot."""
    capabilities: list[CapabilityRef]
    """All that the robot can do."""
