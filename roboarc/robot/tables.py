"""Converts a file's tables, with errors that say which table is at fault."""

import re
from copy import deepcopy
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_STEP = re.compile(r"\.(?P<name>[\w-]+)|\[(?P<index>\d+)\]|\[\.\.\.\]")


def convert_tables(table: dict[str, Any], kind: type[T]) -> T:
    """msgspec writes a key of the user's own as `[...]`. Raises ValueError, with the key there."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        message = str(error)

    def fails_alike() -> bool:
        try:
            msgspec.convert(table, kind)
        except msgspec.ValidationError as again:
            return str(again) == message
        return False

    cause, marker, path = message.rpartition(" - at `$")
    table = deepcopy(table)
    part: Any = table
    for step in _STEP.finditer(path if marker and "[...]" in path else ""):
        key = step["name"] or (step["index"] and int(step["index"]))
        if key is None:  # It is the first entry that gives this error when it is left alone.
            for key, entry in list(part.items()):
                part.clear()
                part[key] = entry
                if fails_alike():
                    break
            path = path.replace("[...]", f"[{key!r}]", 1)
        try:
            part = part[key]
        except LookupError:  # A field that was renamed to something with a dot or a space.
            break
    raise ValueError(cause + marker + path)
