"""The runs that the dashboard knows, the tree of each, and which one is selected."""

import math
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from roboarc.contracts.api import RunSummary
from roboarc.contracts.payloads import (
    NodeFinished,
    NodeStarted,
    RunFinished,
    RunMadeWay,
    RunStarted,
)
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.workflow import CallNode
from roboarc.view import phrases
from roboarc.view.phrases import Titles
from roboarc.view.run import RunView, TypedEvent
from roboarc.view.setbacks import reason_of, setback_of
from roboarc.view.statuses import ExecutionStatus, NodeView, RunStatus
from roboarc.view.words import short_id

KEPT_RUNS = 1000
KEPT_TREES = 20  # Of finished runs. An older one's tree is fetched again when it is selected.
OUTCOME_LINGERS_S = 3.0

DAMAGED = (TypeError, ValueError, OverflowError)
"""What the wording of a damaged event's values can raise. The stop keys must outlive that."""


class Row(NamedTuple):
    """One visible row of the tree. `guides` are the branch lines to the left of the node."""

    guides: str
    node: NodeView
    ancestors: tuple[NodeView, ...]
    hidden: int = 0  # How many nodes are folded away under it.


def _rows_of(row: Row, below: str, folded: Set[str]) -> Iterator[Row]:
    node = row.node
    if node.id in folded:
        yield row._replace(hidden=sum(1 for _ in node.walk()) - 1)
        return
    yield row
    lineage = (*row.ancestors, node)
    for child in node.children:
        branch, trunk = ("└ ", "  ") if child is node.children[-1] else ("├ ", "│ ")
        yield from _rows_of(Row(below + branch, child, lineage), below + trunk, folded)


class Tree:
    """A run's nodes as rows, with their folds and a cursor that follows the active node."""

    def __init__(self, view: RunView) -> None:
        self.view = view
        self.picked: str | None = None  # The node that the operator chose. The cursor stays there.
        self.active: dict[str, NodeView] = {}
        self._followed = ""
        self._last_failure: tuple[ErrorInfo | None, str] = (None, "")
        self._folds: dict[str, bool] = {}  # As the operator has set them.
        self._unfolded: dict[str, Row] = {}
        self._calls: list[NodeView] = []
        self._folded: Set[str] | None = None
        self._rows: list[Row] = []
        self._indexes: dict[str, int] = {}

    def apply(self, event: TypedEvent) -> None:
        try:
            self.view.apply(event)
        except ValueError:  # A newer host's workflow. The tree then grows as its nodes start.
            if not isinstance(event.payload, RunStarted):
                raise
            self.view.apply(event._replace(payload=replace(event.payload, workflow=None)))
        node = self.view.nodes.get(event.node_id or "")
        if isinstance(event.payload, RunFinished) and (error := self.view.status.error):
            self._followed = str(error.details.get("node_id", self._last_failure[1]))
        elif isinstance(event.payload, RunMadeWay):
            self._followed = event.payload.checkpoint or self._followed
        elif node is not None and isinstance(event.payload, NodeStarted):
            self.active[node.id] = node
            self._followed = node.id
        elif node is not None and isinstance(event.payload, NodeFinished):
            self._finish(node)

    @property
    def rows(self) -> list[Row]:
        """The visible rows. It is the same list object until a fold opens or closes."""
        if self.view.root is None:
            return []
        top = Row("", self.view.root, ())
        if len(self._unfolded) != len(self.view.nodes):
            self._unfolded = {row.node.id: row for row in _rows_of(top, "", set())}
            self._calls = [v for v in self.view.nodes.values() if isinstance(v.node, CallNode)]
            self._folded = None
        if (folded := self._to_fold()) != self._folded:
            self._folded, self._rows = folded, list(_rows_of(top, "", folded))
            self._indexes = {row.node.id: index for index, row in enumerate(self._rows)}
        return self._rows

    @property
    def cursor(self) -> int:
        return self._indexes.get(self.picked or self._followed, 0) if self.rows else 0

    def toggle_fold(self) -> None:
        """Fold or unfold the node at the cursor, or its parent if it has no children."""
        if not self.rows:
            return
        row = self.rows[self.cursor]
        if node := row.node if row.node.children else next(reversed(row.ancestors), None):
            self.picked, self._folds[node.id] = node.id, not row.hidden

    def follow_failure(self) -> None:
        """Move the cursor to the node in which the latest failure began."""
        self.picked = None
        if self.view.status.error is None:  # Otherwise the run's error has named the node.
            self._followed = self._last_failure[1]

    def _to_fold(self) -> set[str]:
        """Return the ids of the nodes to fold.

        By default, a call is folded unless it is at work or has failed. No fold hides the cursor.
        """
        quiet = (call for call in self._calls if not (call.id in self.active or call.status.error))
        folds = {call.id: True for call in quiet} | self._folds
        cursor = self._unfolded.get(self.picked or self._followed)
        above = {node.id for node in cursor.ancestors} if cursor else set()
        return {node_id for node_id, folded in folds.items() if folded} - above

    def _finish(self, node: NodeView) -> None:
        self.active.pop(node.id, None)
        error = node.status.error
        if error and not (node.children and error == self._last_failure[0]):  # Ancestors repeat it.
            self._last_failure = (error, node.id)
        if node.id == self._followed:
            leaves = (other.id for other in reversed(self.active.values()) if not other.children)
            self._followed = next(leaves, node.id)


def short_name(view: NodeView, titles: Titles) -> str:
    """Return a few words for a node: the id that its author gave it, or else what it does."""
    if view.node is None:
        return phrases.own_id(view) or view.summary
    return phrases.own_id(view) or view.node.description or phrases.heading_of(view.node, titles)


class TrackedRun:
    """A run of the host's: what its events say, and what only this dashboard knows of it."""

    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.name = self.short_id
        self.begin()

    def begin(self) -> None:
        """Reset to a run of which no event has been seen."""
        self.tree: Tree | None = Tree(RunView(self.id))
        self.status = RunStatus()
        self.cancel_sent = False
        self.lost = False  # Its end was not seen.
        self.is_from_history = False  # It is known from the host's history, not from its log.

    @property
    def short_id(self) -> str:
        return short_id(self.id)

    @property
    def active(self) -> bool:
        return not (self.status.state.terminal or self.lost)

    @property
    def has_not_succeeded(self) -> bool:
        return self.status.state.terminal and self.status.state is not State.SUCCEEDED

    @property
    def priority(self) -> float:
        return self.status.started.priority or 0

    def apply(self, event: TypedEvent) -> None:
        if self.tree is not None:
            self.tree.apply(event)
            self.status = self.tree.view.status
            self.name = self.status.started.workflow_name or self.name

    def step_name(self, node_id: str, titles: Titles) -> str:
        view = self.tree.view.nodes.get(node_id) if self.tree else None
        return short_name(view or NodeView(node_id, "a step"), titles)

    def setback(self, titles: Titles) -> str:
        """Return where and why it did not succeed, or only why if its tree is not at hand."""
        if self.tree is not None and self.tree.view.status is self.status:
            with suppress(*DAMAGED):
                return setback_of(self.tree.view, titles)
        return reason_of(self.status.error) if self.status.error else ""

    def add_from_history(self, summary: RunSummary) -> None:
        """Take the outcome from the host's history. The tree is fetched when it is needed."""
        self.tree, self.lost, self.is_from_history = None, False, True
        self.name = self.status.started.workflow_name or summary.workflow_id
        self.status = RunStatus.of_summary(summary)

    def restore(self, tree: Tree) -> None:
        """Take a tree that was fetched after the run's end."""
        self.tree = tree
        if tree.view.status.state.terminal:
            self.status, self.name = tree.view.status, tree.view.name

    def end_unseen(self, status: ExecutionStatus) -> bool:
        """Return whether nobody saw the end of this run, or of one of its nodes."""
        return (self.lost and not status.state.terminal) or self.status.left_unseen(status)

    def forget_tree(self) -> None:
        self.tree = None

    def confirmation_deadline(self, status: ExecutionStatus) -> float | None:
        """Return the time by which the cancel of this run or node must be confirmed, if any."""
        cleanup_ms = self.status.started.cleanup_ms
        asked_at = status.cancel_requested_at
        if status.state is not State.CANCELING or cleanup_ms is None or asked_at is None:
            return None
        if self.status.in_queue:  # Nothing of it moves.
            return None
        return asked_at + cleanup_ms / 1000


class Runs:
    """The active runs, a bounded number of finished ones, and the selection."""

    def __init__(self) -> None:
        self._runs: dict[str, TrackedRun] = {}
        self._with_trees: dict[TrackedRun, None] = {}
        self.active: dict[str, TrackedRun] = {}
        self.selected: TrackedRun | None = None
        self.pinned = False  # The operator is looking into it, so no other run takes its place.

    def get(self, run_id: str) -> TrackedRun | None:
        return self._runs.get(run_id)

    @property
    def under_way(self) -> list[TrackedRun]:
        """The active runs that are not in the queue, newest first."""
        return [run for run in reversed(self.active.values()) if not run.status.in_queue]

    @property
    def queue(self) -> list[TrackedRun]:
        """The runs in the queue, in the order in which they are served.

        Paused ones are included.
        """
        waiting = (run for run in self.active.values() if run.status.in_queue)
        return sorted(waiting, key=lambda run: (-run.priority, not run.status.is_away))

    @property
    def to_end(self) -> list[TrackedRun]:
        """The runs that no host leaves to the next: those under way, and those being cancelled."""
        return [*(it for it in self.queue if it.status.state is State.CANCELING), *self.under_way]

    def listed(self) -> list[TrackedRun]:
        """Return the runs as the list shows them: under way, in the queue, then finished."""
        over = (run for run in reversed(self._runs.values()) if run.id not in self.active)
        return [*self.under_way, *self.queue, *over]

    def name_of(self, run_id: str) -> str:
        return self.known_name(run_id) or short_id(run_id)

    def known_name(self, run_id: str) -> str | None:
        return run.name if (run := self.get(run_id)) else None

    def step_name(self, run_id: str, node_id: str, titles: Titles) -> str:
        return (self.get(run_id) or TrackedRun(run_id)).step_name(node_id, titles)

    def holders_for(self, run: TrackedRun) -> list[str]:
        """Return the names of the runs under way that have what a queued one needs."""
        return [other.name for other in self.under_way if run.status.wants_what(other.status)]

    def track(self, run_id: str) -> TrackedRun:
        """Return the run with this id. A new one is added as active."""
        if run_id not in self._runs:
            self._runs[run_id] = self.active[run_id] = TrackedRun(run_id)
        return self._runs[run_id]

    def reopen(self, run: TrackedRun) -> None:
        """Make a run active again. A new host has restored it, and repeats its events."""
        run.begin()
        self._with_trees.pop(run, None)
        self.active[run.id] = run

    def add_from_history(self, history: Iterable[RunSummary]) -> None:
        """Add the finished runs that are not in the log, or whose end was not seen there."""
        for summary in history:
            run = self._runs.get(summary.run_id)
            if summary.state.terminal and (run is None or run.lost):
                self._runs.setdefault(summary.run_id, TrackedRun(summary.run_id)).add_from_history(
                    summary
                )
        by_age = sorted(self._runs.values(), key=lambda run: run.status.started_at or math.inf)
        self._runs = {run.id: run for run in by_age}

    @property
    def newest(self) -> TrackedRun | None:
        """The newest run under way, or else the next in the queue, or else the last one seen."""
        seen = (run for run in reversed(self._runs.values()) if not run.is_from_history)
        return next(iter(self.under_way or self.queue or seen), None)

    def next_to_select(self, now: float) -> TrackedRun | None:
        """Return the run that should be selected now.

        The selection stays on an active run, and briefly after its end, so that `c` does not hit
        another run by surprise. To make way counts as an end, since `c` is for what moves.
        """
        selected, newest = self.selected, self.newest
        if selected is None or newest is None:
            return newest
        ended = selected.status.finished_at or 0.0
        if selected.active and selected.status.is_away and self.under_way:
            return selected if now - selected.status.paused_at < OUTCOME_LINGERS_S else newest
        if selected.active or now - ended < OUTCOME_LINGERS_S:
            return selected
        return newest if newest.active or (newest.status.started_at or 0.0) > ended else selected

    def retire(self, run: TrackedRun) -> None:
        """Note that a run is over, and drop the oldest trees and runs to bound the memory."""
        self.active.pop(run.id, None)
        self._with_trees[run] = None
        if len(self._with_trees) > KEPT_TREES:
            oldest = next(old for old in self._with_trees if old is not self.selected)
            del self._with_trees[oldest]
            oldest.forget_tree()
        while len(self._runs) - len(self.active) > KEPT_RUNS:
            done = (old for old in self._runs.values() if not old.active)
            del self._runs[next(old.id for old in done if old is not self.selected)]
