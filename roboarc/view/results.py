"""A run's inputs and outputs as tables. A row that a loop has collected names its lap's item."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import INPUTS, Binding, First, form_of
from roboarc.contracts.manifest import ValueSpec
from roboarc.view import phrases
from roboarc.view.laps import LapItems
from roboarc.view.run import RunView
from roboarc.view.statuses import NodeView

NOTE = "(note)"  # No field can have this name.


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


def outputs_of(view: RunView) -> dict[str, Any]:
    """Return the outputs in their declared order. One that repeats a duration is in words."""
    if (workflow := view.workflow) is None:
        return view.status.output
    specs = {f"{INPUTS}.{name}": spec for name, spec in workflow.inputs.items()}
    return {
        name: phrases.with_unit(specs.get(str(binding)), view.status.output.get(name))
        for name, binding in workflow.outputs.items()
    }


def output_grids(view: RunView) -> list[Grid]:
    """Return the outputs, with each value whole."""
    bindings, outputs = view.workflow.outputs if view.workflow else {}, outputs_of(view)
    for name, binding in bindings.items():
        if isinstance(rows := outputs[name], list) and (
            loop := _collector(binding, "", view, rows)
        ):
            outputs[name] = _named(rows, name, loop, view.laps)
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
    if len(filled - {NOTE}) > 1:  # What stood in for a skipped row's fields, which others give.
        objects |= {name} - filled
    columns = sorted((it for it in found if it not in objects), key=NOTE.__eq__) or [""]
    return Grid(name, [it or name for it in columns], [[*map(row.get, columns)] for row in rows])


def _titled(specs: Mapping[str, ValueSpec], values: Mapping[str, Any]) -> dict[str, Any]:
    def value(spec: ValueSpec | None, it: Any) -> Any:
        if spec and spec.items and isinstance(it, list):
            return [value(spec.items, item) for item in it]
        if spec and spec.fields and isinstance(it, dict):
            return _titled(spec.fields, it)
        return phrases.with_unit(spec, it)

    names = phrases.in_declared_order(specs, values)
    titles = [phrases.title_of(name, specs.get(name)) for name in names]
    titles = titles if len(set(titles)) == len(titles) else names
    return {title: value(specs.get(n), values[n]) for title, n in zip(titles, names, strict=True)}


def _collector(
    binding: Binding | None, scope: str, view: RunView, rows: list[Any]
) -> NodeView | None:
    """Return the loop whose `collected` an output is, through any calls and `first`."""
    if binding is not None and isinstance(form := form_of(binding), First):
        loops = (_collector(option, scope, view, rows) for option in form.options)
        return next((it for it in loops if it and it.status.output.get("collected") == rows), None)
    source, _, output = binding.rpartition(".") if isinstance(binding, str) else ("", "", "")
    match (found := view.nodes.get(scope + source)) and found.node:
        case nodes.ForEachNode() if output == "collected":
            return found
        case nodes.CallNode(id=call_id, workflow=nodes.Workflow() as called):
            return _collector(called.outputs.get(output), f"{call_id}/", view, rows)
    return None


def _named(rows: list[Any], name: str, loop: NodeView, laps: LapItems) -> list[Any]:
    """Return what a loop has collected, with the name of its item in each row."""
    node, items = loop.node, laps.items_of(loop)
    assert isinstance(node, nodes.ForEachNode)
    if not rows or len(items) < len(rows) or (node.collect == node.item and None not in rows):
        return rows
    field, form = laps.naming_field(loop, items), form_of(node.collect)
    own = f"{node.item}.{field}" if field else node.item
    fields = form if isinstance(form, dict) else {}
    # A lap that was given up collects null. So does a single value that a lap did not get.
    lacking = {
        **dict.fromkeys(fields or [name]),
        NOTE: "skipped" if fields else "skipped, or no value",
    }
    parts = [it if isinstance(it, dict) else lacking if it is None else {name: it} for it in rows]
    column = next((key for key, binding in fields.items() if binding == own), None)
    if column is None:
        is_taken = any(node.item in part for part in parts)
        column = f"for {node.item}" if is_taken else node.item
    names = (item.get(field) if isinstance(item, dict) else item for item in items)
    return [
        {column: None} | part | {column: each} for each, part in zip(names, parts, strict=False)
    ]
