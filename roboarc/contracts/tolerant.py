"""Reads what a host wrote. A newer host may write keys that we do not know, and we skip them.

The types themselves stay strict, since many of them also describe what users write.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")

_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def decode(content: bytes | str | msgspec.Raw, type: type[T]) -> T:
    """Decode JSON as `msgspec.json.decode` does, but skip unknown keys."""
    try:
        try:
            return msgspec.json.decode(content, type=type)
        except msgspec.ValidationError:
            known = _known(msgspec.json.decode(content), _type_info(type))
            return msgspec.json.decode(msgspec.json.encode(known), type=type)
    except RecursionError:
        raise msgspec.DecodeError("JSON is nested too deeply") from None


def convert(data: Any, type: Any) -> Any:
    """Convert data as `msgspec.convert` does, but skip unknown keys."""
    try:
        return msgspec.convert(data, type)
    except msgspec.ValidationError:
        return msgspec.convert(_known(data, _type_info(type)), type)


def _known(data: Any, shape: inspect.Type) -> Any:
    """Return `data` without the keys that `shape` has no field for."""
    match shape, data:
        case inspect.Metadata(), _:
            return _known(data, shape.type)
        case inspect.UnionType(), _:
            for member in shape.types:  # A union has at most one member that fits.
                data = _known(data, member)
        case inspect.StructType(), dict() if data.get(shape.tag_field) == shape.tag:
            fields = {field.encode_name: field.type for field in shape.fields}
            if shape.tag_field:
                fields[shape.tag_field] = inspect.AnyType()
            return {key: _known(data[key], fields[key]) for key in data if key in fields}
        case inspect.DictType(), dict():
            return {key: _known(value, shape.value_type) for key, value in data.items()}
        case inspect.CollectionType(), list():
            return [_known(item, shape.item_type) for item in data]
    return data
