"""Plain columns, for a terminal and a pipe alike."""

from collections.abc import Iterable, Sequence

import click

from roboarc.contracts.text import printable


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[printable(str(cell)) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
