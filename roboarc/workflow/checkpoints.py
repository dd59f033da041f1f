"""Where in a tree a run can stop, and go on later."""

from collections.abc import Iterator

from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import (
    CallNode,
    CheckpointNode,
    EnsureNode,
    ForEachNode,
    Node,
    RepeatNode,
    SequenceNode,
    children_of,
    roles_of,
    walk,
)

_APART = {"cleanup": "the cleanup", "on_return": "the on_return"}


def check_checkpoints(root: Node) -> Iterator[Issue]:
    """Yield an issue for each checkpoint at which other work may be half done."""
    for role, child in roles_of(root):
        if not (root.together or role in _APART):
            yield from check_checkpoints(child)
            continue
        where = f"{root.type} {root.id!r}" if root.together else f"{_APART[role]} of {root.id!r}"
        message = (
            "A checkpoint says that nothing is half done, and it cannot say that inside"
            f" {where}. Put it before or after {root.id!r}."
        )
        for node in checkpoints_in(child):
            yield Issue("misplaced_checkpoint", message, node_id=node.id, path=f"node:{node.id}")


def checkpoints_in(root: Node) -> Iterator[CheckpointNode]:
    return (node for node in walk(root) if isinstance(node, CheckpointNode))


def outermost_loops(root: Node) -> Iterator[Node]:
    """Yield each `repeat` and `for_each` that is in no other, where a checkpoint could stand."""
    if isinstance(root, RepeatNode | ForEachNode):
        yield root
    elif not root.together:
        for role, child in roles_of(root):
            if role not in _APART:
                yield from outermost_loops(child)


def places_in(root: Node) -> list[Node]:
    """Return the nodes at which a run can be taken up: its checkpoints, or else its outer loops."""
    return [*checkpoints_in(root)] or [*outermost_loops(root)]


def begins_with_checkpoint(node: Node) -> bool:
    """Return whether a node comes to a checkpoint before it does or decides anything."""
    while isinstance(node, SequenceNode | RepeatNode | ForEachNode | CallNode):
        if not (children := children_of(node)):
            return False
        node = children[0]
    return isinstance(node, CheckpointNode)


class Ancestry:
    """The nodes of one tree by id, and the way from its root to each."""

    def __init__(self, root: Node) -> None:
        self.nodes = {node.id: node for node in walk(root)}
        self.parents = {each.id: node for node in self.nodes.values() for each in children_of(node)}

    def is_cleanup(self, node: Node) -> bool:
        parent = self.parents.get(node.id)
        return isinstance(parent, EnsureNode) and parent.cleanup.id == node.id

    def path_to(self, node_id: str) -> list[Node]:
        """Return the nodes from the root down to this one, with both."""
        path = [self.nodes[node_id]]
        while parent := self.parents.get(path[-1].id):
            path.append(parent)
        return path[::-1]
