"""What validation says about a workflow before anything moves."""

from collections import defaultdict
from typing import Literal

from msgspec.structs import force_setattr, replace

from roboarc.contracts.base import Contract
from roboarc.contracts.manifest import CapabilityRef
from roboarc.contracts.text import clip

MAX_ISSUES = 50  # Of one kind, in a report.


class Issue(Contract):
    code: str
    message: str
    severity: Literal["error", "warning"] = "error"
    node_id: str | None = None
    path: str | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "message", clip(self.message))
        force_setattr(self, "path", self.path and clip(self.path))


class ValidationReport(Contract):
    """The issues of a workflow. Past `MAX_ISSUES` of a kind, the last one says that more follow."""

    valid: bool
    issues: list[Issue]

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
    status: Literal["compatible", "missing", "incompatible", "unknown"]
    capability: CapabilityRef
    reason: Literal[
        "exact_capability_match",
        "declared_profile_compatibility",
        "capability_missing",
        "capability_version_mismatch",
        "profile_compatibility_unknown",
    ]


class CompatibilityReport(Contract):
    active_profile_id: str
    source_profile_id: str | None
    compatible: bool
    nodes: dict[str, NodeCompatibility]
