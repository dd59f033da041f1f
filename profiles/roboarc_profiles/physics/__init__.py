"""What the two MuJoCo robots share. Importing this package itself needs no extra."""

from collections.abc import Sequence
from importlib.util import find_spec

from roboarc import RoboArcError


def require_sim_extra(needed_by: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise RoboArcError(
            f"{needed_by} needs the sim extra. In a clone of RoboArc, run: pip install '.[sim]'"
        )


def minimum_jerk(fraction: float) -> float:
    """How far along a move is after this fraction of its time. It starts and ends at rest."""
    t = min(max(fraction, 0.0), 1.0)
    return t**3 * (10 - 15 * t + 6 * t**2)


def blend(start: Sequence[float], end: Sequence[float], fraction: float) -> list[float]:
    return [a + (b - a) * fraction for a, b in zip(start, end, strict=True)]


class RestDetector:
    """Tells rest from the instant of stillness at which a swing turns round."""

    HOLD_S = 0.1

    def __init__(self) -> None:
        self._still_since: float | None = None

    def at_rest(self, now: float, *, still: bool) -> bool:
        if not still:
            self._still_since = None
            return False
        if self._still_since is None:
            self._still_since = now
        return now - self._still_since >= self.HOLD_S
