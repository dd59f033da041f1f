"""Traces a reference back, through loops and calls, to a value that a rehearsal can choose."""

from collections.abc import Iterator
from typing import Any

from roboarc.contracts.bindings import form_of
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.values import INPUTS, readings
from roboarc.contracts.workflow import (
    CallNode,
    ForEachNode,
    Node,
    Workflow,
    children_of,
    scope,
    walk,
)

Origin = tuple[str, ...]  # `inputs` or a node's id, then a name, then fields and `ITEM`s.
ITEM = "[]"


class Origins:
    def __init__(self, root: Node) -> None:
        self.nodes = {node.id: node for node in walk(root)}
        self.parents = {kid.id: node for node in self.nodes.values() for kid in children_of(node)}

    def lineage(self, node: Node) -> Iterator[tuple[Node, Node]]:
        """Each parent with its child, from `node` up to the root."""
        while parent := self.parents.get(node.id):
            yield parent, node
            node = parent

    def of(self, reader: Node, reference: str, below: Origin = ()) -> Origin | None:
        """None if the workflow itself fixes the value, as a literal or a template."""
        here = scope(reader.id)
        for source, fields in readings(reference):
            path = (*fields, *below)
            if loop := self._loop_named(source, reader):
                return self.of(loop, loop.over, (ITEM, *path))
            if fields and here + source in self.nodes:
                return self._of_output(self.nodes[here + source], path)
            if source == INPUTS and here:
                call = self.nodes[here.removesuffix("/")]
                return self._of_binding(call, call.bind.get(path[0], {}), path[1:])
            if source == INPUTS:
                return (INPUTS, *path)
        return None

    def wanted(
        self, reader: Node, binding: Any, spec: ValueSpec
    ) -> Iterator[tuple[Origin, ValueSpec]]:
        """The origin of each single value that goes into `spec`, and the spec that it must fit."""
        for path, leaf in _leaves(spec, ()):
            if origin := self._of_binding(reader, binding, path):
                yield origin, leaf

    def _loop_named(self, item: str, reader: Node) -> ForEachNode | None:
        around = [reader, *(parent for parent, _ in self.lineage(reader))]
        loops = (
            n for n in around if isinstance(n, ForEachNode) and scope(n.id) == scope(reader.id)
        )
        return next((loop for loop in loops if loop.item == item), None)

    def _of_output(self, node: Node, path: Origin) -> Origin | None:
        match node:
            case CallNode(workflow=Workflow(outputs=outputs)) if node.body and path[0] in outputs:
                return self.of(node.body, outputs[path[0]], path[1:])
            case ForEachNode(collect=str(collect)) if path[:2] == ("collected", ITEM):
                return self.of(node, collect, path[2:])
        return (node.id, *path)

    def _of_binding(self, reader: Node, binding: Any, path: Origin) -> Origin | None:
        match form := form_of(binding):
            case str():
                return self.of(reader, form, path)
            case [first, *_] if path:
                return self._of_binding(reader, first, path[1:])
            case dict() if path and path[0] in form:
                return self._of_binding(reader, form[path[0]], path[1:])
        return None


def _leaves(spec: ValueSpec, path: Origin) -> Iterator[tuple[Origin, ValueSpec]]:
    if spec.items:
        yield from _leaves(spec.items, (*path, ITEM))
    elif spec.fields:
        for name, field in spec.fields.items():
            yield from _leaves(field, (*path, name))
    else:
        yield path, spec
