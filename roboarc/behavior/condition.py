"""A test of one sense field: the `when` of a rule, and what `sense.wait` waits for."""

import math
import operator
from collections.abc import Callable
from typing import Any

import msgspec

from roboarc.behavior.motion import EPSILON
from roboarc.contracts.senses import Senses
from roboarc.contracts.text import did_you_mean

Scalar = bool | float | str

FIELD_TYPES: dict[str, type[Scalar]] = {
    "doa": float,
    "speech": bool,
    "rms": float,
    "rms_ratio": float,
    "pat": str,
    "face": str,
    "transcript": str,
    "frame_available": bool,
    "self_moving": bool,
    "name_mentioned": bool,
}

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "lt": operator.lt,
    "gt": operator.gt,
    "le": operator.le,
    "ge": operator.ge,
}
NUMERIC_OPS = (*_ORDERINGS, "absent_for")
OPS = ("is_true", "is_false", "eq", "ne", *NUMERIC_OPS)


def sensed(senses: Senses, field: str) -> Scalar | None:
    """A field as one value. That of a pat is its kind."""
    value: Scalar | tuple[str, str] | None = getattr(senses, field)
    return value[0] if isinstance(value, tuple) else value


class When(msgspec.Struct, frozen=True):
    field: str
    op: str
    value: Scalar | None = None

    def problems(self) -> dict[str, str]:
        """What is wrong with it, by key."""
        for key, name, choices in (("field", self.field, FIELD_TYPES), ("op", self.op, OPS)):
            if name not in choices:
                hint = did_you_mean(name, choices) or f" Use one of: {', '.join(choices)}."
                return {key: f"There is no {key} {name!r}.{hint}"}
        if self.op in ("is_true", "is_false"):
            return {} if self.value is None else {"value": f"{self.op} takes no value."}
        if self.value is None:
            return {"value": f"{self.op} needs a value."}
        if self.op in NUMERIC_OPS and not (
            type(self.value) is float and 0 <= self.value < math.inf
        ):
            return {"value": f"{self.op} needs a number of 0 or more, not {self.value!r}."}
        return {}


class Condition:
    """A `When` over time. `absent_for` counts from the first call of `holds`, at the earliest."""

    def __init__(self, when: When) -> None:
        self._when = when
        self._present_at: float | None = None

    def holds(self, senses: Senses, now: float) -> bool:
        op, wanted = self._when.op, self._when.value
        value = sensed(senses, self._when.field)
        present = value is not None and value is not False
        if op == "is_true":
            return present
        if op == "is_false":
            return not present
        if op == "absent_for":
            if present or self._present_at is None:
                self._present_at = now
            assert isinstance(wanted, float)
            return not present and now - self._present_at + EPSILON >= wanted
        if value is None:
            return False
        comparable = isinstance(wanted, FIELD_TYPES[self._when.field])
        if op in _ORDERINGS:
            return comparable and _ORDERINGS[op](value, wanted)
        return (comparable and value == wanted) == (op == "eq")
