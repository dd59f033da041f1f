"""The colors, and styled lines. Lines are never parsed, so text cannot become markup."""

from collections.abc import Iterable, Iterator

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.theme import Theme

from roboarc.contracts.text import printable

# A color only repeats what a glyph or a word already says.
_INK, _PAPER, _RAISED, _RULE = "#c8d3f5", "#16181f", "#232735", "#3d4460"
_BLUE, _GREEN, _AMBER, _RED = "#7aa2f7", "#9ece6a", "#f0b963", "#ff6b81"

THEME = Theme(
    name="roboarc",
    primary=_BLUE,
    success=_GREEN,
    warning=_AMBER,
    error=_RED,
    foreground=_INK,
    background=_PAPER,
    surface=_RAISED,
    panel=_RAISED,
    variables={"border": _BLUE, "border-blurred": _RULE},
)

PLAIN = Style()
STRONG = Style(color="#ffffff", bold=True)
MUTED = Style(color="#8189ad")
FAINT = Style(color=_RULE)
ACCENT = Style(color=_BLUE)
KEY = Style(color=_BLUE, bold=True)
ACTIVE = Style(color="#6fd6ff")
GOOD = Style(color=_GREEN)
WARNING = Style(color=_AMBER)
BAD = Style(color=_RED)
STOPPED = Style(color="#c4a2ff")
SELECTED = Style(bgcolor="#2b3350")


def badge(style: Style) -> Style:
    """Return the style of a solid block in this color.

    It is reverse video, which NO_COLOR keeps.
    """
    return style + Style(bgcolor=_PAPER, reverse=True, bold=True)


Line = list[Segment]


def span(text: str, style: Style = PLAIN) -> Segment:
    """Return text as a part of a line, with its control characters spelled out."""
    return Segment(printable(text), style)


def column(text: str, width: int, style: Style = PLAIN) -> Segment:
    """Return text that is padded or shortened to exactly `width` cells."""
    text = printable(text)
    if cell_len(text) > width > 0:
        text = set_cell_size(text, width - 1) + "…"
    return Segment(set_cell_size(text, max(width, 0)), style)


def width_of(line: Line) -> int:
    return Segment.get_line_length(line)


def fit(line: Line, width: int) -> Line:
    """Pad or shorten a line to exactly `width` cells."""
    if width <= 0:
        return []
    if width_of(line) > width:
        return [*Segment.adjust_line_length(line, width - 1), Segment("…", MUTED)]
    return Segment.adjust_line_length(line, width, PLAIN)


def cell(line: Line, width: int) -> Line:
    """Return a cell of a table with the gap after it, or nothing if `width` is 0."""
    return [*fit(line, width), span(" ")] if width > 0 else []


def aligned_right(line: Line, width: int) -> Line:
    return fit([span(" " * (width - width_of(line))), *line], width)


def spread(left: Line, right: Line, width: int) -> Line:
    """Put one part at each edge of a line. If room is short, the left one is cut."""
    if not right:
        return fit(left, width)
    return [*fit(left, width - width_of(right) - 1), span(" "), *right]


def tinted(line: Line, style: Style) -> Line:
    """Lay a style over a whole line."""
    return list(Segment.apply_style(line, post_style=style))


def joined(parts: Iterable[Line], separator: str = " · ") -> Line:
    """Join the parts that are not empty."""
    line: Line = []
    for part in filter(None, parts):
        line += [span(separator, MUTED), *part] if line else part
    return line


def wrapped(text: str, width: int, style: Style = PLAIN) -> Iterator[Line]:
    """Break text into lines between words, or inside a word that is wider than a line."""
    row = ""
    for word in printable(text).split(" "):
        for piece in chop_cells(word, max(width, 2)) or [""]:
            if row and cell_len(f"{row} {piece}") > width:
                yield [Segment(row, style)]
                row = ""
            row = f"{row} {piece}" if row else piece
    yield [Segment(row, style)]


def at_most(count: int, lines: list[Line], width: int) -> list[Line]:
    """Return the first lines of a wrapped text. If it has more, the last ends in an ellipsis."""
    if len(lines) <= count:
        return lines
    return [*lines[: count - 1], fit([*lines[count - 1], span(" "), *lines[count]], width)]


def labelled(label: str, text: str, width: int, style: Style = PLAIN) -> Iterator[Line]:
    """Yield the lines of a label and its value. The value wraps in its own column."""
    indent = 9
    for number, row in enumerate(wrapped(text, width - indent, style)):
        yield [column("" if number else label, indent, MUTED), *row]


def bar(percent: float, width: int, style: Style, *, estimated: bool = False) -> Line:
    """Return a progress bar. An estimate is dashed, and has a tilde before its figure."""
    filled = int(width * min(max(percent, 0), 100) / 100)
    figure = f"{'~' if estimated else ''}{int(percent)}%"
    return [
        span(("╍" if estimated else "━") * filled, style),
        span("─" * (width - filled), FAINT),
        span(f"{figure:>5}", style),
    ]


def sparkline(values: Iterable[float], ceiling: float) -> str:
    return "".join("▁▂▃▄▅▆▇█"[min(7, max(0, int(8 * value / ceiling)))] for value in values)
