"""The type of a flag that takes milliseconds."""

from typing import Any

import click

from roboarc.contracts.durations import HOW_TO_WRITE, milliseconds
from roboarc.contracts.text import quote


class Milliseconds(click.IntRange):
    """A number of milliseconds in a range, which may also be typed as a duration such as `90s`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str) and not value.strip().lstrip("+-").isdecimal():
            if (ms := milliseconds(value)) is None:
                self.fail(f"give {HOW_TO_WRITE}, not {quote(value)}.", param, ctx)
            value = ms
        return super().convert(value, param, ctx)
