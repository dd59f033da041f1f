"""Works out what must happen for a run to reach a node: what fails, what waits, what is sensed."""

from collections import ChainMap, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

from msgspec import Struct, field

from roboarc.contracts import workflow as nodes
from roboarc.contracts.base import encode
from roboarc.contracts.bindings import INPUTS, Constant
from roboarc.contracts.manifest import Manifest, with_defaults
from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.senses import SENSE_UNKNOWN
from roboarc.contracts.workflow import Node, Workflow, always_fails, children_of, local, walk
from roboarc.rehearsal.choosing import Chooser, Test, Tests, Uses
from roboarc.rehearsal.origins import Origin, Origins, Source
from roboarc.rehearsal.staging import condition_of, tests_a_sense
from roboarc.workflow.resources import unbounded_asks

_Branch = tuple[Node, bool]  # A node, and whether its condition is to hold.


class _Demands(Struct):
    """What the nodes above a target need, for a run to reach it. The most important come first."""

    branches: list[_Branch] = field(default_factory=list)
    failures: list[tuple[nodes.FallbackNode, Node]] = field(default_factory=list)
    winners: dict[str, Node] = field(default_factory=dict)
    returns: set[str] = field(default_factory=set)  # The checkpoints that the run has come back to.
    unknown: set[str] = field(default_factory=set)  # The nodes whose senses are unknown.
    unanswered: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Route:
    """What must happen in a trial for its run to reach the step."""

    laps: int
    inputs: dict[str, Any]
    chooser: Chooser  # For the outputs.
    failing: dict[str, ErrorInfo]  # Capabilities that fail, so that a fallback moves on.
    holding: Mapping[str, bool]  # Whether each node's condition is to hold.
    demands: _Demands
    tests: Tests  # Those that are particular to this route.
    origins: Origins

    def loses_a_race(self, node_id: str, *, in_cleanups: bool) -> bool:
        """Return whether a step must go on until it is cancelled, so that a rival wins."""
        for parent, child in self.origins.lineage(self.origins.nodes[node_id]):
            if not in_cleanups and self.origins.is_cleanup(child):
                break
            if isinstance(parent, nodes.RaceNode) and child is not self._winner_of(parent):
                return True
        return False

    def choice_of(self, source: Origin) -> Hashable:
        """Return what is equal for routes that choose an input, or a node's outputs, alike."""
        if source[0] == INPUTS:
            return encode(self.inputs[source[1]])
        return repr([tests for origin, tests in self.tests.items() if origin[:1] == source])

    def _winner_of(self, race: nodes.RaceNode) -> Node:
        return self.demands.winners.get(race.id) or max(
            race.children, key=lambda each: self.chooser.score((race.id, "winner"), local(each.id))
        )


class RoutePlanner:
    """Finds a `Route` to each step of one workflow."""

    def __init__(
        self,
        workflow: Workflow,
        manifests: Mapping[str, Manifest],
        stops: Set[str],
        inputs: Mapping[str, Any],
    ) -> None:
        self._stops = stops
        self._specs = workflow.inputs
        given = with_defaults(self._specs, inputs)
        # A list comes last, since its best item may depend on the others.
        self._given = {n: given[n] for n in sorted(inputs, key=lambda n: type(given[n]) is list)}
        self._origins = Origins(workflow.workflow)
        self._uses = Uses()
        self._uses.note(workflow, manifests, self._origins)
        tree = self._origins.nodes.values()
        avoiding_failure: list[_Branch] = [
            (node, branch is not node.then)
            for node in tree
            if isinstance(node, nodes.IfNode)
            for branch in children_of(node)
            if always_fails(branch)
        ]
        avoiding_failure += [(node, True) for node in tree if isinstance(node, nodes.GuardNode)]
        self._usual_holding, self._usual_tests = self._steer(avoiding_failure)

    def route_to(self, target: Node, laps: int = 1) -> Route:
        """Return the route to `target`. Only a trial can show whether the run then gets there."""
        demands = _Demands()
        self._demand(target, None, demands)
        for fallback, child in demands.failures:  # `_demand` adds to this list as we go.
            if cause := next(self._work_of(child), None) or _other_cause(child, fallback.errors):
                self._demand(cause, child, demands)
                if _fails_if_unknown(cause, fallback.errors):
                    demands.unknown.add(cause.id)
                elif isinstance(cause, nodes.GuardNode):
                    demands.branches.append((cause, False))
                elif isinstance(cause, nodes.AskNode):
                    demands.unanswered.add(cause.id)
        own_holding, tests = self._steer(demands.branches)
        chooser = Chooser(tests, self._usual_tests, laps, self._uses)
        inputs = {name: chooser.take((INPUTS, name), it) for name, it in self._given.items()}
        for name, spec in self._specs.items():
            if name not in inputs:
                inputs[name] = chooser.make_up((INPUTS, name), spec)
        failing: dict[str, ErrorInfo] = {}
        for fallback, child in demands.failures:
            error = chooser.error(child.id, fallback.errors)
            failing |= dict.fromkeys((step.id for step in self._work_of(child)), error)
        holding = ChainMap(own_holding, self._usual_holding)
        return Route(laps, inputs, chooser, failing, holding, demands, tests, self._origins)

    def around(self, target: Node) -> list[Node]:
        """Return the nodes around `target`, innermost first."""
        return [parent for parent, _ in self._origins.lineage(target)]

    def _demand(self, target: Node, start: Node | None, demands: _Demands) -> None:
        """Add to `demands` what it takes to get to `target` from `start`, or else from the root."""
        for parent, child in self._origins.lineage(target):
            if child is start:
                break
            if isinstance(parent, nodes.FallbackNode):
                earlier = parent.children[: parent.children.index(child)]
                demands.failures += [(parent, each) for each in earlier]
            elif isinstance(parent, nodes.IfNode):
                demands.branches.append((parent, child is parent.then))
            elif isinstance(parent, nodes.RaceNode):
                demands.winners[parent.id] = child
            elif isinstance(parent, nodes.CheckpointNode):
                demands.returns.add(parent.id)

    def _work_of(self, node: Node) -> Iterator[Node]:
        """Yield the steps that can make a node fail. Nothing recovers from a stop that fails."""
        if isinstance(node, nodes.CapabilityNode) and node.id not in self._stops:
            yield node
        for child in (node.child,) if isinstance(node, nodes.EnsureNode) else children_of(node):
            yield from self._work_of(child)

    def _steer(self, branches: list[_Branch]) -> tuple[dict[str, bool], Tests]:
        """Return which conditions must hold to take these branches, and the tests of each value.

        A test of a loop's `met` is a demand on that loop's `until`.
        """
        holding: dict[str, bool] = {}
        tests: dict[Origin, list[Test]] = defaultdict(list)
        pending = branches[::-1]
        while pending:
            node, holds = pending.pop()
            if node.id in holding:
                continue
            holding[node.id] = holds
            for test in self._tests_of(node, holds):
                for origin in test.origins:
                    if test not in tests[origin]:  # Each call of one workflow repeats its tests.
                        tests[origin].append(test)
                    if origin[1] == "met" and origin[0] != INPUTS:
                        loop = self._origins.nodes[origin[0]]
                        pending.append((loop, test.goes_as_wanted({origin: True})))
        return holding, tests

    def _tests_of(self, node: Node, holds: bool) -> Iterator[Test]:
        """Yield the tests of data in a node's condition, each with the answer that helps."""
        condition = condition_of(node)
        for test, passes in condition.demands(holds) if condition else ():
            targets: list[Source] = [Constant(test.value)]
            if test.value_ref:
                targets = self._origins.sources(node, test.value_ref)
            subjects = self._origins.sources(node, test.ref) if test.ref else []
            yield from (Test(test, passes, *sides) for sides in product(subjects, targets))


def _other_cause(node: Node, errors: list[str] | None) -> Node | None:
    """Return a node that is no step, and can make `node` fail with one of these errors."""
    fails = (
        below
        for below in walk(node)
        if isinstance(below, nodes.FailNode)
        and (errors is None or not {"workflow_failed", below.reason}.isdisjoint(errors))
    )
    guards = (
        below
        for below in walk(node)
        if isinstance(below, nodes.GuardNode)
        and (errors is None or not {"guard_tripped", "condition"}.isdisjoint(errors))
    )
    endless = unbounded_asks(node)
    asks = (
        ask
        for ask in nodes.asks_in(node)
        if ask.id not in endless
        and (errors is None or not {"no_answer", "node_timeout"}.isdisjoint(errors))
    )
    on_unknown = (below for below in walk(node) if _fails_if_unknown(below, errors))
    return next(chain(fails, guards, asks, on_unknown), None)


def _fails_if_unknown(node: Node, errors: list[str] | None) -> bool:
    """Return whether an unknown sense makes this node fail with one of these errors."""
    if isinstance(node, nodes.GuardNode):
        return tests_a_sense(node) and "stale" in (errors or ())
    is_recovered = errors is None or SENSE_UNKNOWN in errors
    return isinstance(node, nodes.IfNode) and tests_a_sense(node) and is_recovered
