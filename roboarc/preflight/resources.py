"""The resources that a workflow could use."""

from collections.abc import Iterator

from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.reports import Issue
from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import Node, Workflow, capability_nodes
from roboarc.robot.profile import Profile


def resources_below(root: Node, profile: Profile) -> list[str]:
    """All that some step under a valid node could hold, through calls too.

    A bound argument counts for all that it could claim. A stop capability holds nothing.
    """
    names: set[str] = set()
    for node in capability_nodes(root):
        capability = profile.capability(node.capability)
        if not capability.stops:
            args = with_defaults(capability.manifest_for(node.args).inputs, node.args)
            names.update(capability.resources(args, unknown=node.bind))
    return sorted(names)


def check_holds(workflow: Workflow, profile: Profile) -> Iterator[Issue]:
    for index, name in enumerate(workflow.holds or ()):
        offered = sorted({name for each in profile.capabilities for name in each.all_resources})
        if name not in offered:
            hint = did_you_mean(name, offered) or f" It has: {', '.join(offered) or 'none'}."
            message = f"Profile {profile.id!r} has no resource {name!r}.{hint}"
            yield Issue("unknown_resource", message, path=f"holds[{index}]")
