"""Ways from one value to another. A curve maps 0..1 onto 0..1."""

from collections.abc import Callable, Sequence

Curve = Callable[[float], float]

MINJERK_PEAK_SPEED = 1.875
"""How much faster than its average a minimum-jerk move is at its middle."""


def linear(share: float) -> float:
    return share


def smoothstep(share: float) -> float:
    return share * share * (3 - 2 * share)


def minjerk(share: float) -> float:
    return share**3 * (10 + share * (6 * share - 15))


CURVES: dict[str, Curve] = {"minjerk": minjerk, "linear": linear, "ease": smoothstep}


def ramp(elapsed: float, length: float, curve: Curve = minjerk) -> float:
    """How far along a move of `length` seconds is. It stays at 1 afterwards."""
    return 1.0 if elapsed >= length else curve(max(elapsed, 0.0) / length)


def between(start: Sequence[float], end: Sequence[float], share: float) -> tuple[float, ...]:
    if share >= 1:
        return tuple(end)  # Exactly, so that an arrival can be told by equality.
    return tuple([a + (b - a) * share for a, b in zip(start, end, strict=True)])


def within(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))
