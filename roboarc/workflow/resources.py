"""Works out which resources a workflow may hold, whether it only stops, and if it may hang."""

from collections.abc import Iterator, Mapping, Sequence

from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.reports import Issue
from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import (
    AskNode,
    CapabilityNode,
    EnsureNode,
    Node,
    RaceNode,
    TimeoutNode,
    Workflow,
    capability_nodes,
    children_of,
)
from roboarc.robot.profile import Profile


def resources_below(root: Node, profile: Profile) -> list[str]:
    """Return every resource that a step under a valid node could hold, through calls too.

    A bound argument counts for all that it could claim. A stop capability holds nothing.
    """
    names: set[str] = set()
    for node in capability_nodes(root):
        capability = profile.capability(node.capability)
        if not capability.stops:
            args = node.args
            if capability.claims:  # Only then do the arguments matter.
                args = with_defaults(capability.manifest_for(args).inputs, args)
            names.update(capability.resources(args, unknown=node.bind))
    return sorted(names)


def check_holds(workflow: Workflow, profile: Profile) -> Iterator[Issue]:
    """Yield an issue for each name in the workflow's `holds` that is no resource of the profile."""
    for index, name in enumerate(workflow.holds or ()):
        offered = sorted({name for each in profile.capabilities for name in each.all_resources})
        if name not in offered:
            hint = did_you_mean(name, offered) or f" It has: {', '.join(offered) or 'none'}."
            message = f"Profile {profile.id!r} has no resource {name!r}.{hint}"
            yield Issue("unknown_resource", message, path=f"holds[{index}]")


def only_stops(workflow: Workflow, profile: Profile) -> bool:
    """Return whether a workflow can only stop the robot. No latch or limit refuses one."""
    return only_stops_below(workflow.workflow, profile)


def only_stops_below(root: Node, profile: Profile) -> bool:
    """Return whether there are steps under a node, and each of them is a stop capability."""
    has_one = False
    for node in capability_nodes(root):
        capability = profile.find(node.capability)
        if not (capability and capability.stops):
            return False
        has_one = True
    return has_one


def has_stops(root: Node, profile: Profile) -> bool:
    """Return whether any step under a node is one of the profile's stop capabilities."""
    found = (profile.find(node.capability) for node in capability_nodes(root))
    return any(each and each.stops for each in found)


def lasting_steps(root: Node, profile: Profile) -> list[CapabilityNode]:
    """Return the steps under a node that must not simply be called again.

    Those are all but the `resumable` ones and the stops, and any that the profile does not know.
    """
    found = ((node, profile.find(node.capability)) for node in capability_nodes(root))
    return [node for node, it in found if not (it and (it.resumable or it.stops))]


def check_conflicts(root: Node, resources: Mapping[str, Sequence[str]]) -> list[Issue]:
    """Find the branches that run together and could want the same resource.

    `resources` has all that each step could hold, by the step's id.
    """
    issues: list[Issue] = []

    def holders_below(node: Node) -> dict[str, str]:
        holders = dict.fromkeys(resources.get(node.id, ()), node.id)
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


def unbounded_asks(node: Node) -> set[str]:
    """Return the ids of the `ask` nodes that no deadline, and no rival in a race, would end."""
    match node:
        case AskNode():
            return set() if node.timeout_ms or "timeout_ms" in node.bind else {node.id}
        case TimeoutNode() | RaceNode():
            return set()
        case EnsureNode():
            return unbounded_asks(node.child)
    return set().union(*map(unbounded_asks, children_of(node)))
