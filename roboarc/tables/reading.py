"""Reads a list from a CSV file, as a spreadsheet saves it or a person types it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from roboarc.contracts.manifest import MAX_ITEMS, TEXT_TYPES, ValueSpec
from roboarc.contracts.text import printable, quote
from roboarc.errors import RoboArcError
from roboarc.support.files import MAX_FILE_BYTES, read_start
from roboarc.tables.cells import decimal_marks, value_of
from roboarc.tables.columns import Column, Headings, columns_of, key_of, letters
from roboarc.tables.writing import INCOMPLETE, NO_RESULT

SEPARATORS = ",;\t"
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 1000
LISTED_MISTAKES = 10

NOT_UTF8 = (
    "this is not UTF-8 text. If it is a workbook (.xlsx, .xls, .ods) or has another encoding,"
    ' open it in a spreadsheet and save it as "CSV UTF-8".'
)
SECOND_HEADER = "it is a second header. A file has one table."

_USUAL_MARKS = {",": {"."}, ";": {","}}  # Of decimals, by the separator.
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class BadTable(RoboArcError):
    """A file that is not a table of what was asked for. It has a line for each mistake."""


class _Row(NamedTuple):
    number: int  # As a spreadsheet counts.
    cells: list[str]


def read_file(path: Path, name: str, spec: ValueSpec) -> list[Any]:
    """Read a file as the list with this name and spec. Raises `RoboArcError`."""
    try:
        return read_table(read_start(path, MAX_FILE_BYTES + 1), name, spec)
    except BadTable as error:
        raise BadTable("\n".join(f"{path}: {it}" for it in str(error).split("\n"))) from None


def read_table(content: bytes, name: str, spec: ValueSpec) -> list[Any]:
    """Return the items of the list with this name and spec, less defaults. Raises `BadTable`.

    A BOM, empty rows and a title above the header change nothing. Rows of values above the header,
    as a sort may leave them, are refused, unless they have so little text as to pass for a title.
    """
    if not spec.items:
        raise BadTable(f"a table gives a list, and {quote(name)} is not one.")
    text, columns = _decode(content), columns_of(name, spec)
    separator, header, placed = _find_header(text, columns)
    below = (row for row in _rows(text, separator, strict=True) if row.number > header.number)
    rows = list(islice(below, MAX_ITEMS + 1))
    if len(rows) > MAX_ITEMS:
        raise BadTable(f"row {rows[-1].number}: a table has at most {MAX_ITEMS:,} rows of values.")
    above = [*takewhile(lambda it: it.number < header.number, _rows(text, separator, strict=False))]
    headings = Headings(columns)
    if any(headings.count_in(row.cells) > 1 for row in above):
        raise BadTable(f"row {header.number}: {SECOND_HEADER}")
    if above and _Body(spec.items, header, placed, above, separator).are_values(above):
        raise BadTable(
            f"row {above[0].number}: it has values, but the header is below it, in row"
            f" {header.number}. Move the header up, or delete what is above it."
        )
    body = _Body(spec.items, header, placed, rows, separator)
    items = []
    for row in rows:
        items.append(body.item(row))
        if len(body.mistakes) > LISTED_MISTAKES:
            body.mistakes[LISTED_MISTAKES:] = ["There are more mistakes after these."]
            break
    if body.mistakes:
        raise BadTable("\n".join(map(printable, body.mistakes)))
    return items


def _decode(content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise BadTable(f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    if b"\0" not in content:  # UTF-16 may otherwise pass for UTF-8.
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
    raise BadTable(NOT_UTF8)


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[_Row]:
    """Yield the rows that are not empty."""
    lines, number = io.StringIO(text, newline=None), 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            if "".join(cells).strip():
                if len(cells) > MAX_COLUMNS:
                    raise BadTable(f"row {number}: a table has at most {MAX_COLUMNS:,} columns.")
                yield _Row(number, [cell.strip() for cell in cells])
    except csv.Error:
        raise BadTable(
            f'row {number + 1}: a cell that opens with " must close with one, and a cell has at'
            f" most {csv.field_size_limit():,} characters."
        ) from None


def _find_header(text: str, columns: list[Column]) -> tuple[str, _Row, dict[int, Column]]:
    """Return the separator, the row that names the most columns, and where those are."""
    headings, tops, faults = Headings(columns), [], []
    for separator in SEPARATORS:
        try:
            for row in islice(_rows(text, separator, strict=False), MAX_TITLE_ROWS + 1):
                tops.append((headings.count_in(row.cells), separator, row))
        except BadTable as fault:  # It may be none with another separator.
            faults.append(fault)
    count, separator, header = max(
        tops, key=lambda it: (it[0], -it[2].number, len(it[2].cells)), default=(0, "", _Row(0, []))
    )
    if count:
        try:
            return separator, header, headings.place(header.cells)
        except ValueError as error:
            raise BadTable(printable(f"row {header.number}: {error}")) from None
    if faults or not tops:
        raise faults[0] if faults else BadTable("the file is empty.")
    if len(header.cells) == 1 and _is_surely_a_value(header.cells[0], columns[0]):
        return separator, _Row(0, [columns[0].headings[0]]), {0: columns[0]}
    raise BadTable(
        printable(
            f"no row names the columns. Put a header above the values, with {_listed(columns)}, and"
            f" commas, semicolons or tabs between cells. Row {header.number} begins with"
            f" {quote(header.cells[0])}."
        )
    )


def _listed(columns: list[Column]) -> str:
    return ", ".join(quote(column.headings[0]) for column in columns[:LISTED_MISTAKES])


def _is_free_text(column: Column) -> bool:
    return column.spec.type in TEXT_TYPES and not column.spec.enum


def _is_surely_a_value(text: str, column: Column) -> bool:
    """Return whether a first cell is a plain value. Free text could as well be a heading."""
    if column.path or _is_free_text(column):
        return False
    with suppress(ValueError):
        value_of(text, column.spec, {"."})
        return True
    return False


class _Body:
    """Makes an item of each row below the header, and notes the `mistakes`.

    `1,234` could have thousands or decimals. The decimal mark is the one that its column shows in
    a cell such as `12,4`, or else that the table shows, or else that is usual for the separator.
    """

    def __init__(
        self,
        spec: ValueSpec,
        header: _Row,
        placed: dict[int, Column],
        rows: list[_Row],
        separator: str,
    ) -> None:
        self.mistakes: list[str] = []
        self._spec = spec
        self._header = header.cells
        self._separator = separator
        self._indexes = {column.path: index for index, column in placed.items()}
        self._keys = {index: key_of(header.cells[index]) for index in placed}
        whole = [row.cells for row in rows if len(row.cells) == len(header.cells)]
        self._typed = [at for at, column in placed.items() if not _is_free_text(column)]
        shown = {at: decimal_marks(it[at] for it in whole) for at in self._typed}
        usual = set[str]().union(*shown.values()) or _USUAL_MARKS.get(separator, set())
        self._marks = {at: shown.get(at) or usual for at in placed}

    def are_values(self, rows: list[_Row]) -> bool:
        """Return whether these rows all read as items, and have more in them than a title would."""
        for row in rows:
            self.item(row)
            filled = {at for at in self._keys if not self.mistakes and row.cells[at]}
            if len(filled) < 3 and filled.isdisjoint(self._typed):
                return False
        return True

    def item(self, row: _Row) -> Any:
        if problem := self._problem_of(row.cells):
            self.mistakes.append(f"row {row.number}: {problem}")
            return None
        if self._spec.fields:
            return self._object(row, self._spec, ())
        value = self._value(row, self._spec, ())
        return self._spec.default if value is None else value

    def _problem_of(self, cells: list[str]) -> str | None:
        if cells[0].startswith(INCOMPLETE):
            return "the run that wrote this table did not finish. To use it, delete this row."
        if cells[0].startswith(NO_RESULT):
            return "the run that wrote this table has no result for it. Fill it in, or delete it."
        if len(cells) > (width := len(self._header)):
            return (
                f"it goes on to column {letters(len(cells) - 1)}, past the header's last. Put"
                f" quotes around a cell that has {self._separator!r} in it."
            )
        if len(cells) < width:
            return (
                f"it ends at column {letters(len(cells) - 1)}, and the header at"
                f" {letters(width - 1)}. Give it a cell for each column, even an empty one."
            )
        if len(cells) > 1 and _SUMMARY.fullmatch(first := next(filter(None, cells))):
            return f"{quote(first)} looks like a summary of other rows. Delete or rename it."
        if all(key_of(cells[index]) == key for index, key in self._keys.items()):
            return SECOND_HEADER
        return None

    def _object(self, row: _Row, spec: ValueSpec, path: tuple[str, ...]) -> dict[str, Any]:
        fields = (spec.fields or {}).items()
        values = {name: self._value(row, field, (*path, name)) for name, field in fields}
        return {name: value for name, value in values.items() if value is not None}

    def _value(self, row: _Row, spec: ValueSpec, path: tuple[str, ...]) -> Any:
        """Return the value at a path, or None to leave it to its default or after a mistake."""
        if spec.fields:
            inside = (at for below, at in self._indexes.items() if below[: len(path)] == path)
            is_given = spec.default is None or any(row.cells[at] for at in inside)
            return self._object(row, spec, path) if is_given else None
        index = self._indexes.get(path)
        if index is not None and (text := row.cells[index]):
            try:
                return value_of(text, spec, self._marks[index])
            except ValueError as error:
                self._note(row, index, str(error))
        elif spec.default is None and index is not None:
            self._note(row, index, "it is empty, and has no default.")
        elif spec.default is None:
            self.mistakes.append(f"row {row.number}: it needs a column {'.'.join(path)!r}.")
        return None

    def _note(self, row: _Row, index: int, problem: str) -> None:
        column = f"column {letters(index)} ({quote(self._header[index])})"
        self.mistakes.append(f"row {row.number}, {column}: {problem}")
