"""Everything that would stop a well-formed workflow from running on a profile."""

from collections.abc import Mapping, Sequence
from typing import Any

from roboarc.contracts.manifest import Manifest
from roboarc.contracts.reports import Issue, ValidationReport
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.preflight.compatibility import explain, judge
from roboarc.preflight.conflicts import check_conflicts
from roboarc.preflight.inputs import check_inputs
from roboarc.preflight.references import check_references
from roboarc.preflight.values import check_arguments, with_defaults
from roboarc.robot.profile import Profile


def validate(
    workflow: Workflow, profile: Profile, settings: Any, inputs: Mapping[str, Any] | None = None
) -> ValidationReport:
    """With no `inputs`, the workflow is judged for whatever inputs it may be given."""
    issues = [] if inputs is None else check_inputs(workflow, inputs)
    bad_inputs = bool(issues)
    manifests: dict[str, Manifest] = {}
    claims: dict[str, Sequence[str]] = {}

    for node in capability_nodes(workflow.workflow):
        entry = judge(node.capability, workflow.profile_id, profile)
        if entry.status != "compatible":
            message = explain(entry, workflow.profile_id, profile)
            path = f"node:{node.id}.capability"
            issues.append(Issue(entry.reason, message, node_id=node.id, path=path))
            continue
        capability = profile.capability(node.capability)
        manifest = manifests[node.id] = capability.manifest_for(node.args)
        args = with_defaults(manifest.inputs, node.args)
        bound = set(node.bind)
        if inputs is not None and not bad_inputs:
            # What comes straight from an input is known now: refuse it before anything moves.
            known = _bound_to_inputs(node.bind, with_defaults(workflow.inputs, inputs))
            args.update(known)
            bound -= known.keys()
        faults = check_arguments(capability, manifest, args, settings, node.id, bound)
        issues += faults
        if not faults and not capability.stops:
            claims[node.id] = capability.resources(args, unknown=node.bind)

    if workflow.workflow_schema_version > 1:
        issues += check_references(workflow, manifests)
        issues += check_conflicts(workflow.workflow, claims)
    return ValidationReport(not issues, issues)


def _bound_to_inputs(bind: Mapping[str, object], inputs: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[object, Any] = {f"inputs.{name}": value for name, value in inputs.items()}
    return {name: values[source] for name, source in bind.items() if source in values}
