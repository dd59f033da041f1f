"""Knows which item each lap of a run's loops is for, so that a step can name its ward or its vial.

Events give only a lap's number. The items are read from the inputs, and from the nodes' outputs.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import INPUTS, Values, splits_of
from roboarc.contracts.manifest import ValueSpec, with_defaults
from roboarc.contracts.text import clip
from roboarc.view import phrases
from roboarc.view.statuses import BEHIND, NodeView

MAX_NAME_CHARS = 80
COMPARED_ITEMS = 100

Laps = Mapping[str, int]
"""A lap of each of some loops, by the loop's id."""


class _List(NamedTuple):
    """What a `for_each` went through, in these laps of the loops around it."""

    laps: Laps
    items: list[Any]


class LapItems:
    """The lists of one tree's `for_each` nodes."""

    def __init__(self, views: Mapping[str, NodeView], path_to: Callable[[str], list[NodeView]]):
        self.inputs: Mapping[str, ValueSpec] = {}
        """As the run's workflow declares them."""
        self.earlier: dict[str, dict[str, Mapping[str, Any]]] = {}
        """What references could read when the run began, by scope, as a `Place` has it."""
        self._views = views
        self._path_to = path_to
        self._lists: dict[str, _List] = {}
        self._fields: dict[str, tuple[list[Any], str]] = {}  # Each loop's last list and its field.

    def note_start(self, loop: NodeView) -> None:
        """Keep the list of a `for_each` that starts, since a later lap may replace its source."""
        started = loop.status.started
        items = self._read(loop, started.laps or {}, with_outputs=True)
        known = items if len(items) == started.count else []
        self._lists[loop.id] = _List(started.laps or {}, known)

    def items_of(self, loop: NodeView, laps: Laps | None = None) -> list[Any]:
        """Return a loop's items, or none if they are not known. Without `laps`, its latest."""
        kept = self._lists.get(loop.id)
        if kept and (laps is None or all(laps.get(id, n) == n for id, n in kept.laps.items())):
            return kept.items
        return self._read(loop, laps or {}, with_outputs=False)

    def item_in_words(self, loop: NodeView, laps: Laps) -> str:
        """Return what a lap of a loop is for, such as `kitchen`, or nothing."""
        items, lap = self.items_of(loop, laps), laps.get(loop.id, 0)
        item = items[lap - 1] if 0 < lap <= len(items) else None
        name = item.get(self.naming_field(loop, items)) if isinstance(item, dict) else item
        return "" if name is None else clip(phrases.shown(name), MAX_NAME_CHARS)

    def naming_field(self, loop: NodeView, items: list[Any]) -> str:
        """Return the one field that names each of a loop's items, if those are objects."""
        known, field = self._fields.get(loop.id, (None, ""))
        if known is not items:
            field = _naming_field(items, self._declared_fields(loop))
            self._fields[loop.id] = items, field
        return field

    def in_words(self, laps: Laps) -> str:
        """Return these laps, outermost first, as in `ward kitchen (2 of 3), lap 1 of 4`."""
        loops = sorted(
            filter(self._views.__contains__, laps), key=lambda id: len(self._path_to(id))
        )
        return ", ".join(filter(None, (self._lap_in_words(self._views[id], laps) for id in loops)))

    def count_of(self, loop: NodeView, laps: Laps) -> int | None:
        """Return how many laps a `repeat` or a `for_each` has at most, if that is known."""
        if isinstance(loop.node, nodes.RepeatNode):
            return None if loop.node.count is nodes.BOUND else loop.node.count
        return len(self.items_of(loop, laps)) or None

    def _declared_fields(self, loop: NodeView) -> Mapping[str, ValueSpec]:
        """Return the fields of a loop's items in their declared order, if it goes over an input."""
        call = self._views.get(nodes.scope(loop.id)[:-1])
        specs = _called_by(call).inputs if call and call.node else self.inputs
        over = loop.node.over if isinstance(loop.node, nodes.ForEachNode) else ""
        spec = specs.get(over.removeprefix(f"{INPUTS}."))
        return (spec and spec.items and spec.items.fields) or {}

    def _lap_in_words(self, loop: NodeView, laps: Laps) -> str:
        lap = laps[loop.id]
        if isinstance(loop.node, nodes.RetryNode):
            return f"try {lap}" if lap > 1 else ""
        count = f"{lap} of {most}" if (most := self.count_of(loop, laps)) else str(lap)
        if isinstance(loop.node, nodes.ForEachNode) and (item := self.item_in_words(loop, laps)):
            return f"{phrases.spaced(loop.node.item)} {item} ({count})"
        return f"lap {count}"

    def _read(self, loop: NodeView, laps: Laps, *, with_outputs: bool) -> list[Any]:
        if not isinstance(loop.node, nodes.ForEachNode):
            return []
        scope, around = nodes.scope(loop.id), self._path_to(loop.id)[:-1]
        is_in_a_loop = any(isinstance(it.node, _LOOPS) for it in around)
        given = dict(self.earlier.get(scope, {}))
        if is_in_a_loop and not with_outputs:  # They may be those of another lap.
            inputs = {} if scope and laps else given.get(INPUTS, {})
            given = {INPUTS: inputs or self._unbound_inputs(scope)}
        else:
            given |= self._outputs_for(loop.node.over, scope)
        values = Values(given)
        for outer in around:
            if isinstance(outer.node, nodes.ForEachNode) and nodes.scope(outer.id) == scope:
                items, lap = self.items_of(outer, laps), laps.get(outer.id, 0)
                if 0 < lap <= len(items):
                    values = values.with_item(outer.node.item, items[lap - 1])
        found = values.get(loop.node.over)
        return found if isinstance(found, list) else []

    def _outputs_for(self, reference: str, scope: str) -> dict[str, Mapping[str, Any]]:
        """Return the values that the tree has now, of those that a reference may read."""
        given: dict[str, Mapping[str, Any]] = {}
        if (call := self._views.get(scope[:-1])) and (inputs := self._inputs_of(call)) is not None:
            given[INPUTS] = inputs
        for source, _ in splits_of(reference):
            if (view := self._views.get(scope + source)) and view.status.output:
                given[source] = view.status.output
        return given

    def _unbound_inputs(self, scope: str) -> Mapping[str, Any]:
        """Return those inputs of the scope's call that are the same in every lap."""
        if not (call := self._views.get(scope[:-1])) or not isinstance(call.node, nodes.CallNode):
            return {}
        inputs = with_defaults(_called_by(call).inputs, call.node.args)
        return {name: value for name, value in inputs.items() if name not in call.node.bind}

    def _inputs_of(self, call: NodeView) -> Mapping[str, Any] | None:
        """Return a call's inputs. One that an earlier run has made has no event that gives them."""
        if call.status is not BEHIND or not isinstance(call.node, nodes.CallNode):
            return call.status.started.args
        scope = nodes.scope(call.id)
        values = Values({**self.earlier.get(scope, {}), **self._outputs_for("", scope)})
        with suppress(LookupError, ValueError):
            bound = {name: values.evaluate(binding) for name, binding in call.node.bind.items()}
            return with_defaults(_called_by(call).inputs, call.node.args | bound)
        return None


def _called_by(call: NodeView) -> nodes.Workflow:
    assert isinstance(call.node, nodes.CallNode)
    assert isinstance(call.node.workflow, nodes.Workflow)
    return call.node.workflow


_LOOPS = (nodes.RepeatNode, nodes.ForEachNode, nodes.RetryNode)


def _naming_field(items: list[Any], declared: Mapping[str, ValueSpec]) -> str:
    """Return the field by which people know the objects of a list, or nothing for other items.

    That is `id` or `name`. Otherwise it is the field that best tells them apart. Among equals, a
    text comes first, and then the first that was declared.
    """
    objects = [item for item in items[:COMPARED_ITEMS] if isinstance(item, dict)]
    fields = [*declared] or [*next(iter(objects), ())]

    def rank(name: str) -> tuple[bool, bool, int, bool]:
        values = [item.get(name) for item in objects]
        different = {it for it in values if not isinstance(it, list | dict | None)}
        is_text = any(isinstance(it, str) for it in different)
        return name == "id", name == "name", len(different), is_text

    return max(fields, key=rank, default="")
