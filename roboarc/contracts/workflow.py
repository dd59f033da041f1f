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

MAX_NODES = 1000
"""The most nodes in one document."""
MAX_EXPANDED_NODES = 10_000
"""The most nodes in a workflow with all that it calls. A file counts each time that it is
called."""
MAX_DEPTH = 64
"""How deep nodes may nest, through calls too."""
MAX_CALL_DEPTH = 8
"""How deep calls may nest."""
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
    """The node's name, which is unique in its file. It starts with a letter, and has letters,
    digits, `.`, `_` and `-`. In version 3 you may leave it out, unless something refers to the
    node. The node then gets a name such as `move-2`, which changes when you add a node above it."""


class _Node(_Named, kw_only=True):
    """The base of the node types. Each declares itself by these class attributes and methods."""

    since: ClassVar[int]  # The version that has the type.
    later: ClassVar[Mapping[str, int]] = {}  # Fields that came in a later version than that.
    slots: ClassVar[Mapping[str, str]]  # The fields that hold its children, each with their role.
    together: ClassVar[bool] = False  # Whether its children run at the same time.
    bindable: ClassVar[Mapping[str, ValueSpec]] = {}  # Its own fields that `bind` may give.
    has_outputs: ClassVar[bool] = False  # Whether references can read its output.

    description: Description | None = None
    """Text for people, which the screens show. It needs version 3."""
    bind: dict[str, Binding] = field(default_factory=dict)
    """Values that are known only when the workflow runs, each as a binding. They give the arguments
    of a `capability` or a `call`, and some keys of other nodes. It needs version 3, or version 2 on
    a `capability`."""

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
    """Has the robot do one thing. Such a node is called a step."""

    since = 1
    later: ClassVar = {"bind": 2, "timeout_ms": 2}
    slots: ClassVar = {}
    bindable: ClassVar = {"timeout_ms": TIMEOUT}  # Unless the capability has such an argument.
    has_outputs = True

    capability: CapabilityRef
    """What the robot is to do. In version 3, `do: speech.say` stands for both `type` and this key,
    with version 1. Write `do: speech.say@2` for version 2."""
    args: dict[str, Any] = field(default_factory=dict)
    """The capability's arguments, as they are written."""
    timeout_ms: TimeoutMs | None = None
    """The step's deadline, in place of the one in the capability's manifest."""

    def summary(self) -> str:
        return self.capability.id


class WaitNode(_Node, tag="wait"):
    """Waits for a time, and holds no resource."""

    since = 1
    slots: ClassVar = {}
    bindable: ClassVar = {"duration_ms": DURATION}

    duration_ms: DurationMs = BOUND
    """How long to wait."""

    def summary(self) -> str:
        return f"wait {self._shown('duration_ms')} ms"


class SequenceNode(_Node, tag="sequence"):
    """Runs its children in order, until one does not succeed.

    In version 3, a list stands for a sequence wherever a node belongs.
    """

    since = 1
    slots: ClassVar = {"children": ""}

    children: list["Node"]
    """The nodes to run. In version 3 there may be none, so `[]` does nothing and succeeds."""

    def summary(self) -> str:
        return "sequence" if self.children else "do nothing"


class ParallelAllNode(_Node, tag="parallel_all"):
    """Runs its children together. The first that does not succeed decides, and cancels the rest."""

    since = 2
    slots: ClassVar = {"children": ""}
    together = True

    children: Children
    """The nodes to run. No two of them may need the same resource."""


class RaceNode(_Node, tag="race"):
    """Runs its children together. The first to end decides, and cancels the rest.

    On a tie, the earlier child wins. The output `winner` is the id of the child that won.
    """

    since = 2
    slots: ClassVar = {"children": ""}
    together = True
    has_outputs = True

    children: Children
    """The nodes to run. No two of them may need the same resource."""

    def gives(self) -> Mapping[str, ValueSpec]:
        return {"winner": ValueSpec("string", True, enum=[local(c.id) for c in self.children])}


class FallbackNode(_Node, tag="fallback"):
    """Tries its children in order, until one succeeds."""

    since = 2
    later: ClassVar = {"errors": 3}
    slots: ClassVar = {"children": ""}

    children: Children
    """The nodes to try."""
    errors: Errors | None = None
    """It goes on to the next child only after an error whose code or `details.reason` is in this
    list. Without the list, it goes on after any failure or timeout."""

    def summary(self) -> str:
        return f"fallback{_on(self.errors)}"


class TimeoutNode(_Node, tag="timeout", kw_only=True):
    """Cancels its child at a deadline, and is `timed_out` once the child's end is seen."""

    since = 2
    slots: ClassVar = {"child": ""}
    bindable: ClassVar = {"timeout_ms": TIMEOUT}

    timeout_ms: TimeoutMs = BOUND
    """How long the child may take."""
    child: "Node"
    """The node to run."""

    def summary(self) -> str:
        return f"timeout {self._shown('timeout_ms')} ms"


class RetryNode(_Node, tag="retry", kw_only=True):
    """Runs its child again after it has failed or timed out."""

    since = 2
    later: ClassVar = {"errors": 3}
    slots: ClassVar = {"child": ""}
    bindable: ClassVar = {"attempts": ATTEMPTS}

    attempts: Attempts = BOUND
    """How often the child may run in all, with the first time."""
    child: "Node"
    """The node to run."""
    delay_ms: DurationMs = 0
    """How long to wait between two attempts."""
    errors: Errors | None = None
    """It tries again only after an error whose code or `details.reason` is in this list. Without
    the list, it tries again after any failure or timeout."""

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
    """How many laps to run. In version 3 it may be 0, and the node then does nothing and
    succeeds."""
    child: "Node"
    """The node to run in each lap."""
    until: Condition | None = None
    """The loop ends if this holds after a lap. The output `met` then says whether it held."""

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
    """What to test. If that depends on a sense that is unknown, the node takes neither branch, and
    fails with `sense_unknown`."""
    then: "Node"
    """The node to run if the condition holds."""
    otherwise: Union["Node", None] = field(default=None, name="else")
    """The node to run if the condition does not hold."""

    def summary(self) -> str:
        return f"if {self.condition}"

    def conditions(self) -> Mapping[str, Condition]:
        return {"condition": self.condition}


class EnsureNode(_Node, tag="ensure"):
    """Runs `cleanup` after a child that has started, however the child ended.

    If the cleanup fails, the node fails with `cleanup_failed`.
    """

    since = 2
    slots: ClassVar = {"child": "", "cleanup": "cleanup"}

    child: "Node"
    """The node to run first."""
    cleanup: "Node"
    """The node to run afterwards."""
    cleanup_timeout_ms: TimeoutMs
    """How long the cleanup may take."""


class ForEachNode(_Node, tag="for_each"):
    """Runs its child for each item, unless it does not succeed or `until` holds after a lap."""

    since = 3
    slots: ClassVar = {"child": ""}
    has_outputs = True

    over: Reference = field(name="in")
    """A reference to the list, such as `inputs.parcels`."""
    item: FieldName = field(name="as")
    """The name by which references read the current item."""
    child: "Node"
    """The node to run for each item."""
    collect: Binding | None = None
    """A binding that is read after each lap that succeeds. The output `collected` lists the values.
    A reference to a node that did not succeed in that lap gives null."""
    until: Condition | None = None
    """The loop ends if this holds after a lap. The output `met` then says whether it held."""

    def summary(self) -> str:
        return f"for each {self.item} in {self.over}{_until(self.until)}"

    def bindings(self) -> list[Binding]:
        return [self.over, self.collect] if self.collect else [self.over]

    def conditions(self) -> Mapping[str, Condition]:
        return {"until": self.until} if self.until else {}

    def gives(self) -> Mapping[str, ValueSpec]:
        return MET if self.until else {}


class CallNode(_Node, tag="call", dict=True, gc=True):
    """Runs another workflow, whose outputs become the outputs of this node.

    The other workflow has its own ids, which show as `CALL/NODE`.
    """

    since = 3
    slots: ClassVar = {"body": ""}
    has_outputs = True

    workflow: Union[str, "Workflow"]
    """The other document, or its path from the folder of this file."""
    args: dict[str, Any] = field(default_factory=dict)
    """The other workflow's inputs, as they are written."""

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
    """The condition on senses that must hold. A sense that is unknown also trips the guard."""
    child: "Node"
    """The node to run."""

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
    """A short name for the cause. It becomes the error's `details.reason`."""
    message: Description | None = None
    """The error's message, for people."""

    def summary(self) -> str:
        return f"fail {self._shown('reason')}"


class AskNode(_Node, tag="ask", kw_only=True):
    """Asks a person to pick one of its choices.

    The output `answer` is the choice. The output `answered_by` says where the answer came from,
    such as `page at 10.0.0.7`.
    """

    since = 3
    slots: ClassVar = {}
    bindable: ClassVar = {"text": TEXT, "timeout_ms": TIMEOUT}
    has_outputs = True

    text: Annotated[str, Meta(min_length=1, max_length=2000)] = BOUND
    """The question."""
    choices: Annotated[list[Title], Meta(min_length=1, max_length=MAX_CHOICES)]
    """The possible answers, which must all differ. Quote one that looks like a number."""
    timeout_ms: TimeoutMs | None = None
    """With no answer in this time, the node is `timed_out` with the code `no_answer`. Without this
    key it waits for ever, and the run keeps the robot meanwhile."""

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
    """A node that runs only when the run comes back to this checkpoint."""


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

    # The keys that came after version 1.
    later: ClassVar[Mapping[str, int]] = {
        "inputs": 2,
        **dict.fromkeys(("description", "outputs", "holds", "priority", "start_when"), 3),
    }

    schema: str | None = field(default=None, name="$schema")
    """Where an editor finds the schema that `roboarc schema` prints. RoboArc ignores it."""
    workflow_schema_version: Literal[1, 2, 3] = 1
    """The version of the format. Write 3 in a new file. Older files keep their meaning."""
    id: Id
    """The workflow's name for programs. It starts with a letter, and has letters, digits, `.`, `_`
    and `-`."""
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    """The workflow's name for people."""
    profile_id: Id | None = None
    """The robot that the workflow is written for. It runs on another only if that one's manifests
    declare it compatible."""
    inputs: dict[FieldName, ValueSpec] = field(default_factory=dict)
    """The values that whoever starts the workflow gives it."""
    workflow: Node
    """The root node."""
    description: Description | None = None
    """Text for people, which the screens show."""
    outputs: Annotated[dict[FieldName, Binding], Meta(max_length=MAX_OUTPUTS)] = field(
        default_factory=dict
    )
    """What the run gives back, each as a binding. They are read when the run ends, however it ends.
    One that has no value then is null."""
    holds: Annotated[list[ResourceName], Meta(max_length=100)] | None = None
    """The resources that the run keeps from other runs between its steps. Without this key, it
    keeps every resource that any of its steps could use."""
    priority: Priority | None = None
    """The run's place in the queue. A higher number goes first, and the default is 0."""
    start_when: Condition | None = None
    """A condition on senses. The run waits in the queue until it holds."""


def start_condition(workflow: Workflow, inputs: Mapping[str, Any]) -> Condition | None:
    """Return a workflow's `start_when`, with the values of the inputs that it compares with."""
    if workflow.start_when is None:
        return None
    return Values({INPUTS: with_defaults(workflow.inputs, inputs)}).filled_in(workflow.start_when)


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
        if node.slots:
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
        later = thing.later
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
