"""Copies of a tree for a trial: with few laps, and with senses that the trial sets."""

from collections.abc import Mapping, Set

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.senses import Sense
from roboarc.contracts.workflow import Node, children_of, with_children

MOST_LAPS = 32  # Of an innermost loop, in one trial.

# After a checkpoint's id, these name the two that stand for it. No document has such an id.
LEFT, BACK = " left", " back"

Loop = nodes.RepeatNode | nodes.ForEachNode

# A trial has none of the robot's senses. It has these, and each test reads one of them instead.
FIRST_READINGS = {"passing": True, "failing": False, "tripped": False}
SENSES = dict.fromkeys([*FIRST_READINGS, "unknown"], Sense(ValueSpec("boolean"), max_age_ms=None))
UNTRIPPED = Condition(field="tripped", op="is_false")
TRIPPED, PASSING, FAILING, UNKNOWN = (
    Condition(field=name, op="is_true") for name in ("tripped", "passing", "failing", "unknown")
)


def with_laps(node: Node, laps: int, retried: Set[str] = frozenset()) -> Node:
    """Return a copy in which each `repeat` has up to `laps`, and each `retry` one attempt.

    The retries in `retried` have up to two. A `for_each` is given a short list instead.
    """
    node = with_children(node, lambda child: with_laps(child, laps, retried))
    if isinstance(node, nodes.RepeatNode):
        return replace(node, count=laps if node.bind else min(node.count, laps), bind={})
    if isinstance(node, nodes.RetryNode):
        most = 2 if node.id in retried else 1
        return replace(node, attempts=most if node.bind else min(node.attempts, most), bind={})
    return node


def affordable_laps(root: Node) -> int:
    """Return three, for a lap that is neither first nor last, or fewer if loops nest deeply."""

    def depth(node: Node) -> int:
        return isinstance(node, Loop) + max(map(depth, children_of(node)), default=0)

    return next(laps for laps in (3, 2, 1) if laps ** depth(root) <= MOST_LAPS)


def condition_of(node: Node) -> Condition | None:
    return next(iter(node.conditions().values()), None)


def tests_a_sense(node: Node) -> bool:
    return any(condition.senses() for condition in node.conditions().values())


def with_staged_senses(
    node: Node, holding: Mapping[str, bool], instead: Mapping[str, Condition]
) -> Node:
    """Return a copy of a tree in which each test of a sense reads one of `SENSES`, with no delay.

    A node's tests help its condition to hold, unless `holding` has False for it. The nodes in
    `instead` get that whole condition in place of their own.
    """
    node = with_children(node, lambda child: with_staged_senses(child, holding, instead))
    if (condition := condition_of(node)) is None:
        return node
    demands = condition.demands(holding.get(node.id, True))

    def staged(test: Condition) -> Condition:
        stand_in = PASSING if next(demands).passes else FAILING
        return stand_in if test.field else test

    key = "until" if isinstance(node, Loop) else "condition"
    return replace(node, **{key: instead.get(node.id) or condition.with_tests(staged)})


def having_come_back(node: Node, checkpoints: Set[str]) -> Node:
    """Return a copy of a tree in which these checkpoints act as they do when a run comes back."""
    if not (isinstance(node, nodes.CheckpointNode) and node.on_return and node.id in checkpoints):
        return with_children(node, lambda child: having_come_back(child, checkpoints))
    left, back = (nodes.CheckpointNode(id=node.id + mark) for mark in (LEFT, BACK))
    return nodes.SequenceNode(id=node.id, children=[left, node.on_return, back])
