"""A run's inputs and outputs as tables. A row that a loop has collected names its lap's item."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import Binding
from roboarc.contracts.manifest import ValueSpec
from roboarc.view import phrases
from roboarc.view.laps import name_of, naming_field
from roboarc.view.run import RunView
from roboarc.view.statuses import NodeView


class Grid(NamedTuple):
    """The values of one list, or of all that is no list."""

    name: str
    """That of the list. Empty for the rest, which is one row."""
    columns: list[str]
    rows: list[list[Any]]


def input_grids(view: RunView) -> list[Grid]:
    """Return the inputs by their titles, with durations in words."""
    specs = view.workflow.inputs if view.workflow else {}
    return _grids(_titled(specs, view.status.started.inputs or {}))


def output_grids(view: RunView) -> list[Grid]:
    """Return the outputs, with their values as they are."""
    bindings = view.workflow.outputs if view.workflow else {}
    outputs = {name: view.status.output.get(name) for name in bindings} | view.status.output
    for name, binding in bindings.items():
        if isinstance(rows := outputs[name], list) and (loop := _collector(binding, "", view)):
            outputs[name] = _named(rows, name, loop, view.laps.items_of(loop))
    return _grids(outputs)


def flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each part of a value that is no object, with its column, such as `pose.x`."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from flattened(f"{path}.{name}" if path else name, part)
    else:
        yield path, value


def _grids(values: Mapping[str, Any]) -> list[Grid]:
    rest = {name: value for name, value in values.items() if not isinstance(value, list)}
    lists = [_grid(name, value) for name, value in values.items() if name not in rest]
    return [_grid("", [rest]), *lists] if rest else lists


def _grid(name: str, items: list[Any]) -> Grid:
    rows = [dict(flattened("", item)) for item in items]
    found = {column: None for row in rows for column in row}
    filled = {column for row in rows for column, value in row.items() if value is not None}
    # An object that is null in some rows would otherwise have an empty column beside its fields.
    objects = {"", *(column.rpartition(".")[0] for column in found)} - filled
    columns = [column for column in found if column not in objects] or [""]
    return Grid(name, [it or name for it in columns], [[*map(row.get, columns)] for row in rows])


def _titled(specs: Mapping[str, ValueSpec], values: Mapping[str, Any]) -> dict[str, Any]:
    def value(spec: ValueSpec | None, it: Any) -> Any:
        if spec and spec.items and isinstance(it, list):
            return [value(spec.items, item) for item in it]
        if spec and spec.fields and isinstance(it, dict):
            return _titled(spec.fields, it)
        return phrases.duration(it) if spec and spec.type == "duration_ms" else it

    titles = [phrases.title_of(name, specs.get(name)) for name in values]
    names = titles if len(set(titles)) == len(titles) else list(values)
    return {title: value(specs.get(n), values[n]) for title, n in zip(names, values, strict=True)}


def _collector(binding: Binding | None, scope: str, view: RunView) -> NodeView | None:
    """Return the loop whose `collected` an output is, through any calls."""
    source, _, output = binding.rpartition(".") if isinstance(binding, str) else ("", "", "")
    match (found := view.nodes.get(scope + source)) and found.node:
        case nodes.ForEachNode() if output == "collected":
            return found
        case nodes.CallNode(id=call_id, workflow=nodes.Workflow() as called):
            return _collector(called.outputs.get(output), f"{call_id}/", view)
    return None


def _named(rows: list[Any], name: str, loop: NodeView, items: list[Any]) -> list[Any]:
    """Return what a loop has collected, with the name of its item in each row."""
    node = loop.node
    assert isinstance(node, nodes.ForEachNode)
    if not rows or len(items) < len(rows) or node.collect == node.item:
        return rows
    own = f"{node.item}.{naming_field(items[0])}" if isinstance(items[0], dict) else node.item
    fields = node.collect if isinstance(node.collect, dict) else {}
    column = next((key for key, binding in fields.items() if binding == own), None)
    parts = [row if isinstance(row, dict) else {} if row is None else {name: row} for row in rows]
    if column is None:
        is_taken = any(node.item in part for part in parts)
        column = f"for {node.item}" if is_taken else node.item
    return [{column: name_of(item), **part} for item, part in zip(items, parts, strict=False)]
