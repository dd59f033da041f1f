"""Finds branches that run together and could want the same resource."""

from collections.abc import Mapping, Sequence

from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Node, children_of


def check_conflicts(root: Node, claims: Mapping[str, Sequence[str]]) -> list[Issue]:
    """`claims` gives all that each capability node could hold."""
    issues: list[Issue] = []

    def holders_below(node: Node) -> dict[str, str]:
        holders = dict.fromkeys(claims.get(node.id, ()), node.id)
        for child in children_of(node):
            for resource, holder in holders_below(child).items():
                first = holders.setdefault(resource, holder)
                if first != holder and node.together:
                    issues.append(_conflict(node, first, holder, resource))
        return holders

    holders_below(root)
    return issues


def _conflict(parent: Node, first: str, second: str, resource: str) -> Issue:
    message = (
        f"Nodes {first!r} and {second!r} could both hold {resource!r}, and {parent.type}"
        f" {parent.id!r} runs them together. Put them in a sequence."
    )
    return Issue("resource_conflict", message, node_id=second, path=f"node:{parent.id}.children")
