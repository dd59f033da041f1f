"""Everything that would stop a well-formed workflow from running on a profile."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from roboarc.contracts.manifest import Manifest, with_defaults
from roboarc.contracts.reports import Issue, ValidationReport
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import CallNode, CapabilityNode, Node, Workflow, documents, scope
from roboarc.preflight.compatibility import explain, judge, written_for
from roboarc.preflight.conflicts import check_conflicts
from roboarc.preflight.foresight import foresee
from roboarc.preflight.inputs import check_inputs, input_specs
from roboarc.preflight.parameters import own_fields
from roboarc.preflight.references import check_references
from roboarc.preflight.resources import check_holds
from roboarc.preflight.sense_tests import check_sense_tests
from roboarc.preflight.values import check_arguments, check_fields, check_values
from roboarc.robot.profile import Profile

_INPUT_REFERENCE = re.compile(r"\Ainputs\.(\w+)(?:\.\w+)*\Z|\{inputs\.(\w+)(?:\.\w+)*\}")


def validate(
    workflow: Workflow, profile: Profile, settings: Any, inputs: Mapping[str, Any] | None = None
) -> ValidationReport:
    """With no `inputs`, the workflow is judged with its defaults, and whatever else it is given."""
    checker = _NodeChecker(workflow, profile, settings)
    of_values: dict[Issue, None] = {}  # Each lap may find the same.
    for node, known in foresee(workflow, inputs or {}):
        for issue in checker(node, known):
            of_values[issue] = None
    of_the_tree = []
    if workflow.workflow_schema_version > 1:
        of_the_tree += check_references(workflow, checker.manifests)
        of_the_tree += check_conflicts(workflow.workflow, checker.claims)
        of_the_tree += check_holds(workflow, profile)
    # A binding that is wrong in itself gives a wrong value too: that is one mistake, not two.
    wrong = {issue.path.replace(".bind.", ".args.") for issue in of_the_tree if issue.path}
    issues = [
        *check_inputs(workflow, inputs),
        *(
            issue
            for issue in of_values
            if issue.code != "invalid_input"
            or str(issue.path).replace(".bind.", ".args.") not in wrong
        ),
        *of_the_tree,
    ]
    return ValidationReport(all(issue.severity == "warning" for issue in issues), issues)


class _NodeChecker:
    def __init__(self, workflow: Workflow, profile: Profile, settings: Any) -> None:
        self.manifests: dict[str, Manifest] = {}
        self.claims: dict[str, Sequence[str]] = {}
        self._documents = documents(workflow)
        self._profile = profile
        self._senses = profile.all_senses
        self._settings = settings
        self._seen: set[str] = set()

    def __call__(self, node: Node, known: dict[str, Any]) -> Iterator[Issue]:
        """`known` has the bindings that can be refused now, before anything moves."""
        is_first_lap = node.id not in self._seen
        self._seen.add(node.id)
        if not (is_first_lap or known):
            return
        if isinstance(node, CapabilityNode):
            yield from self._check_capability(node, known)
        elif isinstance(node, CallNode):
            yield from _check_call(node, known)
        elif node.bind:
            yield from check_fields(node.bindable, known, node.id, node.bind)
        if is_first_lap:
            yield from check_sense_tests(node, self._senses)
        if is_first_lap and isinstance(node, (CapabilityNode, CallNode)) and node.args:
            yield from _references_in_args(node)

    def _check_capability(self, node: CapabilityNode, known: dict[str, Any]) -> Iterator[Issue]:
        meant_for = written_for(node, self._documents)
        entry = judge(node.capability, meant_for, self._profile)
        if entry.status != "compatible":
            message = explain(entry, meant_for, self._profile)
            yield Issue(entry.reason, message, node_id=node.id, path=f"node:{node.id}.capability")
            return
        capability = self._profile.capability(node.capability)
        if capability.caveat:
            path = f"node:{node.id}.capability"
            yield Issue("capability_caveat", capability.caveat, "warning", node.id, path)
        manifest = self.manifests[node.id] = capability.manifest_for(node.args)
        unknown: Set[str] = set()
        if node.bind:
            is_version_3 = self._documents[scope(node.id)].workflow_schema_version >= 3
            if fields := own_fields(node, manifest) if is_version_3 else {}:
                yield from _check_own_timeout(node)
                own = {name: known[name] for name in fields if name in known}
                yield from check_fields(fields, own, node.id)
            known = {name: value for name, value in known.items() if name not in fields}
            unknown = node.bind.keys() - known.keys() - fields.keys()
        args = with_defaults(manifest.inputs, node.args | known)
        for name in unknown:
            args.pop(name, None)
        faults = check_arguments(capability, manifest, args, self._settings, node.id, unknown)
        yield from faults
        if not faults and not capability.stops:
            self.claims[node.id] = capability.resources(args, unknown=node.bind)


def _check_own_timeout(node: CapabilityNode) -> Iterator[Issue]:
    if node.timeout_ms:
        message = "'timeout_ms' is in both the node and bind; keep one."
        path = f"node:{node.id}.bind.timeout_ms"
        yield Issue("invalid_binding", message, node_id=node.id, path=path)


def _check_call(node: CallNode, known: dict[str, Any]) -> list[Issue]:
    if isinstance(node.workflow, str):
        message = (
            f"{quote(node.workflow)} is a path, and only a workflow that is read from a file can"
            " call one. `roboarc bundle FILE` prints the workflow with its calls inside it."
        )
        return [Issue("unresolved_call", message, node_id=node.id, path=f"node:{node.id}.workflow")]
    args = with_defaults(node.workflow.inputs, node.args | known)
    unknown = node.bind.keys() - known.keys()
    return check_values(input_specs(node.workflow), args, "input", node.id, unknown)


def _references_in_args(node: CapabilityNode | CallNode) -> Iterator[Issue]:
    for name, value in node.args.items():
        if text := next(filter(_INPUT_REFERENCE.search, _texts_in(value)), None):
            binding = f"{{template: {quote(text)}}}" if "{" in text else text
            message = (
                f"{quote(text)} is passed as it is written, for 'args' holds only literals."
                f" To use the input, move {quote(name)} to 'bind', with {binding}."
            )
            yield Issue(
                "reference_in_args", message, "warning", node.id, f"node:{node.id}.args.{name}"
            )


def _texts_in(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        match value := pending.pop():
            case str():
                yield value
            case list():
                pending += value
            case dict():
                pending += value.values()
