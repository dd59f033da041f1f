"""An input's value as a person types it: how to write it, how it is read, and what is wrong."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from roboarc.contracts import durations
from roboarc.contracts.base import encode
from roboarc.contracts.manifest import NUMERIC_TYPES, TEXT_TYPES, ValueSpec, completed
from roboarc.contracts.text import printable, quote

_KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number, such as 1.5",
    "boolean": "true or false",
    "duration_ms": "a time with its unit, such as 90s or 2m",
    "map_location": "a place",
}


def how_to_write(spec: ValueSpec) -> str:
    """Return what kind of value an input takes, and its range."""
    if spec.items:
        return f"a list, each {how_to_write(spec.items)}"
    if spec.fields:
        fields = (f'"{name}": {how_to_write(field)}' for name, field in spec.fields.items())
        return "{" + "; ".join(fields) + "}"
    if spec.enum:
        return "one of the choices"
    return ", ".join(filter(None, (_KINDS[spec.type], _range(spec))))


def _range(spec: ValueSpec) -> str:
    limits = {"at least": spec.minimum, "at most": spec.maximum}
    given = {words: it for words, it in limits.items() if it is not None}
    return " and ".join(f"{words} {written(it, spec)}" for words, it in given.items())


def choices_of(spec: ValueSpec, places: Sequence[str]) -> dict[str, Any]:
    """Return the values that can be listed, each by its text."""
    listed: Sequence[Any] = spec.enum or {"map_location": places, "boolean": (True, False)}.get(
        spec.type, ()
    )
    return {written(value, spec): value for value in listed}


def written(value: Any, spec: ValueSpec) -> str:
    """Return a value on one line, as it would be typed."""
    value = _with_units(value, spec)
    if isinstance(value, float):
        return f"{value:.15g}"
    return printable(value if isinstance(value, str) else encode(value).decode())


def _with_units(value: Any, spec: ValueSpec) -> Any:
    if spec.items:
        return [_with_units(item, spec.items) for item in value]
    if spec.fields:
        return {name: _with_units(it, spec.fields[name]) for name, it in value.items()}
    return durations.in_words(int(value)) if spec.type == "duration_ms" else value


def read(text: str, spec: ValueSpec) -> Any:
    """Return the value that was typed. Raises `ValueError`, with the end of a sentence."""
    if spec.type in TEXT_TYPES:
        value: Any = text.strip() if spec.type == "map_location" else text
    elif spec.items or spec.fields:
        try:
            value = completed(spec, given := msgspec.json.decode(text))
        except (msgspec.DecodeError, RecursionError):
            example = '["a", "b"]' if spec.items else '{"a": 1}'
            raise ValueError(f"must be written as JSON, such as {example}.") from None
        if _has_a_time_with_no_unit(given, spec):
            raise ValueError('must have each time with its unit, such as "90s".')
    elif (value := _scalar(text.strip().lower(), spec)) is None:
        raise ValueError(f"must be {_KINDS[spec.type]}, not {quote(text)}.")
    if (problem := spec.problem(value)) is None:
        return value
    if spec.type in NUMERIC_TYPES and (spec.enum or _range(spec)):  # With a duration's unit.
        allowed = f"one of {', '.join(choices_of(spec, ()))}" if spec.enum else _range(spec)
        problem = f"must be {allowed}."
    raise ValueError(problem)


def _has_a_time_with_no_unit(value: Any, spec: ValueSpec) -> bool:
    if spec.items and isinstance(value, list):
        return any(_has_a_time_with_no_unit(item, spec.items) for item in value)
    if spec.fields and isinstance(value, dict):
        return any(_has_a_time_with_no_unit(value.get(n), it) for n, it in spec.fields.items())
    return spec.type == "duration_ms" and isinstance(value, int | float) and value != 0


def _scalar(text: str, spec: ValueSpec) -> Any:
    """Return a boolean or a number, or None. A comma, or a time with no unit, could be misread."""
    match spec.type:
        case "boolean":
            return {"true": True, "false": False}.get(text)
        case "duration_ms":
            return 0 if text == "0" else durations.milliseconds(text)
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    is_decimal = re.fullmatch(r"-?([0-9]*\.)?[0-9]+(e[-+]?[0-9]+)?", text)
    return float(text) if is_decimal and spec.type == "number" else None
