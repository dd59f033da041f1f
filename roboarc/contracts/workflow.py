"""The workflow document: a tree of nodes, and nothing but data."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Union

from msgspec import Meta, field

from roboarc.contracts.base import Contract, DurationMs, FieldName, Id, Scalar, TimeoutMs
from roboarc.contracts.manifest import CapabilityRef, ValueSpec

MAX_NODES = 1000
MAX_DEPTH = 64
MAX_TEMPLATE_CHARS = 10_000

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Reference = Annotated[str, Meta(max_length=200, description="`node-id.output` or `inputs.name`")]
Children = Annotated[list["Node"], Meta(min_length=1)]


# A host keeps a thousand finished runs, whose nodes the garbage collector would otherwise scan.
class _Node(Contract, tag_field="type", omit_defaults=True, gc=False):
    id: Id

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Template(Contract):
    """Text in which each `{reference}` is replaced by its value."""

    template: Annotated[str, Meta(max_length=MAX_TEMPLATE_CHARS)]


class Condition(Contract):
    ref: Reference
    op: Literal["eq", "ne", "lt", "le", "gt", "ge"]
    value: Scalar


class CapabilityNode(_Node, tag="capability"):
    """Has the robot do one thing."""

    capability: CapabilityRef
    args: dict[str, Any] = field(default_factory=dict)
    bind: dict[str, Reference | Template] = field(default_factory=dict)
    timeout_ms: TimeoutMs | None = None


class WaitNode(_Node, tag="wait"):
    """Waits, and holds nothing."""

    duration_ms: DurationMs


class SequenceNode(_Node, tag="sequence"):
    """Runs its children in order, until one does not succeed."""

    children: Children


class ParallelAllNode(_Node, tag="parallel_all"):
    """Runs its children together. The first that does not succeed cancels the rest."""

    children: Children


class RaceNode(_Node, tag="race"):
    """Runs its children together. The first to end decides, and cancels the rest."""

    children: Children


class FallbackNode(_Node, tag="fallback"):
    """Tries its children in order, until one succeeds."""

    children: Children


class TimeoutNode(_Node, tag="timeout"):
    """Cancels its child at a deadline."""

    timeout_ms: TimeoutMs
    child: "Node"


class RetryNode(_Node, tag="retry"):
    """Runs its child again after it has failed or timed out."""

    attempts: Count
    child: "Node"
    delay_ms: DurationMs = 0


class RepeatNode(_Node, tag="repeat"):
    """Runs its child `count` times, until it does not succeed."""

    count: Count
    child: "Node"


class IfNode(_Node, tag="if"):
    """Chooses a branch by an input or an earlier output."""

    condition: Condition
    then: "Node"
    otherwise: Union["Node", None] = field(default=None, name="else")


class EnsureNode(_Node, tag="ensure"):
    """Runs `cleanup` after its child, however that ended."""

    child: "Node"
    cleanup: "Node"
    cleanup_timeout_ms: TimeoutMs


Node = (
    CapabilityNode
    | WaitNode
    | SequenceNode
    | ParallelAllNode
    | RaceNode
    | FallbackNode
    | TimeoutNode
    | RetryNode
    | RepeatNode
    | IfNode
    | EnsureNode
)


class Workflow(Contract, kw_only=True, omit_defaults=True):
    """A RoboArc workflow."""

    schema: str | None = field(default=None, name="$schema")
    workflow_schema_version: Literal[1, 2] = 1
    id: Id
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    profile_id: Id | None = None
    inputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    workflow: Node


def children_of(node: Node) -> Sequence[Node]:
    match node:
        case CapabilityNode() | WaitNode():
            return ()
        case SequenceNode() | ParallelAllNode() | RaceNode() | FallbackNode():
            return node.children
        case TimeoutNode() | RetryNode() | RepeatNode():
            return (node.child,)
        case IfNode():
            return (node.then,) if node.otherwise is None else (node.then, node.otherwise)
        case EnsureNode():
            return (node.child, node.cleanup)


def walk(root: Node) -> Iterator[Node]:
    """`root` and all below it, in the order in which they are written."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(children_of(node)))


def capability_nodes(root: Node) -> Iterator[CapabilityNode]:
    return (node for node in walk(root) if isinstance(node, CapabilityNode))
