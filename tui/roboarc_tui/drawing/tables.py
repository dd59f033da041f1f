"""A table of text as lines. No value is ever cut."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len

from roboarc.contracts.text import printable
from roboarc.view.record import Table
from roboarc_tui.drawing.lines import MUTED, PLAIN, Line, fit, joined, span, wrapped

GAP = "  "


def table_lines(table: Table, width: int) -> Iterator[Line]:
    """Yield a table in columns. If those would break a word, yield each row as a block."""
    rows = [[printable(text) for text in row] for row in (table.columns, *table.rows) if row]
    if (widths := _widths(rows, width)) is None:
        yield from _blocks(table, width)
        return
    for number, row in enumerate(rows):
        style = MUTED if table.columns and not number else PLAIN
        cells = [wrapped(text, room, style) for text, room in zip(row, widths, strict=False)]
        for parts in zip_longest(*cells):
            padded = (fit(part or [], room) for part, room in zip(parts, widths, strict=False))
            yield joined(padded, GAP)


def _widths(rows: list[list[str]], width: int) -> list[int] | None:
    """Return each column's width. The widest give way first, down to their longest word."""
    columns = list(zip_longest(*rows, fillvalue=""))
    widths = [max(1, *map(cell_len, texts)) for texts in columns]
    least = [
        max(1, *(cell_len(word) for it in texts for word in it.split(" "))) for texts in columns
    ]
    room = width - len(GAP) * (len(columns) - 1)
    for most in range(width, 0, -1):
        shrunk = [max(min(wide, most), word) for wide, word in zip(widths, least, strict=True)]
        if sum(shrunk) <= room:
            return shrunk
    return None


def _blocks(table: Table, width: int) -> Iterator[Line]:
    if not table.columns:  # Each row is a name and its value.
        for row in table.rows:
            yield from wrapped(": ".join(row), width)
        return
    for number, row in enumerate(table.rows, 1):
        yield [span(f"row {number}", MUTED)]
        for name, text in zip(table.columns, row, strict=False):
            yield from ([span(GAP), *it] for it in wrapped(f"{name}: {text}", width - len(GAP)))
