"""The little Markdown that the pages need."""

from collections.abc import Iterable, Sequence

GENERATED = "`make reference` writes this page from the code."


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table, or nothing if it would have no rows."""
    lines = [_line(row) for row in rows]
    return "\n".join([_line(heads), "|---" * len(heads) + "|", *lines]) if lines else ""


def _line(cells: Sequence[str]) -> str:
    escaped = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in escaped)


def listed(words: Iterable[str], last: str = "and") -> str:
    """Return words as in "a, b and c"."""
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final


def names(words: Iterable[object], last: str = "and") -> str:
    """Do as `listed` does, with each word as code."""
    return listed((f"`{word}`" for word in words), last)


def number(value: float) -> str:
    return f"{value:,.10g}"
