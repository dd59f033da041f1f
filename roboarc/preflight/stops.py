"""Tells a workflow that can only stop the robot. No latch and no limit refuses one."""

from roboarc.contracts.workflow import Node, Workflow, capability_nodes
from roboarc.robot.profile import Profile


def only_stops(workflow: Workflow, profile: Profile) -> bool:
    return only_stops_below(workflow.workflow, profile)


def only_stops_below(root: Node, profile: Profile) -> bool:
    """Whether there are steps under a node, and each of them is a stop capability."""
    has_one = False
    for node in capability_nodes(root):
        capability = profile.find(node.capability)
        if not (capability and capability.stops):
            return False
        has_one = True
    return has_one
