"""Whether a profile has the capabilities that a workflow names. Arguments play no part."""

from collections.abc import Mapping

from roboarc.contracts.manifest import CapabilityRef
from roboarc.contracts.reports import CompatibilityReport, NodeCompatibility
from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import Node, Workflow, capability_nodes, documents, scope
from roboarc.robot.profile import Profile


def check_compatibility(workflow: Workflow, profile: Profile) -> CompatibilityReport:
    by_scope = documents(workflow)
    nodes = {
        node.id: judge(node.capability, written_for(node, by_scope), profile)
        for node in capability_nodes(workflow.workflow)
    }
    compatible = all(entry.status == "compatible" for entry in nodes.values())
    return CompatibilityReport(profile.id, workflow.profile_id, compatible, nodes)


def written_for(node: Node, by_scope: Mapping[str, Workflow]) -> str | None:
    """The profile that the node's own document names."""
    return by_scope[scope(node.id)].profile_id


def judge(ref: CapabilityRef, written_for: str | None, profile: Profile) -> NodeCompatibility:
    capability = profile.find(ref)
    if capability is None:
        if any(manifest.id == ref.id for manifest in profile.manifests):
            return NodeCompatibility("incompatible", ref, "capability_version_mismatch")
        return NodeCompatibility("missing", ref, "capability_missing")
    if written_for in (None, profile.id):
        return NodeCompatibility("compatible", ref, "exact_capability_match")
    if any(
        written_for in ids for ids in (profile.extends, capability.manifest.compatible_profiles)
    ):
        return NodeCompatibility("compatible", ref, "declared_profile_compatibility")
    return NodeCompatibility("unknown", ref, "profile_compatibility_unknown")


def explain(entry: NodeCompatibility, written_for: str | None, profile: Profile) -> str:
    ref = entry.capability
    if entry.status == "missing":
        hint = did_you_mean(ref.id, (manifest.id for manifest in profile.manifests))
        return f"Profile {profile.id!r} has no capability {ref.id!r}.{hint}"
    if entry.status == "incompatible":
        offered = ", ".join(str(each.ref) for each in profile.manifests if each.id == ref.id)
        return f"Profile {profile.id!r} has {offered}, not {ref}."
    return (
        f"The workflow is written for profile {written_for!r}, and {ref} of {profile.id!r} is not"
        " declared compatible with it. Choose that profile, or change the workflow's profile_id."
    )
