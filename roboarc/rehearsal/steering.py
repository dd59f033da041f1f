"""Works out what must happen for a run to reach a node: what fails, what waits, what is sensed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import INPUTS
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import Manifest, ValueSpec, with_defaults
from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.senses import SENSE_UNKNOWN, Sense
from roboarc.contracts.workflow import (
    Node,
    Workflow,
    always_fails,
    children_of,
    local,
    walk,
    with_children,
)
from roboarc.rehearsal.choosing import Chooser, Origin, Origins, Test
from roboarc.workflow.resources import unbounded_asks
from roboarc.workflow.values import parameters

_AMPLE_TIMEOUT = replace(nodes.TIMEOUT, default=60_000)
_Tester = nodes.IfNode | nodes.GuardNode


class Route(Struct, frozen=True):
    """What must happen in a trial for its run to reach the step."""

    inputs: dict[str, Any]
    failing: dict[str, ErrorInfo]  # Capabilities that fail, so that a fallback moves on.
    lingering: set[str]  # Capabilities that go on until cancelled, so that a rival wins its race.
    unanswered: set[str]  # The `ask` nodes that get no answer, for either of those reasons.
    chooser: Chooser  # For the outputs.
    holding: dict[str, bool | None]  # Whether each node's condition is to hold. None is unknown.
    returns: set[str]  # The checkpoints to which the run has come back.


class _Demands(Struct):
    """What the nodes above a target need, for a run to reach it. The most important come first."""

    branches: list[tuple[_Tester, bool]] = field(default_factory=list)
    failures: list[tuple[nodes.FallbackNode, Node]] = field(default_factory=list)
    winners: dict[str, Node] = field(default_factory=dict)
    returns: set[str] = field(default_factory=set)


class RoutePlanner:
    """Finds a `Route` to each step of one workflow."""

    def __init__(
        self, workflow: Workflow, manifests: Mapping[str, Manifest], inputs: Mapping[str, Any]
    ) -> None:
        self._specs = workflow.inputs
        self._given = {n: v for n, v in with_defaults(self._specs, inputs).items() if n in inputs}
        self._origins = Origins(workflow.workflow)
        tree = self._origins.nodes.values()
        self._races = [node for node in tree if isinstance(node, nodes.RaceNode)]
        self._branches_avoiding_failure: list[tuple[_Tester, bool]] = [
            (node, branch is not node.then)
            for node in tree
            if isinstance(node, nodes.IfNode)
            for branch in children_of(node)
            if always_fails(branch)
        ]
        self._branches_avoiding_failure += [
            (n, True) for n in tree if isinstance(n, nodes.GuardNode)
        ]
        self._uses: dict[Origin, list[ValueSpec]] = defaultdict(list)
        for node in tree:
            specs = parameters(node, manifests.get(node.id)) if node.bind else None
            for name, spec in (specs or {}).items():
                wanted = _AMPLE_TIMEOUT if spec is nodes.TIMEOUT else spec
                for origin, use in self._origins.wanted(node, node.bind.get(name, {}), wanted):
                    self._uses[origin].append(use)

    def route_to(self, target: Node, laps: int = 1) -> Route:
        """Return the route to `target`. Only a trial can show whether the run then gets there."""
        demands, unanswered, unknown = _Demands(), set[str](), set[str]()
        self._demand(target, None, demands)
        for fallback, child in demands.failures:  # `_demand` adds to this list as we go.
            if cause := _cause_of_failure(child, fallback.errors):
                self._demand(cause, child, demands)
                if _fails_if_unknown(cause, fallback.errors):
                    unknown.add(cause.id)
                elif isinstance(cause, nodes.GuardNode):
                    demands.branches.append((cause, False))
                elif isinstance(cause, nodes.AskNode):
                    unanswered.add(cause.id)
        branches = demands.branches + self._branches_avoiding_failure
        chooser = Chooser(self._uses, self._tests(branches), laps)

        failing: dict[str, ErrorInfo] = {}
        for fallback, child in demands.failures:
            error = chooser.error(child.id, fallback.errors)
            failing |= dict.fromkeys((step.id for step in _work_of(child)), error)
        lingering: set[str] = set()
        for race in self._races:
            winner = demands.winners.get(race.id) or max(
                race.children, key=lambda each: chooser.score((race.id, "winner"), local(each.id))
            )
            losers = [each for each in race.children if each is not winner]
            lingering.update(step.id for each in losers for step in _work_of(each))
            unanswered.update(ask.id for each in losers for ask in nodes.asks_in(each))
        inputs = {
            name: chooser.shorten((INPUTS, name), self._given[name])
            if name in self._given
            else chooser.make_up((INPUTS, name), spec)
            for name, spec in self._specs.items()
        }
        holding: dict[str, bool | None] = {node.id: holds for node, holds in reversed(branches)}
        holding |= dict.fromkeys(unknown)
        return Route(inputs, failing, lingering, unanswered, chooser, holding, demands.returns)

    def guards_around(self, target: Node) -> list[str]:
        """Return the ids of the guards around `target` that test a sense, innermost first."""
        around = (parent for parent, _ in self._origins.lineage(target))
        return [n.id for n in around if isinstance(n, nodes.GuardNode) and tests_a_sense(n)]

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

    def _tests(self, branches: list[tuple[_Tester, bool]]) -> dict[Origin, list[Test]]:
        """Return the tests of each value, and whether each must pass to take these branches.

        A condition holds if all of its tests pass, and does not hold if none does.
        """
        tests: dict[Origin, list[Test]] = defaultdict(list)
        for node, holds in branches:
            for test in node.condition.tests():
                if test.ref and (origin := self._origins.of(node, test.ref)):
                    tests[origin].append((test, holds))
        return tests


def _cause_of_failure(node: Node, errors: list[str] | None) -> Node | None:
    """Return a node at or below `node` that can make it fail with one of these errors."""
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
    return next(chain(_work_of(node), fails, guards, asks, on_unknown), None)


def _fails_if_unknown(node: Node, errors: list[str] | None) -> bool:
    """Return whether an unknown sense makes this node fail with one of these errors."""
    if isinstance(node, nodes.GuardNode):
        return tests_a_sense(node) and "stale" in (errors or ())
    is_recovered = errors is None or SENSE_UNKNOWN in errors
    return isinstance(node, nodes.IfNode) and tests_a_sense(node) and is_recovered


def _work_of(node: Node) -> Iterator[Node]:
    """Yield the steps at or below a node, except those of its cleanups."""
    if isinstance(node, nodes.CapabilityNode):
        yield node
    for child in (node.child,) if isinstance(node, nodes.EnsureNode) else children_of(node):
        yield from _work_of(child)


# A trial has none of the robot's senses. It has these, and each test reads one of them instead.
FIRST_READINGS = {"passing": True, "failing": False, "untripped": True}
TRIP = {"untripped": False}
SENSES = dict.fromkeys([*FIRST_READINGS, "unknown"], Sense(ValueSpec("boolean"), max_age_ms=None))


def tests_a_sense(node: Node) -> bool:
    return any(test.field for condition in node.conditions().values() for test in condition.tests())


def with_staged_senses(
    node: Node, holding: Mapping[str, bool | None], tripping: str | None
) -> Node:
    """Return a copy of a tree in which each test of a sense reads one of `SENSES` instead.

    A node's tests pass, unless `holding` has False for it, or None for an unknown sense. The guard
    with the id `tripping` holds until `TRIP` is reported.
    """
    node = with_children(node, lambda child: with_staged_senses(child, holding, tripping))
    sense = "passing" if holding.get(node.id, True) else "failing"
    match node:
        case nodes.GuardNode() if node.id == tripping:
            return replace(node, condition=Condition(field="untripped", op="is_true"))
        case nodes.GuardNode() | nodes.IfNode() if holding.get(node.id, True) is None:
            return replace(node, condition=Condition(field="unknown", op="is_true"))
        case nodes.GuardNode() | nodes.IfNode():
            return replace(node, condition=_testing(sense, node.condition))
        case nodes.RepeatNode(until=Condition() as until):
            return replace(node, until=_testing(sense, until))
    return node


def _testing(sense: str, condition: Condition) -> Condition:
    stand_in = Condition(field=sense, op="is_true")
    return condition.with_tests(lambda test: stand_in if test.field else test)
