"""Writes a run's list, or a list of runs, as CSV that a spreadsheet opens."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from roboarc.contracts.announcements import describe_error
from roboarc.contracts.manifest import Manifest, ValueSpec
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.text import printable, quote
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.errors import RoboArcError
from roboarc.robot.profile import Profile
from roboarc.tables.cells import text_of
from roboarc.view.results import flattened
from roboarc.workflow.references import output_specs

INCOMPLETE = "INCOMPLETE: run-"
"""Begins the last row of a table whose run did not succeed."""
NO_RESULT = "NO RESULT: lap "
"""Begins the row of a lap that collected nothing."""

MAX_CELL_CHARS = 32_767  # Excel's.

Lists = Mapping[str, ValueSpec | None]
"""The outputs that are lists, each with its spec if that is known."""


def list_outputs(workflow: Workflow, robot: Profile | list[Manifest]) -> Lists | None:
    """Return a workflow's lists on a robot, or None if the type of some output is not known."""
    known: dict[str, Manifest] = {}
    for step in capability_nodes(workflow.workflow):
        if isinstance(robot, list):
            known.update((step.id, each) for each in robot if each.ref == step.capability)
        elif capability := robot.find(step.capability):
            known[step.id] = capability.manifest_for(step.args)
    specs = output_specs(workflow, known)
    return None if specs is None else {name: it for name, it in specs.items() if it.items}


def choose_output(lists: Lists, name: str, how_to_name: str) -> str:
    """Return `name`, or if it is empty that of the only list. Raises `RoboArcError`."""
    if name in lists or (not name and len(lists) == 1):
        return name or next(iter(lists))
    if not lists:
        raise RoboArcError("the workflow has no output that is a list, so it gives no table.")
    problem = f"no output {quote(name)} is a list" if name else "several outputs are lists"
    raise RoboArcError(f"{problem}. Choose from {', '.join(lists)}, as in {how_to_name}.")


def shortfall(run_id: str, state: State, error: ErrorInfo | None) -> str | None:
    """Return why a run's table may lack rows, or None if the run succeeded."""
    if state is State.SUCCEEDED:
        return None
    return f"{run_id} ended {state}" + (f": {printable(describe_error(error))}" if error else "")


def output_table(name: str, spec: ValueSpec | None, items: Any, shortfall: str | None) -> bytes:
    """Return a row for each item of a list, and one more for a `shortfall`."""
    declared = _declared("", spec.items) if spec and spec.items else ()
    if not isinstance(items, list):  # Its loop never began, or its type was not known beforehand.
        items = [] if items is None else [items]
    rows = [_cells(item) for item in items]
    columns = _columns(declared, rows) or [""]
    table = [[row.get(column) for column in columns] for row in rows]
    for number, item in enumerate(items, 1):
        if item is None and columns != [""]:  # An empty row would not say what is missing.
            table[number - 1][0] = f"{NO_RESULT}{number}"
    return rows_table([column or name for column in columns], table, shortfall)


def rows_table(columns: list[str], rows: list[list[Any]], shortfall: str | None) -> bytes:
    """Return these rows, and one more for a `shortfall`."""
    last = [[f"INCOMPLETE: {shortfall}", *[None] * (len(columns) - 1)]] if shortfall else []
    return _csv(columns, [*rows, *last])


def as_printable(table: bytes) -> str:
    """Return a table as text for a terminal, with a line for each row."""
    return "\n".join(map(printable, table.decode("utf-8-sig").split("\r\n")))


def has_rows(table: bytes) -> bool:
    """Return whether a file has more than the header and the `shortfall` of a table."""
    lines = table.splitlines()
    return bool(lines) and not (len(lines) == 2 and INCOMPLETE.encode() in lines[1])


def runs_table(heading: Sequence[str], runs: Iterable[Mapping[str, Any]]) -> bytes:
    """Return a row for each run. The columns are `heading`, then the inputs, then the outputs."""
    rows = [_cells(dict(run)) for run in runs]
    columns = sorted(_columns(heading, rows), key=lambda column: column.startswith("outputs."))
    return _csv(columns, ([_fitted(row.get(column)) for column in columns] for row in rows))


def _declared(path: str, spec: ValueSpec) -> Iterator[str]:
    if not spec.fields:
        yield path
    for name, field in (spec.fields or {}).items():
        yield from _declared(f"{path}.{name}" if path else name, field)


def _cells(value: Any) -> dict[str, Any]:
    return {column: part for column, part in flattened("", value) if part is not None}


def _columns(first: Iterable[str], rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(first) | {column: None for row in rows for column in row})


def _fitted(value: Any) -> Any:
    """Return a note in place of a value that a spreadsheet would spill into other rows."""
    if len(text_of(value)) <= MAX_CELL_CHARS:
        return value
    unit = "characters" if isinstance(value, str) else "items"
    return f"({len(value):,} {unit}: too long for a cell)"


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(text_of, header))
    writer.writerows(map(text_of, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
