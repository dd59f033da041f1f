"""Works out the bindings whose values are known before a run, in each lap and each call."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from roboarc.contracts.bindings import INPUTS, Binding, Values, index_in, reads_of, references_in
from roboarc.contracts.conditions import Condition
from roboarc.contracts.workflow import (
    CallNode,
    CapabilityNode,
    ForEachNode,
    IfNode,
    Node,
    Workflow,
    children_of,
    walk,
)
from roboarc.workflow.values import valid_inputs

# After this many nodes, a loop's later laps are left out. They are checked only as they start.
MAX_VISITS = 20_000

NodeBindings = Iterator[tuple[Node, dict[str, Any], Values]]


def static_values(
    workflow: Workflow, inputs: Mapping[str, Any], laps: dict[str, int] | None = None
) -> NodeBindings:
    """Yield each node with what follows from the inputs: some of its bindings, and its `Values`.

    A node in a `for_each` over a known list comes once for each item. In a branch that is sure not
    to be taken, no reference has a value. `laps` is kept at the lap of each such loop around the
    node, by the reference to its list.
    """
    values = Values({INPUTS: valid_inputs(workflow, inputs)})
    return _Visitor(heeds_conditions=True, laps=laps).visit(workflow.workflow, values)


def items_read_by(node: Node) -> list[tuple[str, str]]:
    """Return the key and the reference for each item of a list that a node needs."""
    if isinstance(node, CapabilityNode) and not node.bind:
        return []
    read = {f"bind.{name}": _outside_first(it) for name, it in node.bind.items()}
    read |= {key: list(it.references()) for key, it in node.conditions().items()}
    if isinstance(node, ForEachNode):
        read["in"] = [node.over]
    return [
        (key, reference)
        for key, references in read.items()
        for reference in dict.fromkeys(references)
        if any(index_in(word) is not None for word in reference.split("."))
    ]


def _outside_first(binding: Binding) -> list[str]:
    try:
        return [reference for reference, in_first in reads_of(binding) if not in_first]
    except ValueError:  # The check of references reports it.
        return []


def static_values_of_all_branches(node: Node, values: Values) -> NodeBindings:
    """Yield as `static_values` does, from a run's `values`, and on both sides of each `if`."""
    return _Visitor(heeds_conditions=False).visit(node, values)


def is_slow_to_validate(workflow: Workflow) -> bool:
    """Return whether validation may take long although the text is short, as it may with a loop."""
    return any(isinstance(node, ForEachNode) for node in walk(workflow.workflow))


class _Visitor:
    def __init__(self, *, heeds_conditions: bool, laps: dict[str, int] | None = None) -> None:
        self._laps = {} if laps is None else laps
        self._heeds_conditions = heeds_conditions
        self._visits = 0

    def visit(self, node: Node, values: Values) -> NodeBindings:
        self._visits += 1
        known = {}
        for name, binding in node.bind.items():
            with suppress(LookupError, ValueError):
                known[name] = self._evaluate(binding, values)
        yield node, known, values
        if children_of(node):
            for child, its_values in self._below(node, values, known):
                yield from self.visit(child, its_values)

    def _evaluate(self, binding: Binding, values: Values) -> Any:
        """Return a binding's value. Before a run, a `first` must not pass over a node's output."""
        if self._heeds_conditions and not isinstance(binding, str):
            for reference in references_in(binding):
                with suppress(IndexError):
                    values.read(reference)
        return values.evaluate(binding)

    def _below(
        self, node: Node, values: Values, known: dict[str, Any]
    ) -> Iterator[tuple[Node, Values]]:
        """Yield each child with the values that it can read."""
        match node:
            case ForEachNode() if (items := values.get(node.over)) and isinstance(items, list):
                for number, item in enumerate(items, 1):
                    self._laps[node.over] = number
                    yield node.child, values.with_item(node.item, item)
                    if self._visits > MAX_VISITS:
                        break
                self._laps.pop(node.over, None)
            case CallNode(workflow=Workflow() as called) if node.body:
                inputs = valid_inputs(called, node.args | known)
                for name in node.bind.keys() - known.keys():
                    inputs.pop(name, None)  # Its default will not be used.
                yield node.body, Values({INPUTS: inputs})
            case IfNode() if (
                self._heeds_conditions and (holds := _holds(node.condition, values)) is not None
            ):
                for branch in children_of(node):
                    yield branch, values if (branch is node.then) == holds else Values({})
            case _:
                yield from ((child, values) for child in children_of(node))


def _holds(condition: Condition, values: Values) -> bool | None:
    """Return whether a condition holds, or None if only the run can tell."""
    if any(test.field or values.get(test.ref or "") is None for test in condition.tests()):
        return None
    return values.filled_in(condition).evaluate(values.meets)[0]
