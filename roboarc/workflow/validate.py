"""Finds all that would stop a well-formed workflow from running on a profile."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from msgspec.structs import replace

from roboarc.contracts.bindings import Values
from roboarc.contracts.conditions import Condition, Demand
from roboarc.contracts.manifest import CapabilityRef, Manifest, with_defaults
from roboarc.contracts.reports import (
    CompatibilityReport,
    Issue,
    NodeCompatibility,
    ValidationReport,
)
from roboarc.contracts.senses import is_momentary
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import (
    CallNode,
    CapabilityNode,
    FailNode,
    FallbackNode,
    GuardNode,
    Node,
    RepeatNode,
    RetryNode,
    Workflow,
    capability_nodes,
    documents,
    scope,
    walk,
)
from roboarc.robot.profile import Profile
from roboarc.senses.checks import Declared, futility_of_wait, problems_of
from roboarc.workflow.checkpoints import check_checkpoints
from roboarc.workflow.reference_types import REFERENCE_AS_TEXT
from roboarc.workflow.references import Known, check_references
from roboarc.workflow.resources import check_conflicts, check_holds, only_stops
from roboarc.workflow.static_values import items_read_by, static_values
from roboarc.workflow.values import (
    check_arguments,
    check_fields,
    check_inputs,
    check_values,
    input_specs,
    own_fields,
)

_INPUT_REFERENCE = re.compile(r"\Ainputs\.(\w+)(?:\.\w+)*\Z|\{inputs\.(\w+)(?:\.\w+)*\}")


def validate(
    workflow: Workflow, profile: Profile, settings: Any, inputs: Mapping[str, Any] | None = None
) -> ValidationReport:
    """Check a workflow against a profile and its settings. The robot is not needed.

    If `inputs` is None, the defaults are checked, and an input that has none is not an error.
    """
    checker = _NodeChecker(workflow, profile, settings)
    of_values: dict[Issue, Issue] = {}  # Each lap may find the same issue. The first is named.
    laps: dict[str, int] = {}
    for node, known, values in static_values(workflow, inputs or {}, laps):
        for issue in checker.check(node, known, values):
            is_of_an_item = laps and str(issue.path).rpartition(".")[2] in known
            of_values.setdefault(issue, _in_laps(issue, laps) if is_of_an_item else issue)
    of_the_tree = []
    if workflow.workflow_schema_version > 1:
        of_the_tree += check_references(
            workflow, Known(checker.manifests, profile.all_senses, checker.no_laps)
        )
        of_the_tree += check_conflicts(workflow.workflow, checker.resources)
        of_the_tree += check_holds(workflow, profile)
        of_the_tree += check_checkpoints(workflow.workflow)
        of_the_tree += _check_start_when(workflow, profile)
    # A binding that is wrong in itself gives a wrong value too: that is one mistake, not two.
    wrong = {issue.path.replace(".bind.", ".args.") for issue in of_the_tree if issue.path}
    as_text = {issue.path for issue in of_the_tree if issue.code == REFERENCE_AS_TEXT}
    issues = [
        *check_inputs(workflow, inputs),
        *(
            issue
            for issue in of_values.values()
            if issue.code != "invalid_input"
            or str(issue.path).replace(".bind.", ".args.") not in wrong
        ),
        *of_the_tree,
    ]
    issues = [it for it in issues if it.code != "invalid_sense_test" or it.path not in as_text]
    return ValidationReport(all(issue.severity == "warning" for issue in issues), issues)


def _in_laps(issue: Issue, laps: Mapping[str, int]) -> Issue:
    items = " and ".join(f"item {number} of {over!r}" for over, number in laps.items())
    message = f"{issue.message} That is in the lap for {items}, counted from 1."
    return replace(issue, message=message)


class _NodeChecker:
    """Checks nodes one at a time, and keeps each step's manifest and possible resources."""

    def __init__(self, workflow: Workflow, profile: Profile, settings: Any) -> None:
        self.manifests: dict[str, Manifest] = {}
        self.resources: dict[str, Sequence[str]] = {}
        self.no_laps: set[str] = set()
        self._documents = documents(workflow)
        self._profile = profile
        self._senses = profile.all_senses
        self._settings = settings
        self._items_read: dict[str, list[tuple[str, str]]] = {}  # By each node that has been seen.

    def check(self, node: Node, known: dict[str, Any], values: Values) -> Iterator[Issue]:
        """Yield a node's issues. `known` has the bound values that are known before the run."""
        if is_first_lap := node.id not in self._items_read:
            self._items_read[node.id] = items_read_by(node)
        for key, reference in self._items_read[node.id]:
            try:
                values.read(reference)
            except IndexError as error:
                path = f"node:{node.id}.{key}"
                yield Issue("unavailable_reference", str(error), node_id=node.id, path=path)
            except LookupError:
                continue  # Only the run can tell.
        if not (is_first_lap or known):
            return
        if isinstance(node, CapabilityNode):
            yield from self._check_capability(node, known)
        elif isinstance(node, CallNode):
            yield from _check_call(node, known)
        elif node.bind:
            yield from check_fields(node.bindable, known, node.id, node.bind)
            if isinstance(node, RepeatNode) and known.get("count") == 0:
                self.no_laps.add(node.id)
        if is_first_lap:
            yield from _check_sense_tests(node, self._senses)
        if is_first_lap and isinstance(node, RetryNode | FallbackNode) and node.errors:
            yield from _misspelt_errors(node, node.errors)
        if is_first_lap and isinstance(node, (CapabilityNode, CallNode)) and node.args:
            yield from _references_in_args(node)

    def _check_capability(self, node: CapabilityNode, known: dict[str, Any]) -> Iterator[Issue]:
        meant_for = _target_profile(node, self._documents)
        verdict = _compatibility_of(node.capability, meant_for, self._profile)
        if verdict.status != "compatible":
            message = _why_incompatible(verdict, meant_for, self._profile)
            yield Issue(verdict.reason, message, node_id=node.id, path=f"node:{node.id}.capability")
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
            self.resources[node.id] = capability.resources(args, unknown=node.bind)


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


def _misspelt_errors(node: Node, errors: list[str]) -> Iterator[Issue]:
    """Warn of each of a node's `errors` that is nearly the reason of a `fail` inside it."""
    reasons = {it.reason for it in walk(node) if isinstance(it, FailNode) and it.reason}
    unnamed = sorted(reasons.difference(errors))
    for error in errors:
        if unnamed and error not in reasons and (hint := did_you_mean(error, unnamed)):
            message = f"No 'fail' in this node has the reason {quote(error)}.{hint}"
            yield Issue("unknown_reason", message, "warning", node.id, f"node:{node.id}.errors")


def _references_in_args(node: CapabilityNode | CallNode) -> Iterator[Issue]:
    """Warn of each literal argument that looks like a reference to an input."""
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


# Compatibility


def check_compatibility(workflow: Workflow, profile: Profile) -> CompatibilityReport:
    """Report whether a profile has each capability that a workflow names, arguments aside."""
    by_scope = documents(workflow)
    nodes = {
        node.id: _compatibility_of(node.capability, _target_profile(node, by_scope), profile)
        for node in capability_nodes(workflow.workflow)
    }
    compatible = all(verdict.status == "compatible" for verdict in nodes.values())
    return CompatibilityReport(profile.id, workflow.profile_id, compatible, nodes)


def _target_profile(node: Node, by_scope: Mapping[str, Workflow]) -> str | None:
    """Return the id of the profile that the node's own document is written for."""
    return by_scope[scope(node.id)].profile_id


def _compatibility_of(
    ref: CapabilityRef, written_for: str | None, profile: Profile
) -> NodeCompatibility:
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


def _why_incompatible(verdict: NodeCompatibility, written_for: str | None, profile: Profile) -> str:
    ref = verdict.capability
    if verdict.status == "missing":
        hint = did_you_mean(ref.id, (manifest.id for manifest in profile.manifests))
        return f"Profile {profile.id!r} has no capability {ref.id!r}.{hint}"
    if verdict.status == "incompatible":
        offered = ", ".join(str(each.ref) for each in profile.manifests if each.id == ref.id)
        return f"Profile {profile.id!r} has {offered}, not {ref}."
    return (
        f"The workflow is written for profile {written_for!r}, and {ref} of {profile.id!r} is not"
        " declared compatible with it. Choose that profile, or change the workflow's profile_id."
    )


# Tests of senses


def _check_sense_tests(node: Node, senses: Declared) -> Iterator[Issue]:
    """Check each test of a sense, in a condition or a `sense.wait`, against the robot's senses."""
    for key, condition in node.conditions().items():
        path = f"node:{node.id}.{key}"
        is_guard = isinstance(node, GuardNode)
        for demand in (each for each in condition.demands() if each.test.field):
            test = demand.test
            yield from (problems := _check_sense_test(test, senses, node.id, path, is_guard))
            if not problems and is_guard and _holds_for_one_tick(demand, senses):
                message = (
                    f"{test.field} lasts one tick, and while there is none this test fails. So the"
                    " guard trips at once. To react to it, wait for it with sense.wait."
                )
                yield Issue("momentary_guard", message, "warning", node.id, path)
    if isinstance(node, CapabilityNode) and (futility := futility_of_wait(node, senses)):
        yield Issue("futile_wait", futility, "warning", node.id, f"node:{node.id}.args")


def _check_start_when(workflow: Workflow, profile: Profile) -> Iterator[Issue]:
    """Check the workflow's `start_when`, and warn of one in a workflow that it calls."""
    for inside, called in documents(workflow).items():
        if inside and called.start_when:
            message = "Only a run waits for 'start_when', so this call does not. Use a guard."
            call = inside.removesuffix("/")
            yield Issue("unused_start_when", message, "warning", call, f"node:{call}.workflow")
    for demand in workflow.start_when.demands() if workflow.start_when else ():
        if not (test := demand.test).field:
            message = "'start_when' tests only senses, each named by 'field'."
            yield Issue("invalid_sense_test", message, path="start_when")
            continue
        yield from (problems := _check_sense_test(test, profile.all_senses, None, "start_when"))
        if not problems and _holds_for_one_tick(demand, profile.all_senses):
            message = (
                f"{test.field} lasts one tick, so the run misses it unless the robot is free just"
                " then. To react to it, start the workflow from a rule."
            )
            yield Issue("momentary_start_when", message, "warning", path="start_when")
    if workflow.start_when and only_stops(workflow, profile):
        message = "A workflow that only stops the robot never waits, so 'start_when' does nothing."
        yield Issue("unused_start_when", message, "warning", path="start_when")


def _check_sense_test(
    test: Condition, senses: Declared, node_id: str | None, path: str, is_guard: bool = False
) -> list[Issue]:
    issues = []
    if test.for_ms and not is_guard:
        message = "Only a guard or an interlock takes 'for_ms'. This is decided in one instant."
        issues.append(Issue("invalid_sense_test", message, node_id=node_id, path=path))
    for part, message in problems_of(test, senses).items():
        code = "unknown_sense" if part == "field" else "invalid_sense_test"
        issues.append(Issue(code, message, node_id=node_id, path=path))
    return issues


def _holds_for_one_tick(demand: Demand, senses: Declared) -> bool:
    test, name = demand.test, demand.test.sense
    wants_presence = not test.operator.wants_absence and test.value is not False
    return (
        is_momentary(name, senses[name])
        and name != "face"  # In a condition, a face lasts until the next frame.
        and wants_presence == demand.passes
        and not test.for_ms
        and test.operator.takes != "seconds"
    )
