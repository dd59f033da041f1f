"""The keys that work just now."""

from collections.abc import Callable

from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import Line, span, spread, width_of
from roboarc_tui.drawing.palette import KEY, MUTED
from roboarc_tui.keys import KEYS, Key, When, name_of
from roboarc_tui.model.dashboard import Model


class Footer(Drawing):
    def __init__(self, model: Model, situation: Callable[[], When]) -> None:
        super().__init__(model)
        self._situation = situation
        self._drawn: tuple[When, int, list[Line]] | None = None

    def draw(self, width: int, height: int) -> list[Line]:
        now = self._situation()
        if self._drawn is None or self._drawn[:2] != (now, width):
            self._drawn = (now, width, [_hints(now, width)])
        return self._drawn[2]


def _hints(now: When, width: int) -> Line:
    keys = [key for key in KEYS if key.footer and key.when in now]
    right = [part for key in keys if key.footer in ("help", "quit") for part in _hint(key, now)]
    left: Line = []
    for hint in (_hint(key, now) for key in keys if key.footer not in ("help", "quit")):
        if width_of(left + hint + right) >= width:
            break
        left += hint
    return spread(left, right, width)


def _hint(key: Key, now: When) -> Line:
    names = [name_of(each) for each in key.usable(now)]
    return [span(f" {names[0]}", KEY), span(f" {key.footer} ", MUTED)] if names else []
