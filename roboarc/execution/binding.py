"""Gives a node's bindings their values, as it starts."""

from collections.abc import Iterable
from typing import Any

from roboarc.contracts.bindings import evaluate
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Node
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome, failed
from roboarc.preflight.values import Specs, check_fields

Bound = tuple[dict[str, Any], list[Issue]]


def values(node: Node, names: Iterable[str], frame: Frame) -> Bound:
    bound: dict[str, Any] = {}
    for name in names:
        try:
            bound[name] = evaluate(node.bind[name], frame.values.read)
        except (LookupError, ValueError) as error:
            message, path = f"{name!r} cannot be bound: {error}", f"node:{node.id}.bind.{name}"
            return bound, [Issue("invalid_binding", message, node_id=node.id, path=path)]
    return bound, []


def own_values(node: Node, specs: Specs, frame: Frame) -> Bound:
    """For the node's own fields, such as `count`, with their ranges checked."""
    bound, issues = values(node, (name for name in specs if name in node.bind), frame)
    return with_defaults(specs, bound), issues or check_fields(specs, bound, node.id)


def refusal(issues: list[Issue]) -> Outcome:
    return failed("validation_error", issues[0].message, issues=issues)
