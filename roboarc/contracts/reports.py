"""What validation says about a workflow before anything moves."""

from typing import Literal

from msgspec.structs import force_setattr

from roboarc.contracts.base import Contract
from roboarc.contracts.manifest import CapabilityRef
from roboarc.contracts.text import clip


class Issue(Contract):
    code: str
    message: str
    severity: Literal["error", "warning"] = "error"
    node_id: str | None = None
    path: str | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "message", clip(self.message))


class ValidationReport(Contract):
    valid: bool
    issues: list[Issue]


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
