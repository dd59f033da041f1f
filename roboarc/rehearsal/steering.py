"""Works out what must happen for a run to reach a node: what fails, what waits, what is sensed."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct

from roboarc.contracts import workflow as nodes
from roboarc.contracts.manifest import NUMERIC_TYPES, Manifest, ValueSpec
from roboarc.contracts.workflow import Condition, Node, Workflow, children_of, walk

Test = tuple[Condition, bool]  # A condition, and whether it must hold.


class Route(Struct, frozen=True):
    failing: set[str]  # Capabilities that fail, so that a fallback moves on.
    lingering: set[str]  # Capabilities that go on until cancelled, so that a rival wins its race.
    values: dict[str, Any]  # By reference: each input and each output.


class Navigator:
    def __init__(
        self, workflow: Workflow, manifests: Mapping[str, Manifest], inputs: Mapping[str, Any]
    ) -> None:
        self._nodes = list(walk(workflow.workflow))
        self._parents = {kid.id: node for node in self._nodes for kid in children_of(node)}
        self._given = {f"inputs.{name}": value for name, value in inputs.items()}
        # A value has to fit its source, and each argument that it is bound to.
        self._specs = {f"inputs.{name}": [spec] for name, spec in workflow.inputs.items()}
        for node_id, manifest in manifests.items():
            self._specs |= {f"{node_id}.{name}": [spec] for name, spec in manifest.outputs.items()}
        for node in nodes.capability_nodes(workflow.workflow):
            for name, source in node.bind.items():
                if isinstance(source, str) and source in self._specs:
                    self._specs[source].append(manifests[node.id].inputs[name])
        self._usual = {ref: _choose(specs, ()) for ref, specs in self._specs.items()}

    def route_to(self, target: Node) -> Route:
        failing: set[str] = set()
        tests: dict[str, list[Test]] = defaultdict(list)
        winners: dict[str, Node] = {}
        child = target
        while parent := self._parents.get(child.id):
            if isinstance(parent, nodes.FallbackNode):
                for earlier in parent.children[: parent.children.index(child)]:
                    failing.update(_work_of(earlier))
            elif isinstance(parent, nodes.IfNode):
                tests[parent.condition.ref].append((parent.condition, child is parent.then))
            elif isinstance(parent, nodes.RaceNode):
                winners[parent.id] = child
            child = parent

        lingering: set[str] = set()
        for race in self._nodes:
            if isinstance(race, nodes.RaceNode):
                wanted = tests.get(f"{race.id}.winner", ())
                fitting = (each for each in race.children if _passes(each.id, wanted))
                winner = winners.get(race.id) or next(fitting, race.children[0])
                lingering.update(*(_work_of(each) for each in race.children if each is not winner))

        chosen = {ref: _choose(self._specs[ref], tests[ref]) for ref in tests.keys() & self._specs}
        return Route(failing, lingering, self._usual | chosen | self._given)


def _work_of(node: Node) -> Iterator[str]:
    """The capabilities below a node, but for those of its cleanups."""
    if isinstance(node, nodes.CapabilityNode):
        yield node.id
    for child in (node.child,) if isinstance(node, nodes.EnsureNode) else children_of(node):
        yield from _work_of(child)


def _passes(value: Any, tests: Sequence[Test]) -> bool:
    return all(getattr(operator, test.op)(value, test.value) == holds for test, holds in tests)


def _choose(specs: Sequence[ValueSpec], tests: Sequence[Test]) -> Any:
    """A value of the first spec that passes the tests, and fits the other specs, if one can."""
    marks = [
        *(spec.default for spec in specs),
        *(member for spec in specs for member in spec.enum or ()),
        *(test.value for test, _ in tests),
        *(limit for spec in specs for limit in (spec.minimum, spec.maximum)),
    ]
    candidates = [*marks, "rehearsal", "another", True, False, 0]
    if specs[0].type in NUMERIC_TYPES:
        numbers = sorted(mark for mark in marks if isinstance(mark, int | float))
        candidates += [int(number) + step for number in numbers for step in (0, 1, -1)]
        candidates += [(low + high) / 2 for low, high in pairwise(numbers)]
    return max(
        (value for value in candidates if specs[0].problem(value) is None),
        key=lambda value: (_passes(value, tests), not any(s.problem(value) for s in specs)),
        default=None,
    )
