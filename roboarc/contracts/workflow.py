"""The workflow document: a tree of nodes, and nothing but data. Each node type is declared here."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args

from msgspec import UNSET, Meta, field
from msgspec.structs import replace

from roboarc.contracts.base import (
    DAY_MS,
    Contract,
    DurationMs,
    FieldName,
    Id,
    Priority,
    ResourceName,
    TimeoutMs,
    Title,
)
from roboarc.contracts.bindings import INPUTS, Binding, Reference, Values, references_in, sketch
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import CapabilityRef, ValueSpec, with_defaults
from roboarc.contracts.text import clip

MAX_NODES = 1000  # Of one document.
MAX_EXPANDED_NODES = 10_000  # With all that it calls.
MAX_DEPTH = 64
MAX_CALL_DEPTH = 8
MAX_COUNT = 1_000_000
MAX_OUTPUTS = 64
MAX_CHOICES = 20

ERROR_FIELDS = ("code", "reason", "message")  # Of `NODE.error`.

Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Attempts = Annotated[int, Meta(ge=1, le=MAX_COUNT)]
Children = Annotated[list["Node"], Meta(min_length=1)]
Description = Annotated[str, Meta(max_length=2000)]
Errors = Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(min_length=1, max_length=100)]

BOUND: Any = UNSET
"""The value of a field that `bind` gives, until the node starts and it is filled in."""

COUNT = ValueSpec("integer", required=True, minimum=0, maximum=MAX_COUNT)
ATTEMPTS = replace(COUNT, minimum=1)
DURATION = ValueSpec("duration_ms", required=True, maximum=DAY_MS)
TIMEOUT = ValueSpec("duration_ms", required=True, minimum=1, maximum=DAY_MS)
TEXT = ValueSpec("string", required=True)
MET = {"met": ValueSpec("boolean", required=True)}
"""The output of a loop that has an `until`: whether that held."""


# A host keeps a thousand finished runs, whose nodes the garbage collector would otherwise scan.
class _Named(Contract, tag_field="type", omit_defaults=True, gc=False):
    id: Id


class _Node(_Named, kw_only=True):
    """The base of the node types. Each declares itself by these class attributes and methods."""

    since: ClassVar[int]  # The version that has the type.
    later: ClassVar[Mapping[str, int]] = {}  # Fields that came in a later version than that.
    slots: ClassVar[Mapping[str, str]]  # The fields that hold its children, each with their role.
    together: ClassVar[bool] = False  # Whether its children run at the same time.
    bindable: ClassVar[Mapping[str, ValueSpec]] = {}  # Its own fields that `bind` may give.
    has_outputs: ClassVar[bool] = False  # Whether references can read its output.

    description: Description | None = None
    bind: dict[str, Binding] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.bindable:
            if getattr(self, name) is BOUND and name not in self.bind:
                raise ValueError(f"the key {name!r} is missing")

    @property
    def type(self) -> str:
        return self.__struct_config__.tag  # type: ignore[return-value]

    def summary(self) -> str:
        """Describe the node in a few words, for a line of the tree."""
        return self.type

    def conditions(self) -> Mapping[str, Condition]:
        """Return the node's conditions, by the key under which each is written."""
        return {}

    def bindings(self) -> list[Binding]:
        """Return the node's own bindings."""
        return [*self.bind.values()]

    def reads(self) -> Iterator[str]:
        """Yield the node's own references. Raises `ValueError` for a malformed binding."""
        for binding in self.bindings():
            yield from references_in(binding)
        for condition in self.conditions().values():
            yield from condition.references()

    def gives(self) -> Mapping[str, ValueSpec]:
        """Return the specs of its outputs, except those that a manifest or a reference decides."""
        return {}

    def _shown(self, name: str) -> object:
        value = getattr(self, name)
        return sketch(self.bind[name]) if value is BOUND else value


class CapabilityNode(_Node, tag="capability"):
    """Has the robot do one thing."""

    since = 1
    later: ClassVar = {"bind": 2, "timeout_ms": 2}
    slots: ClassVar = {}
    bindable: ClassVar = {"timeout_ms": TIMEOUT}  # Unless the capability has such an argument.
    has_outputs = True

    capability: CapabilityRef
    args: dict[str, Any] = field(default_factory=dict)
    timeout_ms: TimeoutMs | None = None

    def summary(self) -> str:
        return self.capability.id


class WaitNode(_Node, tag="wait"):
    """Waits, and holds nothing."""

    since = 1
    slots: ClassVar = {}
    bindable: ClassVar = {"duration_ms": DURATION}

    duration_ms: DurationMs = BOUND

    def summary(self) -> str:
        return f"wait {self._shown('duration_ms')} ms"


class SequenceNode(_Node, tag="sequence"):
    """Runs its children in order, until one does not succeed. With none, it succeeds."""

    since = 1
    slots: ClassVar = {"children": ""}

    children: list["Node"]

    def summary(self) -> str:
        return "sequence" if self.children else "do nothing"


class ParallelAllNode(_Node, tag="parallel_all"):
    """Runs its children together. The first that does not succeed cancels the rest."""

    since = 2
    slots: ClassVar = {"children": ""}
    together = True

    children: Children


class RaceNode(_Node, tag="race"):
    """Runs its children together. The first to end decides, and cancels the rest."""

    since = 2
    slots: ClassVar = {"children": ""}
    together = True
    has_outputs = True

    children: Children

    def gives(self) -> Mapping[str, ValueSpec]:
        return {"winner": ValueSpec("string", True, enum=[local(c.id) for c in self.children])}


class FallbackNode(_Node, tag="fallback"):
    """Tries its children in order, until one succeeds."""

    since = 2
    later: ClassVar = {"errors": 3}
    slots: ClassVar = {"children": ""}

    children: Children
    errors: Errors | None = None

    def summary(self) -> str:
        return f"fallback{_on(self.errors)}"


class TimeoutNode(_Node, tag="timeout", kw_only=True):
    """Cancels its child at a deadline."""

    since = 2
    slots: ClassVar = {"child": ""}
    bindable: ClassVar = {"timeout_ms": TIMEOUT}

    timeout_ms: TimeoutMs = BOUND
    child: "Node"

    def summary(self) -> str:
        return f"timeout {self._shown('timeout_ms')} ms"


class RetryNode(_Node, tag="retry", kw_only=True):
    """Runs its child again after it has failed or timed out."""

    since = 2
    later: ClassVar = {"errors": 3}
    slots: ClassVar = {"child": ""}
    bindable: ClassVar = {"attempts": ATTEMPTS}

    attempts: Attempts = BOUND
    child: "Node"
    delay_ms: DurationMs = 0
    errors: Errors | None = None

    def summary(self) -> str:
        return f"retry ×{self._shown('attempts')}{_on(self.errors)}"


class RepeatNode(_Node, tag="repeat", kw_only=True):
    """Runs its child `count` times, unless it does not succeed or `until` holds after a lap."""

    since = 2
    later: ClassVar = {"until": 3}
    slots: ClassVar = {"child": ""}
    bindable: ClassVar = {"count": COUNT}
    has_outputs = True

    count: Count = BOUND
    child: "Node"
    until: Condition | None = None

    def summary(self) -> str:
        return f"repeat ×{self._shown('count')}{_until(self.until)}"

    def conditions(self) -> Mapping[str, Condition]:
        return {"until": self.until} if self.until else {}

    def gives(self) -> Mapping[str, ValueSpec]:
        return MET if self.until else {}


class IfNode(_Node, tag="if"):
    """Chooses a branch by a condition."""

    since = 2
    slots: ClassVar = {"then": "then", "otherwise": "else"}

    condition: Condition
    then: "Node"
    otherwise: Union["Node", None] = field(default=None, name="else")

    def summary(self) -> str:
        return f"if {self.condition}"

    def conditions(self) -> Mapping[str, Condition]:
        return {"condition": self.condition}


class EnsureNode(_Node, tag="ensure"):
    """Runs `cleanup` after its child, however that ended."""

    since = 2
    slots: ClassVar = {"child": "", "cleanup": "cleanup"}

    child: "Node"
    cleanup: "Node"
    cleanup_timeout_ms: TimeoutMs


class ForEachNode(_Node, tag="for_each"):
    """Runs its child for each item, unless it does not succeed or `until` holds after a lap."""

    since = 3
    slots: ClassVar = {"child": ""}
    has_outputs = True

    over: Reference = field(name="in")
    item: FieldName = field(name="as")
    child: "Node"
    collect: Binding | None = None
    until: Condition | None = None

    def summary(self) -> str:
        return f"for each {self.item} in {self.over}{_until(self.until)}"

    def bindings(self) -> list[Binding]:
        return [self.over, self.collect] if self.collect else [self.over]

    def conditions(self) -> Mapping[str, Condition]:
        return {"until": self.until} if self.until else {}

    def gives(self) -> Mapping[str, ValueSpec]:
        return MET if self.until else {}


class CallNode(_Node, tag="call", dict=True, gc=True):
    """Runs another workflow, which has its own ids, inputs and outputs."""

    since = 3
    slots: ClassVar = {"body": ""}
    has_outputs = True

    workflow: Union[str, "Workflow"]  # A path, until the file's reader puts the document there.
    args: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def body(self) -> Union["Node", None]:
        """The called tree, with each id as `CALL/NODE`. Its references stay as they are."""

        def rename(node: Node) -> Node:
            below = node if isinstance(node, CallNode) else with_children(node, rename)
            return replace(below, id=f"{self.id}/{local(node.id)}")

        return None if isinstance(self.workflow, str) else rename(self.workflow.workflow)

    def summary(self) -> str:
        return f"call {self.workflow if isinstance(self.workflow, str) else self.workflow.id}"


class GuardNode(_Node, tag="guard"):
    """Runs its child only while a condition holds, and else fails with `guard_tripped`."""

    since = 3
    slots: ClassVar = {"child": ""}

    condition: Condition = field(name="while")
    child: "Node"

    def summary(self) -> str:
        return f"guard while {self.condition}"

    def conditions(self) -> Mapping[str, Condition]:
        return {"while": self.condition}


class FailNode(_Node, tag="fail"):
    """Fails with `workflow_failed`, and gives its reason."""

    since = 3
    slots: ClassVar = {}
    bindable: ClassVar = {"reason": TEXT, "message": TEXT}

    reason: Annotated[str, Meta(min_length=1, max_length=200)] = BOUND
    message: Description | None = None

    def summary(self) -> str:
        return f"fail {self._shown('reason')}"


class AskNode(_Node, tag="ask", kw_only=True):
    """Asks a person to pick one of its choices."""

    since = 3
    slots: ClassVar = {}
    bindable: ClassVar = {"text": TEXT, "timeout_ms": TIMEOUT}
    has_outputs = True

    text: Annotated[str, Meta(min_length=1, max_length=2000)] = BOUND
    choices: Annotated[list[Title], Meta(min_length=1, max_length=MAX_CHOICES)]
    timeout_ms: TimeoutMs | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for choice in self.choices:
            if not choice.strip():
                raise ValueError("'choices' has one that is blank")
            if self.choices.count(choice) > 1:
                raise ValueError(f"'choices' has {choice!r} twice")

    def summary(self) -> str:
        return f"ask {clip(str(self._shown('text')), 80)}"

    def gives(self) -> Mapping[str, ValueSpec]:
        return {"answer": ValueSpec("string", True, enum=[*self.choices]), "answered_by": TEXT}


class CheckpointNode(_Node, tag="checkpoint"):
    """Says that nothing is half done here, so that a run can stop and come back to it."""

    since = 3
    slots: ClassVar = {"on_return": "on_return"}

    on_return: Union["Node", None] = None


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
    | ForEachNode
    | CallNode
    | GuardNode
    | FailNode
    | AskNode
    | CheckpointNode
)
NODE_TYPES: dict[str, Any] = {kind.__struct_config__.tag: kind for kind in get_args(Node)}
_AnyNode = TypeVar("_AnyNode", bound=Node)


class Workflow(Contract, kw_only=True, omit_defaults=True):
    """A RoboArc workflow."""

    schema: str | None = field(default=None, name="$schema")
    workflow_schema_version: Literal[1, 2, 3] = 1
    id: Id
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    profile_id: Id | None = None
    inputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    workflow: Node
    description: Description | None = None
    outputs: Annotated[dict[FieldName, Binding], Meta(max_length=MAX_OUTPUTS)] = field(
        default_factory=dict
    )
    holds: Annotated[list[ResourceName], Meta(max_length=100)] | None = None
    priority: Priority | None = None
    start_when: Condition | None = None

    def start_condition(self, inputs: Mapping[str, Any]) -> Condition | None:
        """Return `start_when`, with the values of the inputs that it compares with."""
        if self.start_when is None:
            return None
        return Values({INPUTS: with_defaults(self.inputs, inputs)}).filled_in(self.start_when)


def _until(condition: Condition | None) -> str:
    return f" until {condition}" if condition else ""


def _on(errors: list[str] | None) -> str:
    return f" on {clip(', '.join(errors), 80)}" if errors else ""


def scope(node_id: str) -> str:
    """Return `CALL/` for a node inside a call, or else "". Its references are read there."""
    return node_id[: node_id.rfind("/") + 1]


def local(node_id: str) -> str:
    """Return a node's id as its own document has it, without the scope."""
    return node_id.rpartition("/")[2]


def roles_of(node: Node) -> Iterator[tuple[str, Node]]:
    """Yield each child with its role: `then`, `else`, `cleanup`, `on_return` or ""."""
    for slot, role in node.slots.items():
        held = getattr(node, slot)
        if held is not None:
            for child in held if isinstance(held, list) else [held]:
                yield role, child


def children_of(node: Node) -> list[Node]:
    return [child for _, child in roles_of(node)] if node.slots else []


def with_children(node: _AnyNode, change: Callable[[Node], Node]) -> _AnyNode:
    """Return a copy of `node` in which each child is replaced by `change(child)`."""
    changed: dict[str, Any] = {
        slot: [change(child) for child in held] if isinstance(held, list) else change(held)
        for slot in node.slots
        if (held := getattr(node, slot)) is not None
    }
    if isinstance(node, CallNode) and isinstance(node.workflow, Workflow):
        changed = {"workflow": replace(node.workflow, workflow=changed["body"])}
    return replace(node, **changed) if changed else node


def walk(root: Node) -> Iterator[Node]:
    """Yield `root` and all below it, through calls too, in the order in which they are written."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(children_of(node)))


def own_nodes(root: Node) -> Iterator[Node]:
    """Yield `root` and all below it in the same document."""
    yield root
    if not isinstance(root, CallNode):
        for child in children_of(root):
            yield from own_nodes(child)


def capability_nodes(root: Node) -> Iterator[CapabilityNode]:
    return (node for node in walk(root) if isinstance(node, CapabilityNode))


def asks_in(root: Node) -> Iterator[AskNode]:
    return (node for node in walk(root) if isinstance(node, AskNode))


def always_fails(node: Node) -> bool:
    """Return whether a node is a `fail`, or a sequence that ends in one."""
    if isinstance(node, SequenceNode):
        return any(map(always_fails, node.children[-1:]))
    return isinstance(node, FailNode)


def documents(workflow: Workflow) -> dict[str, Workflow]:
    """Return the workflow and each one that it calls, by the scope of their nodes."""
    return {"": workflow} | {
        f"{node.id}/": node.workflow
        for node in walk(workflow.workflow)
        if isinstance(node, CallNode) and isinstance(node.workflow, Workflow)
    }


def needs(thing: Node | Workflow) -> tuple[int, str]:
    """Return the version that the own keys of a node or a workflow need, and what needs it."""
    if isinstance(thing, Workflow):
        later = {"inputs": 2, "description": 3, "outputs": 3, "holds": 3}
        later |= {"priority": 3, "start_when": 3}
        found = [(1, "")]
        found += [(3, f"the type {s.type!r}") for s in thing.inputs.values() if s.items or s.fields]
    else:
        later = {"description": 3, "bind": 3, **thing.later}
        found = [(thing.since, f"type {thing.type!r}")]
        for binding in thing.bind.values():
            is_template = isinstance(binding, dict) and binding.keys() == {"template"}
            if not (is_template or isinstance(binding, str)):
                found.append((3, "a 'bind' that is no reference and no 'template'"))
        for condition in thing.conditions().values():
            found += [(3, what) for what, is_used in _forms_of(condition).items() if is_used]
        if isinstance(thing, SequenceNode) and not thing.children:
            found.append((3, "a sequence with no children"))
        if isinstance(thing, RepeatNode) and thing.count == 0:
            found.append((3, "a count of 0"))
    found += [(at, repr(key)) for key, at in later.items() if getattr(thing, key) not in (None, {})]
    return max(found, key=lambda need: need[0])


def _forms_of(condition: Condition) -> dict[str, object]:
    """Return whether a condition's top level has each of the forms that came with version 3."""
    keys = {repr(key): getattr(condition, key) for key in ("all", "any", "field")}
    return keys | {
        "'not'": condition.opposite,
        "'within'": condition.op == "within",
        "a 'value' with a 'ref'": condition.value_ref is not None,
    }
