"""Line drawings in braille, which has 2 by 4 roughly square dots to a character cell."""

import math
from collections.abc import Iterable
from itertools import groupby, pairwise

from rich.style import Style

from roboarc_tui.drawing.lines import Line, span
from roboarc_tui.drawing.palette import PLAIN

Point = tuple[float, float]

_BLANK_BRAILLE = 0x2800
_DOT_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))


class Canvas:
    """Shows the box between two corners, centered, at one scale on both axes, with y upwards."""

    def __init__(self, columns: int, rows: int, low: Point, high: Point) -> None:
        self._columns, self._rows = columns, rows
        self._center = ((low[0] + high[0]) / 2, (low[1] + high[1]) / 2)
        self._dots_per_unit = min(
            (2 * columns - 1) / (high[0] - low[0]), (4 * rows - 1) / (high[1] - low[1])
        )
        self._cells: dict[tuple[int, int], tuple[str, Style]] = {}

    def stroke(self, points: Iterable[Point], style: Style) -> None:
        for (x0, y0), (x1, y1) in pairwise(map(self._to_dots, points)):
            steps = max(abs(x1 - x0), abs(y1 - y0), 1)
            for step in range(steps + 1):
                along = step / steps
                self._plot(round(x0 + (x1 - x0) * along), round(y0 + (y1 - y0) * along), style)

    def mark(self, point: Point, glyph: str, style: Style) -> None:
        """Put a character in the point's cell. Marks go on after the strokes."""
        x, y = self._to_dots(point)
        self._cells[x // 2, y // 4] = (glyph, style)

    def lines(self) -> list[Line]:
        return [self._line(row) for row in range(self._rows)]

    def _line(self, row: int) -> Line:
        cells = (self._cells.get((column, row), (" ", PLAIN)) for column in range(self._columns))
        return [
            span("".join(glyph for glyph, _ in run), style)
            for style, run in groupby(cells, key=lambda cell: cell[1])
        ]

    def _to_dots(self, point: Point) -> tuple[int, int]:
        return (
            math.floor(self._columns + (point[0] - self._center[0]) * self._dots_per_unit),
            math.floor(2 * self._rows - (point[1] - self._center[1]) * self._dots_per_unit),
        )

    def _plot(self, x: int, y: int, style: Style) -> None:
        cell = (x // 2, y // 4)
        dots = ord(self._cells[cell][0]) if cell in self._cells else _BLANK_BRAILLE
        self._cells[cell] = (chr(dots | _DOT_BITS[y % 4][x % 2]), style)
