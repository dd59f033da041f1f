"""The types of what references read in one document, and whether they fit where they go."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from roboarc.contracts.bindings import Constant, Template, form_of, splits_of
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import NUMERIC_TYPES, TEXT_TYPES, ValueSpec, ValueType, type_name
from roboarc.contracts.text import did_you_mean, quote
from roboarc.workflow.values import Specs

_FITS: dict[ValueType, frozenset[str]] = {
    "string": TEXT_TYPES,
    "map_location": TEXT_TYPES,
    "boolean": frozenset({"boolean"}),
    "integer": NUMERIC_TYPES,
    "duration_ms": NUMERIC_TYPES,
    "number": frozenset({"number"}),
    "list": frozenset({"list"}),
    "object": frozenset({"object"}),
}


class BadReference(Exception):
    """A wrong reference or binding. Its arguments are the issue's code and message."""


class Resolved(Struct, frozen=True):
    """What a reference reads: a node, a loop's item or the inputs, and the fields inside that."""

    source: str
    fields: list[str]
    spec: ValueSpec | None  # None if a mistake that is reported elsewhere hides the type.
    optional: bool = False


class ReferenceTypes:
    """The specs of all that the references of one document can read."""

    def __init__(self) -> None:
        self.given: dict[str, Specs | None] = {}  # The inputs, and each node's outputs.
        self.items: dict[str, ValueSpec | None] = {}  # The items of the enclosing loops.

    def find(self, reference: str) -> Resolved:
        """Return what a reference reads. Raises `BadReference` if nothing gives it."""
        for source, fields in splits_of(reference):
            if source in self.items:
                return _descend(Resolved(source, fields, self.items[source]), fields, reference)
            if fields and source in self.given:
                outputs = self.given[source]
                if outputs is None:
                    return Resolved(source, fields, None)
                if spec := outputs.get(fields[0]):
                    found = Resolved(source, fields, spec, optional=not spec.required)
                    return _descend(found, fields[1:], reference)
        hint = did_you_mean(reference, self._references())
        raise BadReference("unknown_reference", f"Nothing gives {quote(reference)}.{hint}")

    def check_fit(self, binding: Any, wanted: ValueSpec, name: str) -> None:
        """Raise `BadReference` unless a well-formed binding fits `wanted`, the spec of `name`."""
        match form := form_of(binding):
            case str():
                given = self.find(form).spec
                if given and (why := _misfit(given, wanted)):
                    raise _mismatch(name, wanted, f"{form!r} {why}")
            case Template() if wanted.type not in TEXT_TYPES:
                raise _mismatch(name, wanted, "a template is string")
            case Constant(value) if problem := wanted.problem(value):
                raise BadReference("invalid_input", f"The value of {name!r} {problem}")
            case list():
                if not wanted.items:
                    raise _mismatch(name, wanted, "this builds a list")
                for index, item in enumerate(form):
                    self.check_fit(item, wanted.items, f"{name}[{index}]")
            case dict():
                if not wanted.fields:
                    hint = did_you_mean(next(iter(form), ""), ("template", "value"))
                    raise _mismatch(name, wanted, "this builds an object", hint)
                if why := _field_misfit(dict.fromkeys(form, True), wanted.fields):
                    raise _mismatch(name, wanted, f"this {why}")
                for key, part in form.items():
                    self.check_fit(part, wanted.fields[key], f"{name}.{key}")

    def _references(self) -> Iterator[str]:
        yield from self.items
        for source, outputs in self.given.items():
            yield from (f"{source}.{name}" for name in outputs or ())


def check_comparison(test: Condition, spec: ValueSpec) -> None:
    """Raise `BadReference` unless a test's operator and value suit the `spec` of its reference."""
    if spec.items or spec.fields:
        message = f"{test.ref!r} is {type_name(spec)}: a condition tests a single value."
        raise BadReference("reference_type_mismatch", message)
    if spec.type in NUMERIC_TYPES:
        spec = ValueSpec("number")  # Any threshold will do, in range or not.
    elif test.operator.takes_a_number:
        message = f"{test.ref!r} is {spec.type}: compare it with eq or ne."
        raise BadReference("reference_type_mismatch", message)
    if problem := spec.problem(test.value):
        message = f"The value to compare with {test.ref!r} {problem}"
        raise BadReference("reference_type_mismatch", message)


def _descend(found: Resolved, fields: list[str], reference: str) -> Resolved:
    """Follow `fields` into the spec of `found`."""
    spec, optional = found.spec, found.optional
    for name in fields:
        if spec is None:
            break
        offered = spec.fields or {}
        if name not in offered:
            hint = did_you_mean(name, offered) or f" It has: {', '.join(offered) or 'none'}."
            message = f"In {quote(reference)}, the {spec.type} has no field {quote(name)}.{hint}"
            raise BadReference("unknown_reference", message)
        spec = offered[name]
        optional |= not spec.required
    return Resolved(found.source, found.fields, spec, optional)


def _misfit(given: ValueSpec, wanted: ValueSpec) -> str | None:
    """Return why a value of `given` cannot go into `wanted`, as the end of a sentence, or None."""
    if wanted.type not in _FITS[given.type]:
        return f"is {type_name(given)}"
    if given.items and wanted.items:
        why = _misfit(given.items, wanted.items)
        return why and f"has an item that {why}"
    if given.fields and wanted.fields:
        if why := _field_misfit({n: s.required for n, s in given.fields.items()}, wanted.fields):
            return why
        for name, spec in given.fields.items():
            if why := _misfit(spec, wanted.fields[name]):
                return f"has a field {name!r} that {why}"
    return None


def _field_misfit(always_given: Mapping[str, bool], wanted: Specs) -> str | None:
    for name in always_given:
        if name not in wanted:
            return f"has the field {quote(name)}, which is not one of {', '.join(wanted)}"
    for name, spec in wanted.items():
        if spec.required and spec.default is None and not always_given.get(name):
            return f"{'may lack' if name in always_given else 'lacks'} the field {name!r}"
    return None


def _mismatch(name: str, wanted: ValueSpec, but: str, hint: str = "") -> BadReference:
    message = f"{name!r} takes {type_name(wanted)}, but {but}.{hint}"
    return BadReference("reference_type_mismatch", message)
