"""Paths to a field in a message, such as `pose.position.x`, `data[2]` or `position[elbow]`.

The host uses this module too, on messages that have become plain data.
"""

import re
from typing import Any

_KEY = re.compile(r"\[([^\]]+)\]|([^.\[\]]+)")
_PATH = re.compile(r"\w+(\.\w+|\[[^\]]+\])*", re.ASCII)


class NotNamed(LookupError):
    """The message has no item of that name, though another publisher's message may have one."""


def split(path: str) -> list[str | int]:
    """Split a path into its names and indexes. Raise ValueError if it is not a path."""
    if not _PATH.fullmatch(path):
        raise ValueError(f"{path[:80]!r} is not a field, such as `pose.position.x` or `data[0]`.")
    parts = [item or name for item, name in _KEY.findall(path)]
    return [int(part) if re.fullmatch(r"-?\d+", part, re.ASCII) else part for part in parts]


def follow(message: Any, path: list[str | int]) -> Any:
    """Return the value at a path. Raise LookupError if there is none.

    In `position[elbow]`, the index of `elbow` comes from the list `name` of the same message.
    """
    holder, value = None, message
    for key in path:
        if isinstance(key, int):
            inner = value[key]
        elif isinstance(value, dict) or not hasattr(value, "__len__"):
            inner = _field(value, key)
        elif key in (names := list(_field(holder, "name"))):
            inner = value[names.index(key)]
        else:
            raise NotNamed(key)
        holder, value = value, inner
    return value


def _field(message: Any, name: str) -> Any:
    return message[name] if isinstance(message, dict) else getattr(message, name)
