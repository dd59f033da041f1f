"""Converts plain data to a declared type, and says in a user's words what does not fit.

msgspec writes "Expected `int`, got `str` - at `$.wait.ms`". This module is the only one that takes
such a message apart. It writes "wait.ms: must be a whole number, not 'soon'." instead.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import msgspec
from msgspec.structs import FieldInfo

from roboarc.contracts import durations
from roboarc.contracts.base import FieldName, Id, ResourceName
from roboarc.contracts.text import clip, did_you_mean, quote

T = TypeVar("T")

Keys = tuple[str | int, ...]
"""The keys and indexes that lead from the top of some data to one value."""

MISSING_KEY = "this key is missing."

_AT_PATH = re.compile(r"(.*) - at `\$(.*)`", re.DOTALL)
# msgspec writes `[...]` for a key of a dict, whichever it is.
_PATH_STEP = re.compile(r"\.(?P<name>[^.\[]+)|\[(?P<index>\d{1,9})\]|\[\.\.\.\]")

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
_LIMIT_WORDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}


class Misfit(msgspec.ValidationError):
    """A value that does not fit its type: the `keys` that lead to it, and the `problem`."""

    def __init__(self, keys: Keys, problem: str) -> None:
        super().__init__(f"{spell(keys)}: {problem}" if keys else problem)
        self.keys = keys
        self.problem = problem


def convert(data: Any, kind: type[T], *, strict: bool = True) -> T:
    """Convert plain data to a type, as `msgspec.convert` does, with its errors in a user's words.

    A key whose name ends in `_ms` also takes a written duration, such as "90s". Raises a
    `msgspec.ValidationError` that names the first wrong value.
    """
    with suppress(msgspec.ValidationError):
        return msgspec.convert(data, kind, strict=strict)
    data = _with_milliseconds(data, kind)
    try:
        return msgspec.convert(data, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise _misfit(str(error), data, kind) from None


def decode(text: str | bytes, kind: type[T]) -> T:
    """Decode JSON. Raises `Misfit` for a wrong value, and `msgspec.DecodeError` for bad syntax."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise _misfit(str(error), msgspec.json.decode(text), kind) from None


def takes_milliseconds(key: object, kind: Any) -> bool:
    """Return whether a key of this name and type holds a number of milliseconds."""
    arms = set(arms_of(kind))
    return str(key).endswith("_ms") and bool(arms & {int, float}) and str not in arms


def _with_milliseconds(value: Any, kind: Any, key: object = "") -> Any:
    """Return a copy of `value` with each written duration as a number, where `kind` wants one."""
    if kind is Any:
        return value
    if isinstance(value, str) and takes_milliseconds(key, kind):
        return durations.as_number(value)
    if isinstance(value, list):
        return [_with_milliseconds(item, _item_type(kind, 0)) for item in value]
    if isinstance(value, dict):
        value = durations.with_limits_in_ms(value)
        fields, other = _field_types(value, kind), _value_type(kind)
        return {k: _with_milliseconds(v, fields.get(k, other), k) for k, v in value.items()}
    return value


# Where the problem is


def _misfit(message: str, data: Any, kind: Any) -> Misfit:
    complaint, path = found.groups() if (found := _AT_PATH.fullmatch(message)) else (message, "")
    try:
        keys, value, kind = _follow(path, data, kind)
    except (LookupError, TypeError):  # The path is part of a message that a `__post_init__` wrote.
        return Misfit((), message)
    if found := re.fullmatch(r"Object missing required field `(.*)`", complaint):
        return Misfit((*keys, found[1]), MISSING_KEY)
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", complaint, re.DOTALL):
        return Misfit((*keys, found[1]), unknown_key(found[1], list(_field_types(value, kind))))
    return Misfit(keys, reword(complaint, value, kind, keys[-1] if keys else ""))


def _follow(path: str, value: Any, kind: Any) -> tuple[Keys, Any, Any]:
    """Follow msgspec's path into a value and its type. Return the keys, and the pair reached."""
    keys: list[str | int] = []
    for step in _PATH_STEP.finditer(path):
        key: str | int
        if step["name"]:
            key, kind = step["name"], _field_types(value, kind).get(step["name"], Any)
        elif step["index"]:
            key, kind = int(step["index"]), _item_type(kind, int(step["index"]))
        else:
            kind = _value_type(kind)
            key = _first_wrong_key(value, kind)
        keys.append(key)
        value = value[key]
    return tuple(keys), value, kind


def _first_wrong_key(table: Any, kind: Any) -> Any:
    for key in table:
        try:
            msgspec.convert(table[key], kind)
        except msgspec.ValidationError:
            return key
    raise LookupError


def _field_types(value: Any, kind: Any) -> dict[str, Any]:
    """Return the type of each field of the member of `kind` that `value` was read as."""
    tags: dict[str, Any] = {}
    for arm in arms_of(kind):
        if isinstance(arm, msgspec.StructMeta):
            config = arm.__struct_config__
            if config.tag_field not in value or value[config.tag_field] == config.tag:
                return {key: field.type for key, field in fields_of(arm).items()}
            name, tag = str(config.tag_field), Literal[config.tag]
            tags[name] = tags.get(name, tag) | tag
        elif is_dataclass(arm) or is_typeddict(arm):
            return get_type_hints(arm, include_extras=True)
    return tags


def _item_type(kind: Any, index: int) -> Any:
    for arm in arms_of(kind):
        if get_origin(arm) in (list, tuple, set, frozenset, Sequence):
            items = [each for each in get_args(arm) if each is not ...]
            return items[index if len(items) > 1 else 0]
    return Any


def _value_type(kind: Any) -> Any:
    tables = (arm for arm in arms_of(kind) if get_origin(arm) in (dict, Mapping))
    return next((get_args(table)[1] for table in tables), Any)


@cache
def fields_of(struct: Any) -> dict[str, FieldInfo]:
    """Return the fields of a struct, by the keys that files use."""
    return {field.encode_name: field for field in msgspec.structs.fields(struct)}


def arms_of(kind: Any) -> Iterator[Any]:
    """Yield the members of a union, or the one type, without their constraints."""
    if get_origin(kind) is Annotated:
        yield from arms_of(get_args(kind)[0])
    elif get_origin(kind) in (Union, UnionType):
        for arm in get_args(kind):
            yield from arms_of(arm)
    else:
        yield kind


# The words for it


def reword(complaint: str, value: Any, kind: Any, key: object = "") -> str:
    """Put msgspec's complaint about `value` itself, and not a part of it, into plain words.

    A message that a type's own `__post_init__` wrote only gets its full stop.
    """
    wrong_type = re.fullmatch(r"Expected `([\w |]+)`, got `\w+`", complaint)
    if (wrong_type or complaint.startswith("Invalid ")) and (choices := _choices_of(kind)):
        close = [each for each in choices if isinstance(value, str) and did_you_mean(value, [each])]
        hint = offer(value if len(close) == 1 else "", choices)  # `gte` is as near `gt` as `ge`.
        return f"unknown value {describe(value)}.{hint}"
    if wrong_type and takes_milliseconds(key, kind):
        return f"must be {durations.HOW_TO_WRITE}, not {describe(value)}."
    if wrong_type:
        kinds = [_TYPE_WORDS.get(w, w) for w in wrong_type[1].split(" | ") if w != "null"]
        looks_typed = "text" in kinds and isinstance(value, int | float)
        hint = " Put it in quotes." if looks_typed else ""
        return f"must be {' or '.join(kinds)}, not {describe(value)}.{hint}"
    if found := re.fullmatch(r"Expected `\w+` ([<>]=?) (\S+)", complaint):
        if isinstance(value, float) and not math.isfinite(value):
            return f"must be a finite number, not {value}."
        return f"must be {_LIMIT_WORDS[found[1]]} {found[2]}, not {describe(value)}."
    if found := re.fullmatch(r"Expected `\w+` of length ([<>]=) (\d+)", complaint):
        unit = "characters" if isinstance(value, str) else "items"
        limit = f"must have {_LIMIT_WORDS[found[1]]} {found[2]} {unit}, not {len(value)}."
        return limit if value else "must not be empty."
    if found := re.fullmatch(r"Expected `array` of length (\d+)(, got \d+)?", complaint):
        return f"must have {found[1]} items, not {len(value)}."
    for name, rule in _NAME_RULES.items():
        if "matching regex" in complaint and name in (kind, *get_args(kind)):
            return rule
    if complaint.startswith(("Expected ", "Invalid ", "Number ", "Object ")):
        complaint = complaint[0].lower() + complaint[1:]
    return complaint if complaint.endswith((".", "?")) else f"{complaint}."


def _choices_of(kind: Any) -> list[str]:
    choices: list[Any] = []
    for arm in arms_of(kind):
        if get_origin(arm) is Literal:
            choices += get_args(arm)
        elif isinstance(arm, type) and issubclass(arm, Enum):
            choices += (member.value for member in arm)
    return [str(choice) for choice in choices]


def unknown_key(key: str, known: Sequence[str]) -> str:
    """Return the problem of a key that is not one of `known`."""
    return f"unknown key.{offer(key, known)}"


def offer(name: str, choices: Sequence[str]) -> str:
    """Return a sentence, after a space, with the choice close to `name` or else all of them."""
    if not choices:
        return ""
    return did_you_mean(name, choices) or f" Use one of: {', '.join(choices)}."


def describe(value: Any) -> str:
    """Return a value in the words of a file, and not of Python."""
    match value:
        case dict():
            return _TYPE_WORDS["object"]
        case list() | tuple():
            return _TYPE_WORDS["array"]
        case bool() | None:
            return msgspec.json.encode(value).decode()
        case int() if value.bit_length() > 10_000:  # Python refuses to write its digits.
            return "so large a number"
    return quote(value) if isinstance(value, str | bytes) else clip(str(value), 80)


def spell(keys: Keys) -> str:
    """Return keys as a path, such as `places.door[0]`."""
    spelt = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return clip(spelt.removeprefix("."), 120)
