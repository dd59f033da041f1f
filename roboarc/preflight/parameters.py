"""What a node's `bind` can give: its own bindable fields, and its arguments."""

from roboarc.contracts.manifest import Manifest
from roboarc.contracts.workflow import CallNode, CapabilityNode, Node, Workflow
from roboarc.preflight.inputs import input_specs
from roboarc.preflight.values import Specs


def parameters(node: Node, manifest: Manifest | None) -> Specs | None:
    """None if they are not known, for want of the manifest or of the called workflow."""
    if isinstance(node, CapabilityNode):
        return {**node.bindable, **manifest.inputs} if manifest else None
    if isinstance(node, CallNode):
        return input_specs(node.workflow) if isinstance(node.workflow, Workflow) else None
    return node.bindable


def own_fields(node: Node, manifest: Manifest | None = None) -> Specs:
    """Those of its own fields that it binds. An argument of the same name comes first."""
    arguments = manifest.inputs if manifest else {}
    return {n: spec for n, spec in node.bindable.items() if n in node.bind and n not in arguments}
