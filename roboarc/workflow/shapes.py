"""Fits plain data to a declared type, and names every part that does not fit.

msgspec stops at its first complaint. So where it refuses a value, each part is tried alone.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec.structs import FieldInfo

from roboarc.contracts.base import FieldName, Id, ResourceName
from roboarc.contracts.text import clip, did_you_mean, quote
from roboarc.workflow.notation import BadValue, Keys

Complain = Callable[[Keys, str], None]

MISFIT: Any = object()

# Past this many items of lists and tables, msgspec's own complaint has to do.
_MAX_ITEMS_TRIED = 5000

_NAME_RULES = {
    Id: "an id is a letter, then up to 127 letters, digits, '.', '_' or '-'.",
    FieldName: "a name has up to 64 letters, digits and '_', and does not start with a digit.",
    ResourceName: "a resource is a small letter, then small letters, digits, '.', '_' or '-'.",
}
_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}
_LIMIT_WORDS = {">=": "at least", "<=": "at most"}


class Fitter:
    def __init__(self) -> None:
        self._items_left = _MAX_ITEMS_TRIED

    def fit(self, value: Any, kind: Any, complain: Complain, keys: Keys = ()) -> Any:
        """`value` as a `kind`; or else `MISFIT`, once each reason has been complained of."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError:
            mended = self._fit_parts(value, kind, complain, keys)
        try:
            return MISFIT if mended is MISFIT else msgspec.convert(mended, kind)
        except msgspec.ValidationError as error:
            complain(keys, _reword(str(error), value, kind))
            return MISFIT

    def _fit_parts(self, value: Any, kind: Any, complain: Complain, keys: Keys) -> Any:
        if isinstance(value, BadValue):
            complain(keys, value.cause)
            return MISFIT
        if isinstance(value, float) and value.is_integer():
            return int(value)
        for arm in arms_of(kind):
            origin, inner = get_origin(arm), get_args(arm)
            if isinstance(value, dict) and isinstance(arm, msgspec.StructMeta):
                return self._fit_struct(value, arm, complain, keys)
            if isinstance(value, dict) and origin is dict and self._can_try(value):
                names = [self.fit(name, inner[0], complain, (*keys, name)) for name in value]
                parts = [self.fit(v, inner[1], complain, (*keys, k)) for k, v in value.items()]
                return MISFIT if MISFIT in names + parts else dict(zip(names, parts, strict=True))
            if isinstance(value, list) and origin in (list, Sequence) and self._can_try(value):
                parts = [self.fit(v, inner[0], complain, (*keys, i)) for i, v in enumerate(value)]
                return MISFIT if MISFIT in parts else parts
        return value

    def _fit_struct(self, value: dict[str, Any], kind: Any, complain: Complain, keys: Keys) -> Any:
        fields, tag = fields_of(kind), kind.__struct_config__.tag_field
        parts, meant = {}, set()
        for key, part in value.items():
            if key in fields:
                parts[key] = self.fit(part, fields[key].type, complain, (*keys, key))
            elif key != tag:
                parts[key] = MISFIT
                meant.add(hint := offer(key, list(fields)))
                complain((*keys, key), f"unknown key.{hint}")
        for key, declared in fields.items():
            if declared.required and key not in value:
                parts[key] = MISFIT
                if offer(key, [key]) not in meant:
                    complain((*keys, key), "this key is missing.")
        return MISFIT if MISFIT in parts.values() else value | parts

    def _can_try(self, items: dict[str, Any] | list[Any]) -> bool:
        self._items_left -= len(items)
        return self._items_left >= 0


@cache
def fields_of(struct: Any) -> dict[str, FieldInfo]:
    """By the keys that files use."""
    return {field.encode_name: field for field in msgspec.structs.fields(struct)}


def arms_of(kind: Any) -> Iterator[Any]:
    """The members of a union, or the one type, without their constraints."""
    if get_origin(kind) is Annotated:
        yield from arms_of(get_args(kind)[0])
    elif get_origin(kind) in (Union, UnionType):
        for arm in get_args(kind):
            yield from arms_of(arm)
    else:
        yield kind


def offer(name: str, choices: Sequence[str]) -> str:
    return did_you_mean(name, choices) or f" Use one of: {', '.join(choices)}."


def describe(value: Any) -> str:
    """A value in the words of a file, not of Python."""
    if isinstance(value, BadValue):
        return "this"
    if isinstance(value, dict | list):
        return _TYPE_WORDS["object" if isinstance(value, dict) else "array"]
    return quote(value) if isinstance(value, str) else clip(msgspec.json.encode(value).decode(), 80)


def _reword(complaint: str, value: Any, kind: Any) -> str:
    choices = [
        each for arm in arms_of(kind) if get_origin(arm) is Literal for each in get_args(arm)
    ]
    if choices:
        return f"unknown value {describe(value)}.{offer(str(value), list(map(str, choices)))}"
    if found := re.fullmatch(r"Expected `([\w |]+)`, got `\w+`", complaint):
        kinds = [_TYPE_WORDS.get(word, word) for word in found[1].split(" | ") if word != "null"]
        looks_typed = "text" in kinds and isinstance(value, int | float)
        hint = " Put it in quotes." if looks_typed else ""
        return f"must be {' or '.join(kinds)}, not {describe(value)}.{hint}"
    if found := re.fullmatch(r"Expected `\w+` ([<>]=) (\S+)", complaint):
        return f"must be {_LIMIT_WORDS[found[1]]} {found[2]}, not {describe(value)}."
    if found := re.fullmatch(r"Expected `\w+` of length ([<>]=) (\d+)", complaint):
        unit = "characters" if isinstance(value, str) else "items"
        limit = f"must have {_LIMIT_WORDS[found[1]]} {found[2]} {unit}, not {len(value)}."
        return limit if value else "must not be empty."
    for name, rule in _NAME_RULES.items():
        if "matching regex" in complaint and name in (kind, *get_args(kind)):
            return rule
    return clip(complaint[:1].lower() + complaint[1:], 400).rstrip(".?") + _end_of(complaint)


def _end_of(sentence: str) -> str:
    return "?" if sentence.endswith("?") else "."
