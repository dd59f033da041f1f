"""Folds a run's events into the tree that a screen draws."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from roboarc.contracts import workflow as nodes
from roboarc.contracts.events import parse_time
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.trace import TraceRecord


class Status(Struct):
    """What is known of one execution of a node, or of the run. Times are Unix seconds."""

    state: State = State.PENDING
    started_at: float | None = None
    cancel_requested_at: float | None = None
    finished_at: float | None = None
    started: dict[str, Any] = field(default_factory=dict)  # The data of its `started` event.
    cancel: dict[str, Any] = field(default_factory=dict)  # ... of its `cancel_requested` event.
    progress: dict[str, Any] = field(default_factory=dict)  # The newest value of each key.
    output: dict[str, Any] = field(default_factory=dict)
    error: ErrorInfo | None = None

    @property
    def unconfirmed(self) -> bool:
        return self.error is not None and self.error.unconfirmed

    def elapsed(self, now: float) -> float:
        return 0.0 if self.started_at is None else (self.finished_at or now) - self.started_at


class NodeView(Struct):
    id: str
    summary: str  # What it is, such as `wait 500 ms` or `demo.move`.
    role: str = ""  # `then`, `else` or `cleanup`, where its parent gives it one.
    node: nodes.Node | None = None  # None if the trace does not carry its workflow.
    children: list["NodeView"] = field(default_factory=list)
    status: Status = field(default_factory=Status)

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "NodeView"]]:
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)


class RunView:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.status = Status()
        self.root: NodeView | None = None
        self.nodes: dict[str, NodeView] = {}
        self._open: list[NodeView] = []

    @property
    def name(self) -> str:
        return str(self.status.started.get("workflow_name", self.run_id))

    def apply(self, record: TraceRecord) -> None:
        kind, node_id, data = record.kind, record.node_id, record.data
        at = parse_time(record.timestamp)
        if kind == "run.started":
            self._start_run(at, data)
        elif kind == "node.started" and node_id is not None:
            self._start_node(node_id, at, data)
        elif node_id is None:
            _update(self.status, kind, at, data)
        elif node_id in self.nodes:
            _update(self.nodes[node_id].status, kind, at, data)

    def _start_run(self, at: float, data: dict[str, Any]) -> None:
        self.status = Status(State.RUNNING, at, started=data)
        if "workflow" in data:
            self.root = _plant(msgspec.convert(data["workflow"], nodes.Workflow).workflow)
            self.nodes = {view.id: view for _, view in self.root.walk()}

    def _start_node(self, node_id: str, at: float, data: dict[str, Any]) -> None:
        view = self.nodes.get(node_id) or self._graft(node_id, data)
        if view.status.state is not State.PENDING:  # A loop has come round.
            for _, below in view.walk():
                below.status = Status()
        view.status = Status(State.RUNNING, at, started=data)

    def _graft(self, node_id: str, data: dict[str, Any]) -> NodeView:
        """Without the workflow, a node's parent is the innermost node still running."""
        view = self.nodes[node_id] = NodeView(node_id, str(data.get("node_type", "")))
        self._open = [above for above in self._open if not above.status.state.terminal]
        if self._open:
            self._open[-1].children.append(view)
        else:
            self.root = view
        self._open.append(view)
        return view


def _update(status: Status, kind: str, at: float, data: dict[str, Any]) -> None:
    if kind == "capability.progress":
        status.progress.update(data)
    elif kind in ("run.cancel_requested", "node.cancel_requested"):
        status.state, status.cancel_requested_at, status.cancel = State.CANCELING, at, data
    elif kind in ("run.finished", "node.finished"):
        status.state, status.finished_at = State(data["state"]), at
        status.output = data.get("output") or {}
        status.error = msgspec.convert(data.get("error"), ErrorInfo | None)


def _plant(node: nodes.Node, role: str = "") -> NodeView:
    roles = {"if": ("then", "else"), "ensure": ("", "cleanup")}.get(node.type)
    children = [
        _plant(child, roles[index] if roles else "")
        for index, child in enumerate(nodes.children_of(node))
    ]
    return NodeView(node.id, _summarize(node), role, node, children)


def _summarize(node: nodes.Node) -> str:
    match node:
        case nodes.CapabilityNode():
            return node.capability.id
        case nodes.WaitNode():
            return f"wait {node.duration_ms} ms"
        case nodes.TimeoutNode():
            return f"timeout {node.timeout_ms} ms"
        case nodes.RetryNode():
            return f"retry ×{node.attempts}"
        case nodes.RepeatNode():
            return f"repeat ×{node.count}"
        case nodes.IfNode(condition=condition):
            return f"if {condition.ref} {condition.op} {condition.value!r}"
        case _:
            return node.type
