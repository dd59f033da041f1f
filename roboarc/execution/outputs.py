"""How a run's values change as its nodes start and end.

A run uses these as it goes, and `progress.py` uses them to work the same values out from events.
"""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from roboarc.contracts.bindings import (
    CAUSE,
    INCOMPLETE,
    Values,
    reads_of,
    references_in,
    sources_of,
)
from roboarc.contracts.results import State
from roboarc.contracts.workflow import (
    ERROR_FIELDS,
    FallbackNode,
    ForEachNode,
    Node,
    RepeatNode,
    RetryNode,
    Workflow,
    documents,
    local,
    own_nodes,
)
from roboarc.execution.outcome import Outcome, failed

VALUE_LIMIT = "value_limit_reached"


def publish_end(values: Values, node: Node, outcome: Outcome) -> None:
    """Make a node's output and its error readable.

    One that has children gives what it has, however it ends. A step that does not succeed keeps
    its last output.
    """
    name, given, output = local(node.id), values.given, outcome.output if node.has_outputs else {}
    if outcome.state is State.SUCCEEDED:
        if output or name in given:
            given[name] = output
        return
    if node.slots and output:
        publish_so_far(values, node, output)
    error = outcome.error and {each: getattr(outcome.error, each) for each in ERROR_FIELDS}
    cause = outcome.error.code if outcome.error else outcome.state.value
    given[name] = {**given.get(name, {}), INCOMPLETE: True, CAUSE: cause, "error": error}


def publish_so_far(values: Values, node: Node, output: Mapping[str, Any]) -> None:
    """Make the output of a node that has not succeeded, or not yet, readable."""
    values.given[local(node.id)] = {**output, INCOMPLETE: True}


def forget_errors(values: Values, node: FallbackNode) -> None:
    """Forget the errors that a fallback's children had in an earlier lap."""
    for name in (local(child.id) for child in node.children):
        if "error" in (earlier := values.given.get(name, {})):
            values.given[name] = {**earlier, CAUSE: None, "error": None}


class Forgotten(NamedTuple):
    """The local ids of the nodes whose values a lap must not take for its own."""

    wholly: Set[str] = frozenset()
    but_for_outputs: Set[str] = frozenset()
    """Those that only `until` reads. A document's output keeps their latest values."""


def forget(values: Values, nodes: Forgotten) -> None:
    """Forget what these nodes have given."""
    given = values.given
    for name in nodes.wholly:
        given.pop(name, None)
    for name in filter(given.__contains__, nodes.but_for_outputs):
        error = {"error": None} if CAUSE in given[name] else {}
        given[name] = {**given[name], INCOMPLETE: True, CAUSE: None, **error}


def forget_lap(values: Values, loop: RepeatNode | ForEachNode) -> None:
    """Forget the output of each node in a loop, so that no earlier lap passes for one not done."""
    forget(values, Forgotten({local(node.id) for node in own_nodes(loop.child)}))


def forgotten_by_laps(workflow: Workflow) -> dict[str, Forgotten]:
    """Return the nodes that each lap forgets as it begins, by the id of the loop's child.

    Those are the ones that a `first`, a `collect`, an `until` or an output that is built reads.
    An output that is only a reference keeps the latest value of any lap.
    """
    forgotten: dict[str, Forgotten] = {}
    if workflow.workflow_schema_version < 3:  # It has none of those.
        return forgotten
    for prefix, document in documents(workflow).items():
        nodes = list(own_nodes(document.workflow))
        if not (loops := [n for n in nodes if isinstance(n, (RepeatNode, RetryNode, ForEachNode))]):
            continue
        bound = (read for node in nodes for it in node.bindings() for read in reads_of(it))
        built = (it for it in document.outputs.values() if not isinstance(it, str))
        by_all = sources_of(reference for reference, in_first in bound if in_first)
        by_all |= sources_of(reference for it in built for reference in references_in(it))
        inside = {loop.id: {local(it.id) for it in own_nodes(loop.child)} for loop in loops}
        collected = {
            loop.id: sources_of(references_in(loop.collect))
            for loop in loops
            if isinstance(loop, ForEachNode) and loop.collect
        }
        by_all = by_all.union(*(read - inside[loop] for loop, read in collected.items()))
        for loop in loops:
            wholly = inside[loop.id] & by_all.union(collected.get(loop.id, ()))
            until = (it for each in loop.conditions().values() for it in each.references())
            if (tested := inside[loop.id] & sources_of(until)) or wholly:
                forgotten[prefix + local(loop.child.id)] = Forgotten(wholly, tested)
    return forgotten


def with_outputs(outcome: Outcome, document: Workflow, values: Values) -> Outcome:
    """Return a document's outcome with its outputs. One that is too large makes a success fail."""
    output, is_cut_short = dict.fromkeys(document.outputs), not outcome.succeeded
    for name, binding in document.outputs.items():
        try:
            output[name] = values.output(binding, is_cut_short=is_cut_short)
        except ValueError as error:
            if outcome.succeeded:
                outcome = failed(VALUE_LIMIT, f"The output {name!r} cannot be given. {error}")
    return Outcome(outcome.state, output, outcome.error)
