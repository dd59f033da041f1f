"""Leaves out of a trial what cannot change its outcome, so that a long workflow stays quick."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import references_in, splits_of
from roboarc.contracts.workflow import (
    Node,
    capability_nodes,
    children_of,
    scope,
    walk,
    with_children,
)
from roboarc.rehearsal.choosing import Origins

MOST_LAPS = 32  # Of an innermost loop, in one trial.


def one_lap(node: Node) -> Node:
    """Return a copy of a tree in which each `repeat` and `retry` has one lap.

    A `for_each` stays as it is, since the rehearsal gives it a list of one item.
    """
    node = with_children(node, one_lap)
    laps: dict[str, Any] = {name: 1 for name in ("count", "attempts") if hasattr(node, name)}
    bind = {name: binding for name, binding in node.bind.items() if name not in laps}
    return replace(node, bind=bind, **laps)


def several_laps(node: Node, laps: int) -> Node:
    """Return a copy of a tree in which each `repeat` has up to `laps`, and each `retry` one."""
    node = with_children(node, lambda child: several_laps(child, laps))
    if isinstance(node, nodes.RepeatNode):
        return replace(
            node, count=laps if node.bind else min(node.count, laps), bind={}, until=None
        )
    return replace(node, attempts=1, bind={}) if isinstance(node, nodes.RetryNode) else node


def affordable_laps(root: Node) -> int:
    """Return three, for a lap that is neither first nor last, or fewer if loops nest deeply."""

    def depth(node: Node) -> int:
        is_loop = isinstance(node, nodes.RepeatNode | nodes.ForEachNode)
        return is_loop + max(map(depth, children_of(node)), default=0)

    return next(laps for laps in (3, 2, 1) if laps ** depth(root) <= MOST_LAPS)


def timed_steps(root: Node) -> set[str]:
    """Return the ids of the steps whose duration matters to some node above them."""
    timed = (child for node in walk(root) for child in _timed_children(node))
    return {step.id for child in timed for step in capability_nodes(child)}


def _timed_children(node: Node) -> Sequence[Node]:
    """Return the children that run beside others, or under a deadline of this node."""
    if isinstance(node, nodes.EnsureNode):
        return (node.cleanup,)
    if node.together or isinstance(node, nodes.TimeoutNode):
        return children_of(node)
    return ()


class Shortcuts:
    """Drops the earlier parts of a sequence from the trials of a later step.

    A part is dropped once a trial has got past it, unless data or time ties it to the rest.
    """

    def __init__(self, root: Node) -> None:
        self._origins = Origins(root)
        self._has_conditions = any(node.conditions() for node in walk(root))
        self._readers: dict[str, set[str]] = defaultdict(set)
        for node in walk(root):
            for source in _sources_of(node):
                self._readers[source].add(node.id)
        self._can_go: dict[str, bool] = {}  # For each part that a trial has got past.

    def tree_for(self, target: Node) -> Node:
        """Return the tree for the trials of `target`, without the parts that can be dropped."""
        skipped = {node.id for node in self._before(target) if self._can_go.get(node.id)}
        tree = target
        for parent, _ in self._origins.lineage(target):
            if isinstance(parent, nodes.SequenceNode):
                parent = replace(
                    parent, children=[c for c in parent.children if c.id not in skipped]
                )
            tree = _with_child(parent, tree)
        return tree

    def note_reached(self, target: Node) -> None:
        """Note that the trials reached `target`, and so got past all that comes before it."""
        for node in self._before(target):
            if node.id not in self._can_go:
                self._can_go[node.id] = not self._is_tied(node)

    def _is_tied(self, part: Node) -> bool:
        """Return whether a part is read from outside, or reads what a later trial may change."""
        inside = {node.id for node in walk(part)}
        return any(
            not self._readers[node.id] <= inside or (self._has_conditions and any(node.reads()))
            for node in walk(part)
        )

    def _before(self, target: Node) -> list[Node]:
        """Return the nodes that sequences run before `target`, outside any deadline or race."""
        earlier: list[Node] = []
        for parent, child in self._origins.lineage(target):
            if isinstance(parent, nodes.SequenceNode):
                earlier += parent.children[: parent.children.index(child)]
            elif child in _timed_children(parent):
                earlier.clear()
        return earlier


def _with_child(parent: Node, new: Node) -> Node:
    return with_children(parent, lambda child: new if child.id == new.id else child)


def _sources_of(node: Node) -> Iterator[str]:
    """Yield the id of each node whose outputs `node` may read."""
    for reference in node.reads():
        yield from (scope(node.id) + source for source, _ in splits_of(reference))
    if isinstance(node, nodes.CallNode) and isinstance(node.workflow, nodes.Workflow):
        for reference in chain.from_iterable(map(references_in, node.workflow.outputs.values())):
            yield from (f"{node.id}/{source}" for source, _ in splits_of(reference))
