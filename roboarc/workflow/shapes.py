"""Converts plain data to a declared type, and names every part that does not fit.

msgspec stops at its first complaint. So where it refuses a value, each part is tried alone.
"""

from collections.abc import Callable, Sequence
from typing import Any, get_args, get_origin

import msgspec

from roboarc.contracts import durations
from roboarc.contracts.decoding import (
    MISSING_KEY,
    Keys,
    arms_of,
    fields_of,
    reword,
    takes_milliseconds,
    unknown_key,
)
from roboarc.contracts.text import clip
from roboarc.workflow.notation import BadValue

Complain = Callable[[Keys, str], None]

MISFIT: Any = object()
"""What `Fitter.fit` returns for a value that does not fit."""

# After this many items of lists and dicts, only msgspec's first complaint about each is given.
_MAX_ITEMS_TRIED = 5000


class Fitter:
    """Converts the values of one workflow. 1500.0 passes for an integer, and "2s" for 2000 ms."""

    def __init__(self) -> None:
        self._items_left = _MAX_ITEMS_TRIED

    def fit(self, value: Any, kind: Any, complain: Complain, keys: Keys = ()) -> Any:
        """Return `value` as a `kind`, or else `complain` of each fault and return `MISFIT`."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError:
            mended = self._fit_parts(value, kind, complain, keys)
        try:
            return MISFIT if mended is MISFIT else msgspec.convert(mended, kind)
        except msgspec.ValidationError as error:
            complain(keys, clip(reword(str(error), value, kind, keys[-1] if keys else ""), 400))
            return MISFIT

    def _fit_parts(self, value: Any, kind: Any, complain: Complain, keys: Keys) -> Any:
        """Return `value` with each of its parts converted, or `MISFIT` if one of them is wrong."""
        if isinstance(value, BadValue):
            complain(keys, value.cause)
            return MISFIT
        if isinstance(value, float) and value.is_integer():
            return int(value)
        if keys and takes_milliseconds(keys[-1], kind):
            return durations.as_number(value)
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
        value, parts, offered = durations.with_limits_in_ms(value), {}, set()
        for key, part in value.items():
            if key in fields:
                parts[key] = self.fit(part, fields[key].type, complain, (*keys, key))
            elif key != tag:
                parts[key] = MISFIT
                offered.add(problem := unknown_key(key, list(fields)))
                complain((*keys, key), problem)
        for key, declared in fields.items():
            if declared.required and key not in value:
                parts[key] = MISFIT
                if unknown_key(key, [key]) not in offered:  # A misspelt key is one mistake.
                    complain((*keys, key), MISSING_KEY)
        return MISFIT if MISFIT in parts.values() else value | parts

    def _can_try(self, items: dict[str, Any] | list[Any]) -> bool:
        self._items_left -= len(items)
        return self._items_left >= 0
