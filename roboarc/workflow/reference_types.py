"""The types of what references read in one document, and whether they fit where they go."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from roboarc.contracts import durations
from roboarc.contracts.base import MAX_REFERENCE_CHARS
from roboarc.contracts.bindings import (
    INPUTS,
    Constant,
    First,
    Template,
    form_of,
    index_in,
    splits_of,
)
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import (
    MAX_VALUE_DEPTH,
    NUMERIC_TYPES,
    TEXT_TYPES,
    ValueSpec,
    ValueType,
    completed,
    type_name,
)
from roboarc.contracts.text import clip, did_you_mean, quote
from roboarc.workflow.values import Specs

REFERENCE_AS_TEXT = "reference_as_text"

# Two specs for what a workflow builds, that no input or output can declare.
_MIXED = ValueSpec("string", True, "(of several types)")
_EMPTY = ValueSpec("string", title="(empty)")  # A null, or the items of an empty list.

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
        if found := self._look_up(reference):
            return found
        hint = did_you_mean(reference, self._references())
        raise BadReference("unknown_reference", f"Nothing gives {quote(reference)}.{hint}")

    def _is_reference(self, text: str) -> bool:
        with suppress(BadReference):
            return len(text) <= MAX_REFERENCE_CHARS and self._look_up(text) is not None
        return False

    def _look_up(self, reference: str) -> Resolved | None:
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
        return None

    def check_fit(self, binding: Any, wanted: ValueSpec, name: str) -> None:
        """Raise `BadReference` unless a well-formed binding fits `wanted`, the spec of `name`."""
        match form := form_of(binding):
            case str():
                given = self.find(form).spec
                if given and (why := _misfit(given, wanted)):
                    raise _mismatch(name, wanted, f"{form!r} {why}")
            case Template() if wanted.type not in TEXT_TYPES:
                raise _mismatch(name, wanted, "a template is string")
            case Constant(value) if problem := wanted.problem(completed(wanted, value)):
                raise BadReference("invalid_input", f"The value of {name!r} {problem}")
            case First(options):
                for option in options:
                    self.check_fit(option, wanted, name)
            case list():
                if not wanted.items:
                    raise _mismatch(name, wanted, "this builds a list")
                for index, item in enumerate(form):
                    self.check_fit(item, wanted.items, f"{name}[{index}]")
            case dict():
                if not wanted.fields:
                    hint = did_you_mean(next(iter(form), ""), ("template", "value", "first"))
                    raise _mismatch(name, wanted, "this builds an object", hint)
                if why := _field_misfit(dict.fromkeys(form, True), wanted.fields):
                    raise _mismatch(name, wanted, f"this {why}")
                for key, part in form.items():
                    self.check_fit(part, wanted.fields[key], f"{name}.{key}")

    def spec_of(self, binding: Any, is_sure: Callable[[Any], bool]) -> ValueSpec | None:
        """Return the spec of what a well-formed binding gives, or None if a type is hidden.

        It is `required`, and so is each field that it builds, if `is_sure` says so of its binding.
        """
        match form := form_of(binding):
            case str():
                spec = self.find(form).spec
            case Template():
                spec = ValueSpec("string")
            case Constant(str(text)) if "." in text and self._is_reference(text):
                message = (
                    f"{quote(text)} would be given as those very words, since {{value: …}} is a"
                    " literal. Write the reference by itself, or under another name."
                )
                raise BadReference(REFERENCE_AS_TEXT, message)
            case Constant(value):
                spec = _spec_of_literal(value)
            case First(options):
                spec = _shared([self.spec_of(option, is_sure) for option in options])
            case list():
                items = _shared([self.spec_of(item, is_sure) for item in form])
                return items and ValueSpec("list", True, items=items)
            case dict():
                specs = {name: self.spec_of(part, is_sure) for name, part in form.items()}
                fields = {name: spec for name, spec in specs.items() if spec}
                return _object_of(fields) if len(fields) == len(specs) else None
        return spec and replace(spec, required=is_sure(binding), default=None)

    def refuse_reference_as_text(self, test: Condition, spec: ValueSpec | None) -> None:
        """Raise `BadReference` if a test's value is text that looks as if it were a reference.

        `spec` is that of what is tested. One of its choices is text, whatever it looks like.
        """
        if not isinstance(test.value, str) or (spec and test.value in (spec.enum or ())):
            return
        reference = test.value.removeprefix("{").removesuffix("}").strip()
        if not (reference.startswith(f"{INPUTS}.") or self._is_reference(reference)):
            return
        message = (
            f"The value {quote(test.value)} would be compared as those very words. To compare with"
            f" what it refers to, write value: {{ref: {clip(reference, 80)}}}."
        )
        raise BadReference(REFERENCE_AS_TEXT, message)

    def _references(self) -> Iterator[str]:
        yield from self.items
        for source, outputs in self.given.items():
            yield from (f"{source}.{name}" for name in outputs or ())


def check_comparison(test: Condition, spec: ValueSpec) -> None:
    """Raise `BadReference` unless a test's operator and value suit the `spec` of its reference."""
    if spec.items or spec.fields or _is_mixed(spec):
        message = f"{test.ref!r} is {_name_of(spec)}: a condition tests a single value."
        raise BadReference("reference_type_mismatch", message)
    value = durations.as_number(test.value) if spec.type == "duration_ms" else test.value
    if spec.type in NUMERIC_TYPES:
        spec = ValueSpec("number")  # Any threshold will do, in range or not.
    elif test.operator.takes_a_number:
        message = f"{test.ref!r} is {spec.type}: compare it with eq or ne."
        raise BadReference("reference_type_mismatch", message)
    if test.value_ref is None and (problem := spec.problem(value)):
        hint = " Put it in quotes." if spec.type in TEXT_TYPES and type(value) is not str else ""
        message = f"The value to compare with {test.ref!r} {problem}{hint}"
        raise BadReference("reference_type_mismatch", message)


def check_value_ref(test: Condition, tested: ValueSpec, value: ValueSpec) -> None:
    """Raise `BadReference` unless what a test reads as its value suits what it tests."""
    op, name = test.operator, test.ref or test.field
    needed = {"number": "number", "seconds": "number", "words": "string"}.get(op.takes)
    if op.takes == "seconds" and value.type == "duration_ms":
        message = f"{test.op} takes a number of seconds, but {test.value_ref!r} is milliseconds."
    elif op.compare and needed not in (None, _family(tested)):
        message = f"{name!r} is {tested.type}, so {test.op} cannot test it."
    elif _family(value) != (needed or _family(tested)):
        message = (
            f"{name!r} is {tested.type}, and {test.op} cannot compare it with"
            f" {test.value_ref!r}, which is {_name_of(value)}."
        )
    else:
        return
    raise BadReference("reference_type_mismatch", message)


def _descend(found: Resolved, fields: list[str], reference: str) -> Resolved:
    """Follow `fields` into the spec of `found`."""
    spec, optional = found.spec, found.optional
    for name in fields:
        if spec is None:
            break
        if spec.items and index_in(name) is not None:
            spec = spec.items
            continue
        offered = spec.fields or {}
        if name not in offered:
            hint = did_you_mean(name, offered) or f" It has: {', '.join(offered) or 'none'}."
            hint = " Read an item by its number, from 0." if spec.items else hint
            message = f"In {quote(reference)}, the {spec.type} has no field {quote(name)}.{hint}"
            raise BadReference("unknown_reference", message)
        spec = offered[name]
        optional |= not spec.required
    return Resolved(found.source, found.fields, spec, optional)


def _misfit(given: ValueSpec, wanted: ValueSpec) -> str | None:
    """Return why a value of `given` cannot go into `wanted`, as the end of a sentence, or None."""
    if given.title == _EMPTY.title:
        return None
    if wanted.type not in _FITS[given.type] or _is_mixed(given):
        return f"is {_name_of(given)}"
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


# The specs of what a workflow builds


def _spec_of_literal(value: Any, depth: int = 0) -> ValueSpec:
    if depth > MAX_VALUE_DEPTH:
        raise ValueError(f"Lists and objects nest at most {MAX_VALUE_DEPTH} deep.")
    match value:
        case None:
            return _EMPTY
        case list():
            items = _shared([_spec_of_literal(item, depth + 1) for item in value])
            return ValueSpec("list", True, items=items or _EMPTY)
        case dict():
            return _object_of({name: _spec_of_literal(it, depth + 1) for name, it in value.items()})
    types: dict[type, ValueType] = {bool: "boolean", int: "integer", float: "number"}
    return ValueSpec(types.get(type(value), "string"), True)


def _object_of(fields: dict[str, ValueSpec]) -> ValueSpec:
    return ValueSpec("object", True, fields=fields) if fields else _MIXED


def _shared(specs: Sequence[ValueSpec | None]) -> ValueSpec | None:
    """Return a spec that a value of any of these fits, or None if one of them is hidden."""
    if None in specs:
        return None
    first, *others = [it for it in specs if it and it.title != _EMPTY.title] or [_EMPTY]
    whole, required = [first, *others], all(it and it.required for it in specs)
    if all(replace(it, required=first.required) == first for it in others):
        return replace(first, required=required)
    if any(
        _family(it) != _family(first) or set(it.fields or ()) != set(first.fields or ())
        for it in others
    ):
        return _MIXED
    if first.items:
        return ValueSpec(
            "list", required, items=_shared([it.items or None for it in whole]) or _MIXED
        )
    if first.fields:
        fields = {
            n: _shared([(it.fields or {})[n] for it in whole]) or _MIXED for n in first.fields
        }
        return ValueSpec("object", required, fields=fields)
    return ValueSpec("number" if any(it.type == "number" for it in whole) else first.type, required)


def _is_mixed(spec: ValueSpec) -> bool:
    return spec.title == _MIXED.title


def _family(spec: ValueSpec) -> str:
    """Return a name that is the same for types whose values can be compared."""
    if _is_mixed(spec):
        return "mixed"
    if spec.type in NUMERIC_TYPES:
        return "number"
    return "string" if spec.type in TEXT_TYPES else spec.type


def _name_of(spec: ValueSpec) -> str:
    return "of several types" if _is_mixed(spec) else type_name(spec)
