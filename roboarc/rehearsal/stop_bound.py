"""The longest that any stop can take, from the shape of the tree alone."""

from roboarc.contracts.base import Contract
from roboarc.contracts.workflow import CapabilityNode, EnsureNode, Node, children_of


class Delay(Contract):
    node_id: str
    waits_for: str
    ms: int


def longest_stop(node: Node, cleanup_ms: int) -> list[Delay]:
    """The deadlines that can run out one after another, between a cancel and the node's end."""
    if isinstance(node, CapabilityNode):
        return [Delay(node.id, "to confirm its stop", cleanup_ms)]
    if isinstance(node, EnsureNode):
        return [
            *longest_stop(node.child, cleanup_ms),
            Delay(node.cleanup.id, "to clean up", node.cleanup_timeout_ms),
            *longest_stop(node.cleanup, cleanup_ms),
        ]
    # Either one child is running, or all are cancelled together.
    stops = (longest_stop(child, cleanup_ms) for child in children_of(node))
    return max(stops, key=total_ms, default=[])


def total_ms(delays: list[Delay]) -> int:
    return sum(delay.ms for delay in delays)
