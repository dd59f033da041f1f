"""Stands in for the senses: each test of one is swapped for a test that a trial controls."""

from collections.abc import Mapping

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.senses import Sense
from roboarc.contracts.workflow import Node, with_children

FIRST_READINGS = {"passing": True, "failing": False, "untripped": True}
TRIP = {"untripped": False}
SENSES = dict.fromkeys([*FIRST_READINGS, "unknown"], Sense(ValueSpec("boolean"), max_age_ms=None))


def tests_a_sense(node: Node) -> bool:
    return any(test.field for condition in node.conditions().values() for test in condition.tests())


def staged(node: Node, holding: Mapping[str, bool | None], tripping: str | None) -> Node:
    """A node's tests pass unless `holding` says not, or None for a sense that is unknown.

    The guard `tripping` holds until `TRIP`.
    """
    node = with_children(node, lambda child: staged(child, holding, tripping))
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
    if condition.all:
        return Condition(all=[_testing(sense, part) for part in condition.all])
    if condition.any:
        return Condition(any=[_testing(sense, part) for part in condition.any])
    return Condition(field=sense, op="is_true") if condition.field else condition
