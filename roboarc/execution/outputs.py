"""How a run's values change as its nodes start and end.

A run uses these as it goes, and `progress.py` uses them to work the same values out from events.
"""

from collections.abc import Mapping
from typing import Any

from roboarc.contracts.bindings import Values, splits_of
from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.workflow import (
    ERROR_FIELDS,
    FallbackNode,
    ForEachNode,
    Node,
    children_of,
    local,
    own_nodes,
)

INCOMPLETE = "(incomplete)"
"""A key among the outputs of a node that has not succeeded. No reference can name it."""


def publish(values: Values, node: Node, output: Mapping[str, Any], *, succeeded: bool) -> None:
    """Make a node's output readable. One that has children gives what it has, however it ends."""
    name = local(node.id)
    if succeeded:
        values.given[name] = output
    elif node.slots and output:
        values.given[name] = {**output, INCOMPLETE: True}
    elif name in values.given:
        values.given[name] = {**values.given[name], INCOMPLETE: True}


def publish_error(values: Values, child: Node, error: ErrorInfo) -> None:
    """Make the error of a fallback's child readable."""
    name, fields = local(child.id), {each: getattr(error, each) for each in ERROR_FIELDS}
    values.given[name] = {**values.given.get(name, {}), "error": fields}


def forget_errors(values: Values, node: FallbackNode) -> None:
    """Forget the errors that a fallback's children had in an earlier lap."""
    for name in (local(child.id) for child in node.children):
        if "error" in (earlier := values.given.get(name, {})):
            values.given[name] = {**earlier, "error": None}


def forget_lap(values: Values, loop: Node) -> None:
    """Forget the output of each node in a loop, so that no earlier lap passes for one given up."""
    for node in own_nodes(children_of(loop)[0]):
        values.given.pop(local(node.id), None)


class Collector:
    """Reads what a `for_each` collects from each lap."""

    def __init__(self, node: ForEachNode) -> None:
        self._reference = node.collect or ""
        inside = {local(below.id) for below in own_nodes(node.child)} if node.collect else set()
        splits = splits_of(self._reference)
        self._sources = {source: fields[:1] for source, fields in splits if source in inside}

    def begin_lap(self, values: Values) -> None:
        """Forget what the last lap gave."""
        for source in self._sources:
            values.given.pop(source, None)

    def read(self, values: Values) -> Any:
        """Return the lap's value. That of a node which did not succeed is None."""
        for source, fields in self._sources.items():
            if INCOMPLETE in values.given.get(source, ()) and fields != ["error"]:
                return None
        return values.get(self._reference)
