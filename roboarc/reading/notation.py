"""What the readers of JSON and of YAML have in common."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Keys = tuple[str | int, ...]
"""The way from the top of a file to one value."""


class Unreadable(Exception):
    """A fault in the text itself, past which nothing can be read."""

    def __init__(self, cause: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause)
        self.line = line
        self.column = column


class Refused:
    """Left in the data in place of a value that cannot be had, so that reading can go on."""

    def __init__(self, cause: str) -> None:
        self.cause = cause


GIVEN_TWICE = Refused("this key is given twice.")


@dataclass(slots=True)
class Spot:
    """The line of a value, or of its key if it has one, and the spots of the values inside it."""

    line: int
    inside: dict[str | int, "Spot"] = field(default_factory=dict)


def refused_in(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, Refused):
        yield keys, value.cause
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(inner, Refused | dict | list):
                yield from refused_in(inner, (*keys, key))


def finite(literal: str) -> float | Refused:
    number = float(literal)
    return number if math.isfinite(number) else not_finite(literal)


def not_finite(literal: str) -> Refused:
    return Refused(f"{literal[:40]} is not a finite number.")
