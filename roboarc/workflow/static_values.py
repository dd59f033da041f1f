"""Follows the values that are known before a run, into each lap and through each call."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from roboarc.contracts.bindings import INPUTS, Values, evaluate
from roboarc.contracts.conditions import Condition
from roboarc.contracts.workflow import (
    CallNode,
    ForEachNode,
    IfNode,
    Node,
    Workflow,
    children_of,
    walk,
)
from roboarc.workflow.values import valid_inputs

MAX_VISITS = 20_000  # Nodes in later laps. Any beyond are checked only as they start.

NodeBindings = Iterator[tuple[Node, dict[str, Any]]]


def static_bindings(workflow: Workflow, inputs: Mapping[str, Any]) -> NodeBindings:
    """Each node, with those of its bindings that are known: once, and again for each later lap."""
    values = Values({INPUTS: valid_inputs(workflow, inputs)})
    return _Visitor(heeds_conditions=True).visit(workflow.workflow, values)


def static_bindings_of_all_branches(node: Node, values: Values) -> NodeBindings:
    """The same from the middle of a run, and as if each `if` took both of its branches."""
    return _Visitor(heeds_conditions=False).visit(node, values)


def is_slow_to_validate(workflow: Workflow) -> bool:
    """Whether it may take long to foresee, however short its text."""
    return any(isinstance(node, ForEachNode) for node in walk(workflow.workflow))


class _Visitor:
    def __init__(self, *, heeds_conditions: bool) -> None:
        self._heeds_conditions = heeds_conditions
        self._visits = 0

    def visit(self, node: Node, values: Values) -> NodeBindings:
        self._visits += 1
        known = {}
        for name, binding in node.bind.items():
            with suppress(LookupError, ValueError):
                known[name] = evaluate(binding, values.read)
        yield node, known
        if children_of(node):
            for child, its_values in self._below(node, values, known):
                yield from self.visit(child, its_values)

    def _below(
        self, node: Node, values: Values, known: dict[str, Any]
    ) -> Iterator[tuple[Node, Values]]:
        match node:
            case ForEachNode() if (items := values.get(node.over)) and isinstance(items, list):
                for item in items:
                    yield node.child, values.with_item(node.item, item)
                    if self._visits > MAX_VISITS:
                        break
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
    """None if only the run can tell."""
    if any(values.get(test.ref or "") is None for test in condition.tests()):
        return None
    try:
        return condition.evaluate(values.passes)[0]
    except TypeError:  # The check of references reports it.
        return None
