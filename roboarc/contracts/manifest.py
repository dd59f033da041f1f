"""Capability manifests: what a robot can do, declared once."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, field
from msgspec.structs import force_setattr

from roboarc.contracts.base import Contract, FieldName, Id, ResourceName, TimeoutMs, Title
from roboarc.contracts.text import did_you_mean, quote

ValueType = Literal["string", "integer", "number", "boolean", "duration_ms", "map_location"]
Version = Annotated[int, Meta(ge=1)]

NUMERIC_TYPES = frozenset({"integer", "number", "duration_ms"})
TEXT_TYPES = frozenset({"string", "map_location"})

_EXPECTED: dict[ValueType, str] = {
    "string": "a string",
    "integer": "an integer",
    "number": "a finite number",
    "boolean": "true or false",
    "duration_ms": "a whole number of milliseconds, 0 or more",
    "map_location": "the name of a place",
}


def _has_type(value: object, expected: ValueType) -> bool:
    match value:
        case bool():
            return expected == "boolean"
        case int() if expected == "duration_ms":
            return 0 <= value < 2**63
        case int():
            return expected in NUMERIC_TYPES and abs(value) < 2**63
        case float():
            return expected == "number" and math.isfinite(value)
        case str():
            return expected == "string" or (expected == "map_location" and bool(value.strip()))
    return False


class ValueSpec(Contract):
    """The type and range of one input or output."""

    type: ValueType
    required: bool = False
    title: Title | None = None
    description: Annotated[str, Meta(max_length=1000)] | None = None
    default: Any = None
    enum: Sequence[Any] | None = None
    minimum: float | None = None
    maximum: float | None = None

    def __post_init__(self) -> None:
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
        if self.default is not None and (problem := self.problem(self.default)):
            raise ValueError(f"the default {problem}")

    def problem(self, value: Any) -> str | None:
        """Why `value` does not fit, as the end of a sentence; None if it does."""
        if not _has_type(value, self.type):
            return f"must be {_EXPECTED[self.type]}, not {quote(value)}."
        if self.enum is not None and value not in self.enum:
            hint = did_you_mean(value, self.enum) if isinstance(value, str) else ""
            return f"must be one of {', '.join(map(quote, self.enum))}, not {quote(value)}.{hint}"
        return self._range_problem(value)

    def _range_problem(self, value: Any) -> str | None:
        if self.minimum is not None and value < self.minimum:
            return f"must be at least {self.minimum:.15g}, not {value}."
        if self.maximum is not None and value > self.maximum:
            return f"must be at most {self.maximum:.15g}, not {value}."
        return None


class CapabilityRef(Contract):
    id: Id
    version: Version

    def __str__(self) -> str:
        return f"{self.id}@{self.version}"


class Execution(Contract):
    timeout_ms: TimeoutMs = 30_000
    cancellable: bool = False


class Progress(Contract):
    mode: Literal["none", "stage", "percent"] = "none"
    source: Literal["native", "estimated"] | None = None

    def __post_init__(self) -> None:
        if (self.mode == "percent") != (self.source is not None):
            raise ValueError("percent progress, and no other mode, names its source")


class Manifest(Contract, kw_only=True):
    manifest_schema_version: Literal[1] = 1
    id: Id
    version: Version = 1
    title: Title
    category: Title
    description: Annotated[str, Meta(max_length=2000)] | None = None
    inputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    outputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    execution: Execution = Execution()
    progress: Progress = Progress()
    resources: Sequence[ResourceName] = ()
    compatible_profiles: Sequence[Id] = ()

    def __post_init__(self) -> None:
        for names in (self.resources, self.compatible_profiles):
            if len(set(names)) < len(names):
                raise ValueError(f"{list(names)} has a name twice")

    @property
    def ref(self) -> CapabilityRef:
        return CapabilityRef(self.id, self.version)


class ProfileInfo(Contract, kw_only=True):
    profile_schema_version: Literal[1] = 1
    id: Id
    title: Title
    adapter: Id
    capabilities: list[CapabilityRef]
