"""Tells a workflow that can only stop the robot. No latch and no limit refuses one."""

from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.robot.profile import Profile


def only_stops(workflow: Workflow, profile: Profile) -> bool:
    found = [profile.find(node.capability) for node in capability_nodes(workflow.workflow)]
    return bool(found) and all(capability and capability.stops for capability in found)
