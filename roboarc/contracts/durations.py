"""Durations as people write them, such as `500ms`, `90s`, `2m` and `1h`."""

import re
from typing import Any

_UNIT_MS = {"h": 3_600_000, "m": 60_000, "min": 60_000, "s": 1000, "ms": 1}
PATTERN = r"^\s*([0-9]{1,15})(?:\.([0-9]{1,9}))?\s?([mM][sS]|[sSmMhH]|min)\s*$"

HOW_TO_WRITE = "a whole number of milliseconds, or a duration such as 500ms, 90s, 2m or 1h"


def milliseconds(text: str) -> int | None:
    """Return a written duration in milliseconds. None if it is none, or not a whole number."""
    if not (found := re.match(PATTERN, text)):
        return None
    whole, fraction, unit = found.groups("")
    if len(fraction) == 3 and int(whole):  # Much of the world writes a thousand as 1.000.
        return None
    ms, rest = divmod(int(whole + fraction) * _UNIT_MS[unit.lower()], 10 ** len(fraction))
    return None if rest else ms


def as_number(value: Any) -> Any:
    """Return a written duration in milliseconds, and any other value as it is."""
    ms = milliseconds(value) if isinstance(value, str) else None
    return value if ms is None else ms


def with_limits_in_ms(spec: dict[str, Any]) -> dict[str, Any]:
    """Return a value's spec, as it is written, with a duration's range and enum as numbers."""
    if spec.get("type") != "duration_ms":
        return spec
    limits: dict[str, Any] = {
        key: as_number(spec[key]) for key in ("minimum", "maximum") if key in spec
    }
    if isinstance(spec.get("enum"), list):
        limits["enum"] = [as_number(each) for each in spec["enum"]]
    return spec | limits


def in_words(ms: int) -> str:
    """Return milliseconds in the largest unit that keeps them whole, such as `90s` or `2m`."""
    return next((f"{ms // n}{unit}" for unit, n in _UNIT_MS.items() if ms and not ms % n), "0ms")
