"""Durations as people write them, such as `500ms`, `90s`, `2m` and `1h`."""

import re

_UNIT_MS = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_WRITTEN = re.compile(r"([0-9]{1,15})(?:\.([0-9]{1,9}))?\s?(ms|s|m|h)", re.IGNORECASE)

HOW_TO_WRITE = "a whole number of milliseconds, or a duration such as 500ms, 90s, 2m or 1h"


def milliseconds(text: str) -> int | None:
    """Return a written duration in milliseconds. None if it is none, or not a whole number."""
    if not (found := _WRITTEN.fullmatch(text.strip())):
        return None
    whole, fraction, unit = found.groups("")
    if len(fraction) == 3 and int(whole):  # Much of the world writes a thousand as 1.000.
        return None
    ms, rest = divmod(int(whole + fraction) * _UNIT_MS[unit.lower()], 10 ** len(fraction))
    return None if rest else ms


def in_words(ms: int) -> str:
    """Return milliseconds in the largest unit that keeps them whole, such as `90s` or `2m`."""
    return next((f"{ms // n}{unit}" for unit, n in _UNIT_MS.items() if ms and not ms % n), "0ms")
