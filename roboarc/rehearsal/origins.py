"""Traces a reference back, through loops and calls, to a value that a rehearsal can choose."""

from collections.abc import Iterator
from typing import Any

from roboarc.contracts.bindings import INPUTS, Constant, First, form_of, index_in, splits_of
from roboarc.contracts.manifest import ValueSpec, with_defaults
from roboarc.contracts.workflow import CallNode, ForEachNode, Node, Workflow, scope
from roboarc.workflow.checkpoints import Ancestry

Origin = tuple[str, ...]
"""`inputs` or a node's id, a name, and then fields, indexes and `ITEM`s."""
ITEM = "[]"

Source = Origin | Constant


class Origins(Ancestry):
    """The nodes of one tree, and where their references lead."""

    def lineage(self, node: Node) -> Iterator[tuple[Node, Node]]:
        """Yield each parent with its child, from `node` up to the root."""
        while parent := self.parents.get(node.id):
            yield parent, node
            node = parent

    def of(self, reader: Node, reference: str) -> list[Origin]:
        """Return those `sources` of a reference that the workflow does not fix."""
        return [each for each in self.sources(reader, reference) if isinstance(each, tuple)]

    def sources(self, reader: Node, reference: str, below: Origin = ()) -> list[Source]:
        """Return what may give a reference in `reader`, or the part of it at the path `below`.

        A `first` has several sources. A template has none.
        """
        here = scope(reader.id)
        for source, fields in splits_of(reference):
            path = (*fields, *below)
            if loop := self._loop_named(source, reader):
                return self.sources(loop, loop.over, (ITEM, *path))
            if fields and here + source in self.nodes:
                return self._of_output(self.nodes[here + source], path)
            if source == INPUTS:
                return self._of_input(here, path) if here else [(INPUTS, *path)]
        return []

    def wanted(
        self, reader: Node, binding: Any, spec: ValueSpec
    ) -> Iterator[tuple[Origin, ValueSpec]]:
        """Yield the origin and the spec of each single value that a binding gives."""
        for path, leaf in _leaves(spec, ()):
            for source in self._of_binding(reader, binding, path):
                if isinstance(source, tuple):
                    yield source, leaf

    def lengths(self, reader: Node, reference: str) -> Iterator[tuple[Origin, int]]:
        """Yield each list that a reference has an index into, with the length that this needs."""
        origins = self.of(reader, reference)
        for source, fields in splits_of(reference):
            loop = self.nodes.get(scope(reader.id) + source)
            if isinstance(loop, ForEachNode) and fields[:1] == ["collected"]:
                origins += [(*each, *fields[1:2]) for each in self.of(loop, loop.over)]
        for origin in origins:
            for at, word in enumerate(origin):
                if (index := index_in(word)) is not None:
                    yield any_item(origin[:at]), index + 1

    def _loop_named(self, item: str, reader: Node) -> ForEachNode | None:
        around = [reader, *(parent for parent, _ in self.lineage(reader))]
        loops = (
            n for n in around if isinstance(n, ForEachNode) and scope(n.id) == scope(reader.id)
        )
        return next((loop for loop in loops if loop.item == item), None)

    def _of_input(self, within: str, path: Origin) -> list[Source]:
        call = self.nodes[within.removesuffix("/")]
        assert isinstance(call, CallNode)
        assert isinstance(call.workflow, Workflow)
        if path[0] in call.bind:
            return self._of_binding(call, call.bind[path[0]], path[1:])
        return _of_constant(with_defaults(call.workflow.inputs, call.args), path)

    def _of_output(self, node: Node, path: Origin) -> list[Source]:
        match node:
            case CallNode(workflow=Workflow(outputs=outputs)) if node.body and path[0] in outputs:
                return self._of_binding(node.body, outputs[path[0]], path[1:])
            case ForEachNode() if node.collect and path[0] == "collected" and path[1:]:
                return self._of_binding(node, node.collect, path[2:])
        return [(node.id, *path)]

    def _of_binding(self, reader: Node, binding: Any, path: Origin) -> list[Source]:
        match form := form_of(binding):
            case str():
                return self.sources(reader, form, path)
            case Constant(value):
                return _of_constant(value, path)
            case First(options):
                return [it for option in options for it in self._of_binding(reader, option, path)]
            case list() | dict() if path and (part := _part(form, path[0])) is not None:
                return self._of_binding(reader, part, path[1:])
        return []


def any_item(origin: Origin) -> Origin:
    """Return an origin with `ITEM` in place of each index."""
    return tuple(word if index_in(word) is None else ITEM for word in origin)


def _of_constant(value: Any, path: Origin) -> list[Source]:
    for word in path:
        value = _part(value, word)
    return [] if value is None else [Constant(value)]


def _part(whole: Any, word: str) -> Any:
    """Return a field or an item, or None if there is none. `ITEM` is the first."""
    if isinstance(whole, list):
        return next(iter(whole[index_in(word) or 0 :]), None)
    return whole.get(word) if isinstance(whole, dict) else None


def _leaves(spec: ValueSpec, path: Origin) -> Iterator[tuple[Origin, ValueSpec]]:
    if spec.items:
        yield from _leaves(spec.items, (*path, ITEM))
    elif spec.fields:
        for name, field in spec.fields.items():
            yield from _leaves(field, (*path, name))
    else:
        yield path, spec
