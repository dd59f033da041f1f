"""Folds a run's events into the tree that a screen draws."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from roboarc.contracts import payloads, tolerant
from roboarc.contracts import workflow as nodes
from roboarc.contracts.api import RunSummary
from roboarc.contracts.bindings import INPUTS
from roboarc.contracts.events import Event, TraceRecord, parse_time
from roboarc.contracts.payloads import AnyPayload, CapabilityProgress, NodeStarted, RunStarted
from roboarc.contracts.results import INTERRUPTED, RunResult, State
from roboarc.view.laps import LapItems, Laps
from roboarc.view.phrases import condition_in_words, own_id
from roboarc.view.statuses import BEHIND, NOT_STARTED, Detour, NodeStatus, NodeView, RunStatus, Spot
from roboarc.view.way_back import WayBack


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


class RunView:
    """A run and its nodes, as far as the events that have been applied."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.status = RunStatus()
        self.workflow: nodes.Workflow | None = None
        self.root: NodeView | None = None
        self.nodes: dict[str, NodeView] = {}
        self._open: list[NodeView] = []
        self._way_back = WayBack(self.nodes)
        self.laps = LapItems(self.nodes, self._way_back.path_to)

    @property
    def name(self) -> str:
        return self.status.started.workflow_name or self.run_id

    def apply(self, event: TypedEvent) -> None:
        _, node_id, at, payload = event
        if isinstance(payload, RunStarted):
            self._start_run(at, payload)
        elif node_id is None:
            self._update_run(at, payload)
        elif isinstance(payload, NodeStarted):
            self._start_node(node_id, at, payload)
        elif (view := self.nodes.get(node_id)) and not self.sets_aside(event):
            self._update_node(view, at, payload)
        self.status.last_event_at = at

    def end_as(self, run: RunSummary | RunResult) -> None:
        """Take the run's end from the history, unless its events have given both start and end."""
        if self.workflow and self.status.state.terminal:
            return
        known, self.status = self.status, RunStatus.of_summary(run)
        self.status.output = run.output if isinstance(run, RunResult) else {}
        if self.workflow:
            self.status.started, self.status.given_up = known.started, known.given_up
            self.status.taken_up_at = known.taken_up_at

    def path_to(self, node_id: str) -> list[NodeView]:
        """Return the nodes from the root to this one. Empty if the tree does not have it."""
        return self._way_back.path_to(node_id)

    def sets_aside(self, event: TypedEvent) -> bool:
        """Return whether the next event ends a node only because the run has made way."""
        if not isinstance(end := event.payload, payloads.NodeFinished) or not self.status.detour:
            return False
        view, is_canceling = (
            self.nodes.get(event.node_id or ""),
            self.status.canceled_by is not None,
        )
        return view is not None and self._way_back.sets_aside(view, end, is_canceling=is_canceling)

    def show(self, workflow: nodes.Workflow) -> None:
        """Make the tree of a workflow, with no node started."""
        self.root = _tree_of(workflow.workflow)
        self.nodes = {view.id: view for _, view in self.root.walk()}
        self._way_back = WayBack(self.nodes)
        self.laps = LapItems(self.nodes, self._way_back.path_to)
        self.workflow, self.laps.inputs = workflow, workflow.inputs

    def _start_run(self, at: float, started: RunStarted) -> None:
        if started.workflow is not None and self.root is None:
            self.show(tolerant.convert(started.workflow, nodes.Workflow))
        start_when = self.workflow.start_when if self.workflow else None
        self.status = RunStatus(
            state=started.state,
            started_at=at,
            started=replace(started, workflow=None, place=None),  # These may be large.
            in_queue=started.state is State.QUEUED,
            start_when=condition_in_words(start_when, started.inputs),
            breaks=[(at, math.inf)] if started.state is State.QUEUED else [],
        )
        self.laps.earlier = {"": {INPUTS: started.inputs or {}}}
        if place := started.place:
            self.laps.earlier |= place.values
            laps = self._way_back.take_up(place)
            checkpoint = None if place.node_id in place.laps else place.node_id
            self.status.taken_up_at = self._spot(checkpoint, laps, place.side != "before")
        self.status.given_up = tuple(self.laps.in_words(it.laps) for it in started.skips or ())

    def _spot(self, checkpoint: str | None, laps: Laps, is_after_the_lap: bool = False) -> Spot:
        if checkpoint in self.nodes:
            checkpoint = own_id(self.nodes[checkpoint])
        return Spot(checkpoint, self.laps.in_words(laps), is_after_the_lap)

    def _update_run(self, at: float, payload: AnyPayload) -> None:
        run = self.status
        match payload:
            case payloads.RunCancelRequested():
                run.state, run.cancel_requested_at = State.CANCELING, at
                run.canceled_by = str(payload.requested_by or "")
            case payloads.RunMadeWay():
                run.state, run.in_queue, run.paused_at = payload.state, True, at
                run.steps_making_way = frozenset()
                laps = self._way_back.turn_back(payload.checkpoint or "", at)
                spot = self._spot(payload.checkpoint or "", laps)
                run.detour = Detour(str(payload.requested_by or ""), spot)
            case payloads.RunPausing() | payloads.RunPaused():
                run.state, run.pause_reason = payload.state, payload.reason or run.pause_reason
                run.paused_at = at if payload.state is State.PAUSED else run.paused_at
                run.paused_by = str(payload.requested_by or run.paused_by)
            case payloads.RunChanged():
                run.state, run.pause_reason = payload.state, None
                run.in_queue &= not isinstance(payload, payloads.RunAdmitted)
            case payloads.RunFinished():
                run.state, run.finished_at, run.error = payload.state, at, payload.error
                run.output = payload.output or {}
                run.canceled_by = payload.canceled_by or run.canceled_by
                self._way_back.note_end(None)
                if payload.error and payload.error.code == INTERRUPTED:
                    at = run.last_event_at  # No host ran it from then on.
        is_on_a_break = run.in_queue or run.state is State.PAUSED or run.state.terminal
        if is_on_a_break and not run.is_on_a_break:
            run.breaks.append((at, math.inf))
        elif run.is_on_a_break and not is_on_a_break:
            run.breaks[-1] = run.breaks[-1][0], at

    def _start_node(self, node_id: str, at: float, started: NodeStarted) -> None:
        view = self.nodes.get(node_id) or self._add_node(node_id, started)
        before, is_coming_back = view.status, view in self._way_back
        if before is not NOT_STARTED and not is_coming_back:  # This is its execution in a new lap.
            view.reset(NOT_STARTED)
        view.status = NodeStatus(state=State.RUNNING, started_at=at, started=started)
        if is_coming_back:
            view.status.laps_given_up = before.laps_given_up
        elif isinstance(view.node, nodes.CheckpointNode):
            self.status.detour = None
        self._way_back.note_start(view)
        self.status.has_called |= started.node_type == "capability"
        self.status.caveat = started.caveat or self.status.caveat
        if view.node and started.bound:
            bound = {name: it for name, it in started.bound.items() if name in view.node.bindable}
            view.node = replace(view.node, **bound)
            view.summary = view.node.summary()
        if isinstance(view.node, nodes.ForEachNode):
            self.laps.note_start(view)
        loop = self._way_back.parents.get(node_id) if started.laps else None
        if loop and isinstance(loop.node, nodes.ForEachNode):
            loop.item = self.laps.item_in_words(loop, started.laps or {})

    def _update_node(self, view: NodeView, at: float, payload: AnyPayload) -> None:
        if view.status is NOT_STARTED or view.status is BEHIND:
            view.status = NodeStatus()  # Its start had left the log before we read it.
            self.status.has_called |= isinstance(view.node, nodes.CapabilityNode)
        node = view.status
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
                if payload.reason == payloads.MAKE_WAY:
                    self.status.steps_making_way |= {view.id}
            case payloads.NodePaused() | payloads.NodeContinued():
                node.state = payload.state
                node.cancel_requested_at = node.cancel_reason = None  # The request is answered.
            case payloads.LapSkipped():
                node.laps_given_up += (payload.iteration or 0,)
                for child in view.children:
                    child.reset(NOT_STARTED)
            case payloads.NodeFinished():
                node.state, node.finished_at = payload.state, at
                node.output, node.error = payload.output, payload.error
                self._way_back.note_end(view)
        if self.status.steps_making_way and node.state not in (State.CANCELING, State.PAUSED):
            self.status.steps_making_way -= {view.id}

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


def _tree_of(node: nodes.Node, role: str = "") -> NodeView:
    children = [_tree_of(child, its_role) for its_role, child in nodes.roles_of(node)]
    return NodeView(node.id, node.summary(), role, node, children)
