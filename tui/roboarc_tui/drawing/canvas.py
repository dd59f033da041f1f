"""Line drawings in braille, which has 2 by 4 roughly square dots to a character cell."""

import math
from collections.abc import Iterable
from itertools import groupby, pairwise

from rich.cells import cell_len
from rich.style import Style

from roboarc.contracts.text import printable
from roboarc_tui.drawing.lines import PLAIN, Line, span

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
        self._marked: set[tuple[int, int]] = set()

    def stroke(self, points: Iterable[Point], style: Style) -> None:
        """Draw a line through the points."""
        for (x0, y0), (x1, y1) in pairwise(map(self._to_dots, points)):
            steps = max(abs(x1 - x0), abs(y1 - y0), 1)
            for step in range(steps + 1):
                along = step / steps
                self._plot(round(x0 + (x1 - x0) * along), round(y0 + (y1 - y0) * along), style)

    def mark(self, point: Point, glyph: str, style: Style) -> None:
        """Put a character in the point's cell. Marks go on after the strokes."""
        x, y = self._to_dots(point)
        self._cells[x // 2, y // 4] = (glyph, style)
        self._marked.add((x // 2, y // 4))

    def label(self, point: Point, text: str, style: Style) -> None:
        """Write beside the point, where it hides least. With no room, the text is left out."""
        x, y = self._to_dots(point)
        column, row, text = x // 2, y // 4, printable(text)
        width = cell_len(text)
        centred = min(max(column - width // 2, 0), self._columns - width)
        starts = [(column + 1, row), (column - width, row), (centred, row + 1), (centred, row - 1)]
        spots = [[(left + step, top) for step in range(width)] for left, top in starts]
        free = [spot for spot in spots if all(map(self._is_free, spot))]
        if spot := min(free, key=lambda cells: len(self._cells.keys() & cells), default=None):
            self._cells |= dict.fromkeys(spot, ("", style)) | {spot[0]: (text, style)}
            (left, top), (right, _) = spot[0], spot[-1]
            self._marked.update(spot, [(left - 1, top), (right + 1, top)])

    def _is_free(self, cell: tuple[int, int]) -> bool:
        inside = 0 <= cell[0] < self._columns and 0 <= cell[1] < self._rows
        return inside and cell not in self._marked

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
