"""Folds a run's events into the tree that a screen draws."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from msgspec import Struct, field
from msgspec.structs import replace

from roboarc.contracts import payloads, tolerant
from roboarc.contracts import workflow as nodes
from roboarc.contracts.api import RunSummary
from roboarc.contracts.events import Event, TraceRecord, parse_time
from roboarc.contracts.payloads import AnyPayload, CapabilityProgress, NodeStarted, RunStarted
from roboarc.contracts.results import ErrorInfo, State


class TypedEvent(NamedTuple):
    """An event as screens read it, whether it came from a host or from a trace."""

    run_id: str
    node_id: str | None
    at: float
    payload: AnyPayload


def typed(source: Event | TraceRecord) -> TypedEvent | None:
    """Convert an event or a trace's record. Return None for telemetry.

    Raises `ValueError` if its time or its data is damaged.
    """
    payload = payloads.payload_of(source)
    is_a_copy = isinstance(payload, CapabilityProgress) and payload.invocation_id is None
    if payload is None or is_a_copy:
        return None
    at = parse_time(source.occurred_at if isinstance(source, Event) else source.timestamp)
    return TypedEvent(source.run_id, source.node_id, at, payload)


class ExecutionStatus(Struct, kw_only=True):
    """What is known of a run, or of one execution of a node. Times are Unix seconds."""

    state: State = State.PENDING
    started_at: float | None = None
    cancel_requested_at: float | None = None
    finished_at: float | None = None
    output: dict[str, Any] = field(default_factory=dict)
    error: ErrorInfo | None = None

    @property
    def unconfirmed(self) -> bool:
        return self.error is not None and self.error.unconfirmed

    @property
    def is_at_work(self) -> bool:
        """Whether it has started, and has not ended."""
        return self.state is not State.PENDING and not self.state.terminal

    def elapsed(self, now: float) -> float:
        return 0.0 if self.started_at is None else (self.finished_at or now) - self.started_at


class NodeStatus(ExecutionStatus, kw_only=True):
    """The latest execution of a node. `started.laps` says which that is."""

    started: NodeStarted = field(default_factory=lambda: NodeStarted("", State.PENDING))
    progress: CapabilityProgress | None = None
    """The newest value of each field."""
    cancel_reason: str | None = None

    @property
    def asking(self) -> bool:
        """Whether it is an `ask` with an open prompt."""
        return self.state is State.RUNNING and bool(self.started.prompt_id) and not self.output


NOT_STARTED = NodeStatus()
"""Shared by all nodes that have had no event, since a tree may have thousands. Never change it."""


class RunStatus(ExecutionStatus, kw_only=True):
    started: RunStarted = field(default_factory=lambda: RunStarted("", "", "", State.PENDING))
    in_queue: bool = False
    """Whether it had to wait in the queue, and has not been admitted."""
    canceled_by: str | None = None
    pause_reason: str | None = None
    paused_at: float = 0.0
    caveat: str = ""
    """The caveat of the last step that had one. The run's stops are then only reported."""
    is_summary: bool = False
    """Whether it is known only from the history's list of runs, and not from its events."""

    @classmethod
    def of_summary(cls, run: RunSummary) -> Self:
        return cls(
            state=run.state,
            started_at=parse_time(run.started_at),
            finished_at=parse_time(run.finished_at or run.started_at),
            error=run.error,
            started=RunStarted(run.workflow_id, run.workflow_id, "", run.state),
            is_summary=True,
        )

    def left_unseen(self, node: ExecutionStatus) -> bool:
        """Return whether the run has ended and a node has not, as after a crash."""
        return self.state.terminal and node.is_at_work


class NodeView(Struct):
    id: str
    summary: str
    """What it is, such as `wait 500 ms` or `demo.move`."""
    role: str = ""
    """`then`, `else` or `cleanup`, where its parent gives it one."""
    node: nodes.Node | None = None
    """With the values that `bind` gave it. None if the trace does not carry its workflow."""
    children: list["NodeView"] = field(default_factory=list)
    status: NodeStatus = field(default_factory=lambda: NOT_STARTED)

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "NodeView"]]:
        """Yield this node and each one below it, with its depth."""
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)

    @property
    def lap(self) -> tuple[int, int] | None:
        """The lap that a loop is on, and the most that it has. None if it has begun no lap."""
        first = self.children[0].status.started if self.children else self.status.started
        match self.node:
            case nodes.RetryNode() if first.attempt:
                return first.attempt, self.node.attempts
            case nodes.RepeatNode() if first.iteration:
                return first.iteration, self.node.count
            case nodes.ForEachNode() if first.iteration:
                return first.iteration, self.status.started.count or 0
        return None

    @property
    def branch(self) -> str | None:
        """The branch that an `if` has chosen. An older trace shows it only by what has started."""
        if not isinstance(self.node, nodes.IfNode):
            return None
        begun = (each.role for each in self.children if each.status.state is not State.PENDING)
        return self.status.started.branch or next(begun, None)


class RunView:
    """A run and its nodes, as far as the events that have been applied."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.status = RunStatus()
        self.root: NodeView | None = None
        self.nodes: dict[str, NodeView] = {}
        self._open: list[NodeView] = []

    @property
    def name(self) -> str:
        return self.status.started.workflow_name or self.run_id

    def apply(self, event: TypedEvent) -> None:
        _, node_id, at, payload = event
        if isinstance(payload, RunStarted):
            self._start_run(at, payload)
        elif node_id is None:
            _update_run(self.status, at, payload)
        elif isinstance(payload, NodeStarted):
            self._start_node(node_id, at, payload)
        elif view := self.nodes.get(node_id):
            if view.status is NOT_STARTED:  # Its start had left the log before we read it.
                view.status = NodeStatus()
            _update_node(view.status, at, payload)

    def show(self, workflow: nodes.Workflow) -> None:
        """Make the tree of a workflow, with no node started."""
        self.root = _tree_of(workflow.workflow)
        self.nodes = {view.id: view for _, view in self.root.walk()}

    def _start_run(self, at: float, started: RunStarted) -> None:
        if started.workflow is not None and self.root is None:
            self.show(tolerant.convert(started.workflow, nodes.Workflow))
        self.status = RunStatus(
            state=started.state,
            started_at=at,
            started=replace(started, workflow=None),  # The tree has it, and it may be large.
            in_queue=started.state is State.QUEUED,
        )

    def _start_node(self, node_id: str, at: float, started: NodeStarted) -> None:
        view = self.nodes.get(node_id) or self._add_node(node_id, started)
        if view.status.state is not State.PENDING:  # This is its execution in a new lap.
            for _, below in view.walk():
                below.status = NOT_STARTED
        view.status = NodeStatus(state=State.RUNNING, started_at=at, started=started)
        self.status.caveat = started.caveat or self.status.caveat
        if view.node and started.bound:
            bound = {name: it for name, it in started.bound.items() if name in view.node.bindable}
            view.node = replace(view.node, **bound)
            view.summary = view.node.summary()

    def _add_node(self, node_id: str, started: NodeStarted) -> NodeView:
        """Add a node of a trace that lacks its workflow, below the innermost one that runs."""
        view = self.nodes[node_id] = NodeView(node_id, started.node_type)
        self._open = [above for above in self._open if not above.status.state.terminal]
        if self._open:
            self._open[-1].children.append(view)
        else:
            self.root = view
        self._open.append(view)
        return view


def _update_run(run: RunStatus, at: float, payload: AnyPayload) -> None:
    match payload:
        case payloads.RunCancelRequested():
            run.state, run.cancel_requested_at = State.CANCELING, at
            run.canceled_by = str(payload.requested_by or "")
        case payloads.RunChanged():
            run.state, run.pause_reason = payload.state, payload.reason
            run.in_queue &= not isinstance(payload, payloads.RunAdmitted)
            if isinstance(payload, payloads.RunPaused):
                run.paused_at = at
        case payloads.RunFinished():
            run.state, run.finished_at, run.error = payload.state, at, payload.error
            run.output = payload.output or {}


def _update_node(node: NodeStatus, at: float, payload: AnyPayload) -> None:
    match payload:
        case CapabilityProgress():
            given = ((name, getattr(payload, name)) for name in payload.__struct_fields__)
            news = {name: value for name, value in given if value is not None}
            node.progress = replace(node.progress, **news) if node.progress else payload
        case payloads.NodeAnswered():
            node.output = {"answer": payload.answer, "answered_by": payload.answered_by}
        case payloads.NodeCancelRequested():
            node.state, node.cancel_requested_at = State.CANCELING, at
            node.cancel_reason = payload.reason
        case payloads.NodePaused() | payloads.NodeContinued():
            node.state = payload.state
            node.cancel_requested_at = node.cancel_reason = None  # The pause's request is answered.
        case payloads.NodeFinished():
            node.state, node.finished_at = payload.state, at
            node.output, node.error = payload.output, payload.error


def _tree_of(node: nodes.Node, role: str = "") -> NodeView:
    children = [_tree_of(child, its_role) for its_role, child in nodes.roles_of(node)]
    return NodeView(node.id, node.summary(), role, node, children)
