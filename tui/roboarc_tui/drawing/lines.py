"""Styled lines. They are built from segments and never parsed, so text cannot become markup."""

from collections.abc import Iterable, Iterator

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from roboarc.contracts.text import printable
from roboarc_tui.drawing.palette import FAINT, MUTED, PLAIN

Line = list[Segment]


def span(text: str, style: Style = PLAIN) -> Segment:
    """The only way that text reaches the screen: control characters are spelled out."""
    return Segment(printable(text), style)


def column(text: str, width: int, style: Style = PLAIN) -> Segment:
    """Text padded or shortened to exactly `width` cells."""
    text = printable(text)
    if cell_len(text) > width > 0:
        text = set_cell_size(text, width - 1) + "…"
    return Segment(set_cell_size(text, max(width, 0)), style)


def width_of(line: Line) -> int:
    return Segment.get_line_length(line)


def fit(line: Line, width: int) -> Line:
    """The line padded or shortened to exactly `width` cells."""
    if width <= 0:
        return []
    if width_of(line) > width:
        return [*Segment.adjust_line_length(line, width - 1), Segment("…", MUTED)]
    return Segment.adjust_line_length(line, width, PLAIN)


def cell(line: Line, width: int) -> Line:
    """A column of a table, and the gap after it."""
    return [*fit(line, width), span(" ")] if width > 0 else []


def aligned_right(line: Line, width: int) -> Line:
    return fit([span(" " * (width - width_of(line))), *line], width)


def spread(left: Line, right: Line, width: int) -> Line:
    """One part at each edge. The left one gives way."""
    if not right:
        return fit(left, width)
    return [*fit(left, width - width_of(right) - 1), span(" "), *right]


def tinted(line: Line, style: Style) -> Line:
    return list(Segment.apply_style(line, post_style=style))


def joined(parts: Iterable[Line], separator: str = " · ") -> Line:
    line: Line = []
    for part in filter(None, parts):
        line += [span(separator, MUTED), *part] if line else part
    return line


def wrapped(text: str, width: int, style: Style = PLAIN) -> Iterator[Line]:
    """Text broken between words, or inside a word that is wider than a line."""
    row = ""
    for word in printable(text).split(" "):
        for piece in chop_cells(word, max(width, 2)) or [""]:
            if row and cell_len(f"{row} {piece}") > width:
                yield [Segment(row, style)]
                row = ""
            row = f"{row} {piece}" if row else piece
    yield [Segment(row, style)]


def labelled(label: str, text: str, width: int, style: Style = PLAIN) -> Iterator[Line]:
    """A label, and beside it a value that wraps under itself."""
    indent = 9
    for number, row in enumerate(wrapped(text, width - indent, style)):
        yield [column("" if number else label, indent, MUTED), *row]


def bar(percent: float, width: int, style: Style, *, estimated: bool = False) -> Line:
    """A progress bar. An estimate is dashed, and has a tilde before its figure."""
    filled = int(width * min(max(percent, 0), 100) / 100)
    figure = f"{'~' if estimated else ''}{int(percent)}%"
    return [
        span(("╍" if estimated else "━") * filled, style),
        span("─" * (width - filled), FAINT),
        span(f"{figure:>5}", style),
    ]


def sparkline(values: Iterable[float], ceiling: float) -> str:
    return "".join("▁▂▃▄▅▆▇█"[min(7, max(0, int(8 * value / ceiling)))] for value in values)
