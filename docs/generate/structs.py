"""Tables of the keys of msgspec structs, with their types, ranges and defaults."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import inspect as types

from roboarc.contracts.base import DAY_MS
from roboarc.contracts.bindings import Binding
from roboarc.contracts.durations import in_words

from .markdown import listed, names, number, table
from .source import attributes, described

Namer = Callable[[type], str]
"""Returns what a page calls a struct that is inside another: a link, or a word such as "table"."""

_BINDING = types.type_info(Binding).types
_PLAIN = {
    types.AnyType: "any",
    types.CustomType: "any",
    types.RawType: "any",
    types.BoolType: "boolean",
    types.NoneType: "null",
}


def given_keys(
    struct: type, name: Namer, notes: Mapping[str, str] = {}, base: type = object, head: str = "key"
) -> str:
    """Return a table of the keys that a user writes, but not of those that `base` has.

    `notes` has further sentences for some of the fields.
    """
    rows = (
        (
            f"`{field.encode_name}`",
            type_of(field.type, name, is_duration=field.name.endswith("_ms")),
            _default(struct, field),
            f"{text} {notes.get(field.name, '')}",
        )
        for field, text in _fields(struct, base)
    )
    return table([head, "type", "default", "description"], rows)


def returned_keys(struct: type, name: Namer, base: type = object) -> str:
    """Return a table of the keys that the host writes, but not of those that `base` has."""

    def row(field: types.Field, text: str) -> tuple[str, str, str]:
        if field.required or not struct.__struct_config__.omit_defaults:
            return f"`{field.encode_name}`", type_of(field.type, name, nullable=True), text
        return f"`{field.encode_name}`", f"{type_of(field.type, name)}, optional", text

    return table(["key", "type", "description"], (row(*each) for each in _fields(struct, base)))


def _fields(struct: type, base: type) -> Iterator[tuple[types.Field, str]]:
    """Yield each field with its docstring, or else with the description in its `Meta`."""
    texts = {}
    for owner in reversed(struct.__mro__):
        if owner.__module__.startswith("roboarc"):
            texts |= attributes(owner)
    for field in types.type_info(struct).fields:
        if field.name not in getattr(base, "__struct_fields__", ()):
            schema = getattr(field.type, "extra_json_schema", None) or {}
            text = texts.get(field.name) or schema.get("description")
            yield field, described(f"{struct.__name__}.{field.name}", text)


def type_of(
    kind: types.Type, name: Namer, *, nullable: bool = False, is_duration: bool = False
) -> str:
    """Return a type in words, with its range."""
    match kind:
        case types.Metadata():
            return type_of(kind.type, name, nullable=nullable, is_duration=is_duration)
        case types.UnionType() if all(it in kind.types for it in _BINDING):
            return "[binding](#bindings)"
        case types.UnionType():
            words = dict.fromkeys(type_of(it, name, is_duration=is_duration) for it in kind.types)
            return _either([*words], nullable=nullable)
        case types.StructType() | types.EnumType():
            return name(kind.cls)
        case types.LiteralType():
            return names(kind.values, "or")
        case types.IntType() if is_duration:
            is_usual = kind.ge in (0, 1) and kind.le == DAY_MS
            return "duration" + ("" if is_usual else span(kind.ge, kind.le, in_words))
        case types.IntType() | types.FloatType():
            word = "integer" if isinstance(kind, types.IntType) else "number"
            return word + span(kind.ge, kind.le, above=kind.gt)
        case types.StrType():
            return "text" + span(None, kind.max_length, unit=" characters")
        case types.CollectionType():
            count = span(kind.min_length, kind.max_length, unit=" items")
            return f"list{count} of {type_of(kind.item_type, name)}"
        case types.TupleType():
            return f"[{', '.join(type_of(it, name, nullable=nullable) for it in kind.item_types)}]"
        case types.DictType():
            value = type_of(kind.value_type, name, nullable=nullable)
            value = f"({value})" if " or " in value else value
            count = span(kind.min_length, kind.max_length, unit=" names")
            return ("object" if value == "any" else f"{value} by name") + count
    return _PLAIN[type(kind)]


def _either(words: list[str], *, nullable: bool) -> str:
    unsaid = {"null", "integer"} if "number" in words else {"null"}
    lists_last = sorted((it for it in words if it not in unsaid), key=lambda it: it[:4] == "list")
    return listed(lists_last, "or") + (", or null" if nullable and "null" in words else "")


def span(
    least: Any, most: Any, word: Callable[[Any], str] = number, above: Any = None, unit: str = ""
) -> str:
    """Return a range in brackets, or nothing. A bound that only keeps a number finite is none."""
    least, most = (None if it is None or abs(it) >= 1e12 else it for it in (least, most))
    if least is not None and most is not None:
        return f" ({word(least)} to {word(most)}{unit})"
    bounds = {"above": above, "at least": least, "at most": most}
    words = [f"{side} {word(bound)}" for side, bound in bounds.items() if bound is not None]
    return f" ({', '.join(words)}{unit.removesuffix('s') if least == 1 else unit})" if words else ""


def _default(struct: type, field: types.Field) -> str:
    """Return a default as it is written, or nothing if it only stands for a key that is absent."""
    if field.required or (
        field.name in getattr(struct, "bindable", ()) and field.default is not None
    ):
        return "required"
    value, kind = field.default, getattr(field.type, "type", field.type)
    if value == "" or not isinstance(value, bool | int | float | str):
        return ""
    if value == 0 and (getattr(kind, "ge", None) == 1 or getattr(kind, "gt", None) == 0):
        return ""
    return f"`{in_words(value) if field.name.endswith('_ms') else literal(value)}`"


def literal(value: Any) -> str:
    """Return a value as a file has it, without the quotes of a text."""
    return msgspec.json.encode(value).decode().strip('"').removesuffix(".0")
