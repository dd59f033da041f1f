"""Gives a float32 the value that it was meant to have: 55.3, and not 55.29999923706055."""

import math
from typing import Any

_MOST_ITEMS = 10_000  # A longer array is an image or a scan, and its digits are slow to find.


def from_numpy(value: Any) -> Any:
    """Return one of NumPy's numbers or arrays as plain data."""
    if getattr(value, "dtype", None) in ("float32", "float16") and value.size <= _MOST_ITEMS:
        value = value.astype(str).astype(float)
    return value.tolist()


def unwidened(number: float) -> float:
    """Return the short decimal whose float32 was widened to `number`, or else `number` itself.

    ROS and SDKs hand over a float32 as a double. One is known by having 17 to 24 significant bits
    and 12 digits or more, where 7 digits give the same float32. So a whole number, a short decimal
    and a fraction of 16 bits never change, and nor do all but one in a billion of other doubles.
    """
    fraction, exponent = math.frexp(number)
    bits = fraction * 2**24
    if not bits.is_integer() or bits % 2**8 == 0 or number.is_integer():
        return number
    short = float(f"{number:.7g}")
    is_same = abs(short - number) <= math.ldexp(1, exponent - 25)
    return short if is_same and float(f"{number:.11g}") != number else number


def all_unwidened(value: Any) -> Any:
    """Return a copy of JSON data, with each number `unwidened`."""
    if isinstance(value, float):
        return unwidened(value)
    if isinstance(value, list):
        return [all_unwidened(item) for item in value]
    if isinstance(value, dict):
        return {name: all_unwidened(field) for name, field in value.items()}
    return value
