"""Makes up inputs, outputs and errors that pass the tests on the way to a step."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Any

from roboarc.contracts.bindings import INPUTS, form_of, splits_of
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import NUMERIC_TYPES, ValueSpec
from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.workflow import (
    CallNode,
    ForEachNode,
    Node,
    Workflow,
    children_of,
    scope,
    walk,
)

Origin = tuple[str, ...]
"""A value that a rehearsal can choose: `inputs` or a node's id, a name, then fields and `ITEM`s."""
ITEM = "[]"


class Origins:
    """Traces a reference back, through loops and calls, to its `Origin`."""

    def __init__(self, root: Node) -> None:
        self.nodes = {node.id: node for node in walk(root)}
        self.parents = {kid.id: node for node in self.nodes.values() for kid in children_of(node)}

    def lineage(self, node: Node) -> Iterator[tuple[Node, Node]]:
        """Yield each parent with its child, from `node` up to the root."""
        while parent := self.parents.get(node.id):
            yield parent, node
            node = parent

    def of(self, reader: Node, reference: str, below: Origin = ()) -> Origin | None:
        """Return the origin of a reference in `reader`, or of the part of it at the path `below`.

        Returns None if the workflow itself fixes the value, as a literal or a template.
        """
        here = scope(reader.id)
        for source, fields in splits_of(reference):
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
        """Yield the origin and the spec of each single value that a binding gives."""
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
                return self._of_binding(node.body, outputs[path[0]], path[1:])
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


Test = tuple[Condition, bool]  # A test of one value, and whether it must pass.


class Chooser:
    """Chooses values that pass their `tests`, and fit the specs of the `uses` that bind them.

    Where no value passes all of its tests, the earlier tests count for more. A list has an item
    for each of `laps`, and they are all alike.
    """

    def __init__(
        self,
        uses: Mapping[Origin, Sequence[ValueSpec]],
        tests: Mapping[Origin, Sequence[Test]],
        laps: int = 1,
    ) -> None:
        self._laps = laps
        self._uses = uses
        self._tests = tests

    def score(self, origin: Origin, value: Any) -> list[bool]:
        """Return whether each test of a value goes as wanted. A higher list is better."""
        if isinstance(value, list):
            return self.score((*origin, ITEM), value[0]) if value else []
        if isinstance(value, dict):
            return [ok for name in sorted(value) for ok in self.score((*origin, name), value[name])]
        return [test.passes(value) == passes for test, passes in self._tests.get(origin, ())]

    def make_up(self, origin: Origin, spec: ValueSpec) -> Any:
        """Return the best value that fits `spec`."""
        if spec.items:
            return [self.make_up((*origin, ITEM), spec.items)] * self._laps
        if spec.fields:
            return {name: self.make_up((*origin, name), f) for name, f in spec.fields.items()}
        specs = [spec, *self._uses.get(origin, ())]
        return max(
            (each for each in self._candidates(origin, specs) if spec.problem(each) is None),
            key=lambda each: (self.score(origin, each), not any(s.problem(each) for s in specs)),
            default=None,
        )

    def shorten(self, origin: Origin, given: Any) -> Any:
        """Return a given value, with each list cut down to its best item."""
        if isinstance(given, dict):
            return {name: self.shorten((*origin, name), field) for name, field in given.items()}
        if isinstance(given, list) and given:
            items = (self.shorten((*origin, ITEM), item) for item in given)
            best = max(items, key=lambda item: self.score((*origin, ITEM), item))
            return [best] * min(self._laps, len(given))
        return given

    def error(self, node_id: str, recovered: Sequence[str] | None) -> ErrorInfo:
        """Return an error for a child of a fallback, which passes the tests of `NODE.error`.

        `recovered` is the fallback's `errors`. The fallback moves on from the error returned.
        """
        origin = (node_id, "error")
        words = [
            *(recovered or ()),
            *self._compared_with((*origin, "code")),
            *self._compared_with((*origin, "reason")),
        ]

        def fitness(pair: tuple[Any, Any]) -> tuple[bool, list[bool]]:
            is_recovered = recovered is None or not set(pair).isdisjoint(recovered)
            return is_recovered, self.score(origin, {"code": pair[0], "reason": pair[1]})

        code, reason = max(product(["capability_failed", *words], ["", *words]), key=fitness)
        message = "failed so that the rehearsal reaches a later step"
        return ErrorInfo(str(code), message, {"reason": reason} if reason else {})

    def _compared_with(self, origin: Origin) -> list[Any]:
        return [test.value for test, _ in self._tests.get(origin, ())]

    def _candidates(self, origin: Origin, specs: Sequence[ValueSpec]) -> list[Any]:
        notable = [
            *(spec.default for spec in specs),
            *(member for spec in specs for member in spec.enum or ()),
            *self._compared_with(origin),
        ]
        candidates = [*notable, "rehearsal", "another", True, False, 0]
        if specs[0].type in NUMERIC_TYPES:
            notable += [limit for spec in specs for limit in (spec.minimum, spec.maximum)]
            numbers = sorted(mark for mark in notable if isinstance(mark, int | float))
            candidates += [int(number) + step for number in numbers for step in (0, 1, -1)]
            candidates += [*numbers, *((low + high) / 2 for low, high in pairwise(numbers))]
        return candidates
