"""Folds a run's events into the tree that a screen draws."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from roboarc.contracts import tolerant
from roboarc.contracts import workflow as nodes
from roboarc.contracts.events import TraceRecord, parse_time
from roboarc.contracts.results import ErrorInfo, State


class Status(Struct):
    """What is known of one execution of a node, or of the run. Times are Unix seconds."""

    state: State = State.PENDING
    started_at: float | None = None
    cancel_requested_at: float | None = None
    finished_at: float | None = None
    started: dict[str, Any] = field(default_factory=dict)  # The data of its `started` event.
    cancel: dict[str, Any] = field(default_factory=dict)  # ... of its `cancel_requested` event.
    pause: dict[str, Any] = field(default_factory=dict)  # ... of its last pause or continue.
    progress: dict[str, Any] = field(default_factory=dict)  # The newest value of each key.
    output: dict[str, Any] = field(default_factory=dict)
    error: ErrorInfo | None = None

    @property
    def unconfirmed(self) -> bool:
        return self.error is not None and self.error.unconfirmed

    @property
    def asking(self) -> bool:
        """Whether it is an `ask` with an open prompt, which `started` describes."""
        return self.state is State.RUNNING and "prompt_id" in self.started and not self.output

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
        self.caveat = ""  # Of the last step that had one: its ends are reported, and not seen.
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
        self.status = Status(State(data.get("state", "running")), at, started=data)
        if "workflow" in data:
            self.root = _plant(tolerant.convert(data["workflow"], nodes.Workflow).workflow)
            self.nodes = {view.id: view for _, view in self.root.walk()}

    def _start_node(self, node_id: str, at: float, data: dict[str, Any]) -> None:
        view = self.nodes.get(node_id) or self._graft(node_id, data)
        if view.status.state is not State.PENDING:  # A loop has come round.
            for _, below in view.walk():
                below.status = Status()
        view.status = Status(State.RUNNING, at, started=data)
        self.caveat = str(data.get("caveat", self.caveat))
        if view.node and "bound" in data:
            bound = {
                name: data["bound"][name] for name in view.node.bindable if name in data["bound"]
            }
            view.node = replace(view.node, **bound)
            view.summary = view.node.summary()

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
    elif kind == "node.answered":
        status.output = {"answer": data["answer"], "answered_by": data["answered_by"]}
    elif kind in ("run.cancel_requested", "node.cancel_requested"):
        status.state, status.cancel_requested_at, status.cancel = State.CANCELING, at, data
    elif kind.endswith((".admitted", ".pausing", ".paused", ".continued")):
        status.state, status.pause = State(data["state"]), data
        status.cancel_requested_at, status.cancel = None, {}  # A pause's request has been answered.
    elif kind in ("run.finished", "node.finished"):
        status.state, status.finished_at = State(data["state"]), at
        status.output = data.get("output") or {}
        status.error = tolerant.convert(data.get("error"), ErrorInfo | None)


def _plant(node: nodes.Node, role: str = "") -> NodeView:
    children = [_plant(child, its_role) for its_role, child in nodes.roles_of(node)]
    return NodeView(node.id, node.summary(), role, node, children)
