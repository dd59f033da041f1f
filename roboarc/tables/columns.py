"""The columns that a list's items take up, and how a header names them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import OSA

from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.text import clip, quote

Path = tuple[str, ...]
"""The fields that lead from an item to one value. It is empty for a list of plain values."""


class Column(NamedTuple):
    path: Path
    spec: ValueSpec
    headings: list[str]
    """What a header may call it. The first is its own name."""
    is_optional: bool

    def __str__(self) -> str:
        return " or ".join(map(quote, {key_of(it): it for it in self.headings}.values()))


def columns_of(name: str, spec: ValueSpec) -> list[Column]:
    """Return the columns of the list with this name and spec."""
    assert spec.items
    if spec.items.fields:
        return list(_leaves(spec.items, (), (), is_optional=False))
    headings = [name, name.removesuffix("s"), spec.title, spec.items.title]
    return [Column((), spec.items, [each for each in headings if each], False)]


def _leaves(spec: ValueSpec, path: Path, titles: Path, is_optional: bool) -> Iterator[Column]:
    for name, field in (spec.fields or {}).items():
        names, words = (*path, name), (*titles, field.title or name)
        optional = is_optional or field.default is not None
        if field.fields:
            yield from _leaves(field, names, words, optional)
        else:
            headings = [".".join(names), " ".join(words), field.title]
            yield Column(names, field, [each for each in headings if each], optional)


def key_of(heading: str) -> str:
    """Return a heading without what people vary: its case, and what parts its words."""
    return re.sub(r"[\s_.\-\u200b\ufeff]", "", unicodedata.normalize("NFKC", heading).casefold())


def letters(index: int) -> str:
    """Return a column's name in a spreadsheet: A for 0, and AA for 26."""
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


class Headings:
    """Finds a list's columns among the cells of a row."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._by_key: dict[str, dict[Path, Column]] = {}
        for column in columns:
            for key in filter(None, map(key_of, column.headings)):
                self._by_key.setdefault(key, {})[column.path] = column

    def count_in(self, cells: Sequence[str]) -> int:
        """Return how many different headings a row has."""
        return len(self._by_key.keys() & map(key_of, cells))

    def place(self, header: Sequence[str]) -> dict[int, Column]:
        """Return the columns by their index. Raise `ValueError` if the header leaves a doubt."""
        found: dict[Path, int] = {}
        for index, cell in enumerate(header):
            fitting = list(self._by_key.get(key_of(cell), {}).values())
            fitting = [each for each in fitting if each.headings[0] == cell] or fitting
            if len(fitting) > 1:
                names = " or ".join(quote(each.headings[0]) for each in fitting[:2])
                raise ValueError(f"column {letters(index)} could be {names}. Use one of those.")
            if fitting and (first := found.setdefault(fitting[0].path, index)) != index:
                both = f"columns {letters(first)} and {letters(index)}"
                raise ValueError(f"{both} both give {quote(fitting[0].headings[0])}. Keep one.")
        others = {at: header[at] for at in sorted({*range(len(header))} - {*found.values()})}
        for column in self._columns:
            if column.path not in found:
                _check_absent(column, others, header)
        return {found[each.path]: each for each in self._columns if each.path in found}


def _check_absent(column: Column, others: dict[int, str], header: Sequence[str]) -> None:
    """Refuse a missing column, unless it has a default and no other seems to be meant for it."""
    keys = [key_of(heading) for heading in column.headings]
    for index, cell in others.items():
        bare = key_of(re.split(r"[(\[]", cell)[0])
        if any(OSA.distance(bare, key, score_cutoff=1) <= (len(key) > 3) for key in keys):
            raise ValueError(
                f"there is no column {column}. If column {letters(index)}, {quote(cell)}, is"
                " meant, give it that name. If not, give it one that is less like it."
            )
    if not column.is_optional:
        found = clip(", ".join(quote(cell) for cell in header if cell), 300)
        raise ValueError(f"there is no column {column}. It has {found}.")
