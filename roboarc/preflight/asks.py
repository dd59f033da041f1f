"""Which of a workflow's questions could wait for ever."""

from roboarc.contracts.workflow import AskNode, EnsureNode, Node, RaceNode, TimeoutNode, children_of


def unbounded_asks(node: Node) -> set[str]:
    """The ids of the `ask` nodes that no deadline, and no rival in a race, would end."""
    match node:
        case AskNode():
            return set() if node.timeout_ms or "timeout_ms" in node.bind else {node.id}
        case TimeoutNode() | RaceNode():
            return set()
        case EnsureNode():
            return unbounded_asks(node.child)
    return set().union(*map(unbounded_asks, children_of(node)))
