"""What the two MuJoCo robots share: smooth motion, and telling when it is over.

Importing this module needs no extra. scene.py needs MuJoCo.
"""

from collections.abc import Sequence
from importlib.util import find_spec

from roboarc import RoboArcError


def require_sim_extra(needed_by: str, *modules: str) -> None:
    """Raise RoboArcError, with how to install it, if any of these modules is missing."""
    if not all(map(find_spec, modules)):
        raise RoboArcError(
            f"{needed_by} needs the sim extra. In a clone of RoboArc, run: pip install '.[sim]'"
        )


def minimum_jerk(fraction: float) -> float:
    """Return the fraction of a smooth move that is done after this fraction of its time."""
    t = min(max(fraction, 0.0), 1.0)
    return t**3 * (10 - 15 * t + 6 * t**2)


def blend(start: Sequence[float], end: Sequence[float], fraction: float) -> list[float]:
    """Return the point that lies this fraction of the way from `start` to `end`."""
    return [a + (b - a) * fraction for a, b in zip(start, end, strict=True)]


class RestDetector:
    """Counts stillness as rest only once it has lasted. A swing is still as it turns round."""

    HOLD_S = 0.1

    def __init__(self) -> None:
        self._still_since: float | None = None

    def at_rest(self, now: float, *, still: bool) -> bool:
        """Add a measurement, and return whether it has been still for `HOLD_S`."""
        if not still:
            self._still_since = None
            return False
        if self._still_since is None:
            self._still_since = now
        return now - self._still_since >= self.HOLD_S
