"""Checks each test of a sense, in a condition or a `sense.wait`, against the robot's senses."""

from collections.abc import Iterator

from roboarc.contracts.conditions import Condition
from roboarc.contracts.reports import Issue
from roboarc.contracts.senses import is_momentary
from roboarc.contracts.workflow import CapabilityNode, GuardNode, Node
from roboarc.sensing.checks import Declared, futility_of_wait, problems_of


def check_sense_tests(node: Node, senses: Declared) -> Iterator[Issue]:
    for key, condition in node.conditions().items():
        path = f"node:{node.id}.{key}"
        for test in (test for test in condition.tests() if test.field):
            problems = problems_of(test, senses)
            for part, message in problems.items():
                code = "unknown_sense" if part == "field" else "invalid_sense_test"
                yield Issue(code, message, node_id=node.id, path=path)
            if not problems and isinstance(node, GuardNode) and _needs_a_moment(test, senses):
                message = (
                    f"{test.field} lasts one tick, and while there is none this test fails. So the"
                    " guard trips at once. To react to it, wait for it with sense.wait."
                )
                yield Issue("momentary_guard", message, "warning", node.id, path)
    if isinstance(node, CapabilityNode) and (futility := futility_of_wait(node, senses)):
        yield Issue("futile_wait", futility, "warning", node.id, f"node:{node.id}.args")


def _needs_a_moment(test: Condition, senses: Declared) -> bool:
    name = str(test.field)
    return (
        is_momentary(name, senses[name])
        and name != "face"  # In a condition it lasts until the next frame.
        and test.op not in ("is_false", "absent_for")
        and test.value is not False
    )
