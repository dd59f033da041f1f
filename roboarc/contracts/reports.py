"""What validation says about a workflow before anything moves."""

from collections import defaultdict
from typing import Literal

from msgspec.structs import force_setattr, replace

from roboarc.contracts.base import Contract
from roboarc.contracts.manifest import CapabilityRef
from roboarc.contracts.text import clip

MAX_ISSUES = 50
"""The most issues of one kind in a validation report."""


class Issue(Contract):
    """One thing that validation has found."""

    code: str
    """The kind of issue, for programs."""
    message: str
    """What is wrong, for people."""
    severity: Literal["error", "warning"] = "error"
    """An error refuses the workflow, and a warning does not."""
    node_id: str | None = None
    """The node that has the issue, if it is a node's."""
    path: str | None = None
    """Where in the document the issue is."""

    def __post_init__(self) -> None:
        force_setattr(self, "message", clip(self.message))
        force_setattr(self, "path", self.path and clip(self.path))


class ValidationReport(Contract):
    """The issues of a workflow. If some of a kind are left out, the last of them says so."""

    valid: bool
    """Whether this robot can run the workflow."""
    issues: list[Issue]
    """The errors and the warnings."""

    def __post_init__(self) -> None:
        if len(self.issues) > MAX_ISSUES:
            force_setattr(self, "issues", _first_of_each_kind(self.issues))


def _first_of_each_kind(issues: list[Issue]) -> list[Issue]:
    kinds: dict[object, list[Issue]] = defaultdict(list)
    for issue in issues:
        kinds[issue.code, issue.severity, issue.node_id is None].append(issue)
    for kind in (kind for kind in kinds.values() if len(kind) > MAX_ISSUES):
        last = kind[MAX_ISSUES - 1]
        message = f"{clip(last.message, 1000)} More issues of this kind are not shown."
        kind[MAX_ISSUES - 1 :] = [replace(last, message=message)]
    return [issue for kind in kinds.values() for issue in kind]


class NodeCompatibility(Contract):
    """Whether a robot has the capability of one step."""

    status: Literal["compatible", "missing", "incompatible", "unknown"]
    """The answer."""
    capability: CapabilityRef
    """The capability that the step calls."""
    reason: Literal[
        "exact_capability_match",
        "declared_profile_compatibility",
        "capability_missing",
        "capability_version_mismatch",
        "profile_compatibility_unknown",
    ]
    """What the answer rests on."""


class CompatibilityReport(Contract):
    """Whether a robot has each capability that a workflow uses."""

    active_profile_id: str
    """The profile of this host."""
    source_profile_id: str | None
    """The profile that the workflow is written for, if it names one."""
    compatible: bool
    """Whether every step is compatible."""
    nodes: dict[str, NodeCompatibility]
    """The answer for each step, by its id."""
