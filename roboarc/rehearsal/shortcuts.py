"""Leaves out of a trial what cannot change its outcome, so that a long workflow stays quick."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.workflow import Node, capability_nodes, children_of, walk
from roboarc.preflight import templates


def one_lap(node: Node) -> Node:
    node = _with_children(node, one_lap)
    laps = {name: 1 for name in ("count", "attempts") if hasattr(node, name)}
    return replace(node, **laps)


def against_the_clock(root: Node) -> set[str]:
    """The ids of the capabilities that are timed by some node above them."""
    timed = (child for node in walk(root) for child in _timed_children(node))
    return {step.id for child in timed for step in capability_nodes(child)}


def _timed_children(node: Node) -> Sequence[Node]:
    """Those that run beside others, or under some deadline other than their own."""
    if isinstance(node, nodes.EnsureNode):
        return (node.cleanup,)
    if isinstance(node, nodes.ParallelAllNode | nodes.RaceNode | nodes.TimeoutNode):
        return children_of(node)
    return ()


class Shortcuts:
    """A part of a sequence that one trial has got past is not run again on the way to a later step,
    unless data or time ties it to the rest.
    """

    def __init__(self, root: Node) -> None:
        self._root = root
        self._parents = {child.id: node for node in walk(root) for child in children_of(node)}
        self._tied = {name for node in walk(root) for name in _ties(node)}
        self._passed: set[str] = set()

    def tree_for(self, target: Node) -> Node:
        skipped = self._passed & {node.id for node in self._before(target)}

        def shorten(node: Node) -> Node:
            if isinstance(node, nodes.SequenceNode):
                node = replace(node, children=[c for c in node.children if c.id not in skipped])
            return _with_children(node, shorten)

        return shorten(self._root)

    def note_reached(self, target: Node) -> None:
        for node in self._before(target):
            if node.id not in self._passed and all(n.id not in self._tied for n in walk(node)):
                self._passed.add(node.id)

    def _before(self, node: Node) -> list[Node]:
        """What sequences run ahead of `node`, where no clock or rival is counting."""
        earlier: list[Node] = []
        while parent := self._parents.get(node.id):
            if isinstance(parent, nodes.SequenceNode):
                earlier += parent.children[: parent.children.index(node)]
            elif node in _timed_children(parent):
                earlier.clear()
            node = parent
        return earlier


def _ties(node: Node) -> Iterator[str]:
    """If `node` reads references: its own id, and those of their sources."""
    references: list[str] = []
    if isinstance(node, nodes.IfNode):
        references.append(node.condition.ref)
    elif isinstance(node, nodes.CapabilityNode):
        for source in node.bind.values():
            references += [source] if isinstance(source, str) else templates.references(source)
    for reference in references:
        yield from (node.id, reference.rpartition(".")[0])


def _with_children(node: Node, change: Callable[[Node], Node]) -> Node:
    changes: dict[str, Any] = {}
    for name, value in asdict(node).items():
        if name == "children":
            changes[name] = [change(child) for child in value]
        elif isinstance(value, Node):
            changes[name] = change(value)
    return replace(node, **changes)
