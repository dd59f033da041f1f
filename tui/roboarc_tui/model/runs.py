"""The runs, and which one is selected."""

import math
from collections.abc import Iterable

from roboarc.contracts.api import RunSummary
from roboarc.contracts.events import parse_time
from roboarc.contracts.results import State
from roboarc.contracts.run_view import RunView, Status
from roboarc.contracts.trace import TraceRecord
from roboarc_tui.model.tree import Tree

KEPT_RUNS = 1000
KEPT_TREES = 20  # Of finished runs. An older one's tree is fetched again when it is selected.
OUTCOME_LINGERS_S = 3.0


class Run:
    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.name = self.short_id
        self.begin()

    def begin(self) -> None:
        self.tree: Tree | None = Tree(RunView(self.id))
        self.status = Status()
        self.cancel_sent = False
        self.lost = False  # Its end was not seen.
        self.recalled = False  # It is known from the host's history, and not from its log.
        self.awaits_turn = False
        self.paused_at = 0.0

    @property
    def short_id(self) -> str:
        return short_id(self.id)

    @property
    def active(self) -> bool:
        return not (self.status.state.terminal or self.lost)

    @property
    def priority(self) -> int:
        return int(self.status.started.get("priority", 0))

    def apply(self, record: TraceRecord) -> None:
        if self.tree is not None:
            self.tree.apply(record)
            self.status = self.tree.view.status
            if record.kind == "run.started":
                self.name = self.tree.view.name
            if record.kind in ("run.started", "run.admitted"):
                self.awaits_turn = self.status.state is State.QUEUED
            elif record.kind == "run.paused":
                self.paused_at = parse_time(record.timestamp)

    def recall(self, summary: RunSummary) -> None:
        self.tree, self.lost, self.recalled = None, False, True
        self.name = str(self.status.started.get("workflow_name", summary.workflow_id))
        self.status = Status(
            summary.state,
            started_at=parse_time(summary.started_at),
            finished_at=parse_time(summary.finished_at or summary.started_at),
            started={"workflow_id": summary.workflow_id},
            error=summary.error,
        )

    def restore(self, tree: Tree) -> None:
        """Take the tree that was fetched for it after its end."""
        self.tree = tree
        if tree.view.status.state.terminal:
            self.status, self.name = tree.view.status, tree.view.name

    def end_unseen(self, status: Status) -> bool:
        """Whether nobody saw what became of this run, or of one of its nodes."""
        outlived = self.status.state.terminal and status.started_at is not None
        return (self.lost or outlived) and not status.state.terminal

    def forget_tree(self) -> None:
        self.tree = None
        self.status.started.pop("workflow", None)

    def confirmation_deadline(self, status: Status) -> float | None:
        """When a cancel of this run, or of one of its nodes, must have been confirmed."""
        cleanup_ms: int | None = self.status.started.get("cleanup_ms")
        asked_at = status.cancel_requested_at
        if status.state is not State.CANCELING or cleanup_ms is None or asked_at is None:
            return None
        return asked_at + cleanup_ms / 1000


def short_id(run_id: str) -> str:
    return run_id.removeprefix("run-")[:6]


class Runs:
    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}
        self._with_trees: dict[Run, None] = {}
        self.active: dict[str, Run] = {}
        self.selected: Run | None = None
        self.pinned = False  # The operator is looking into it, so no other run takes its place.

    def get(self, run_id: str) -> Run | None:
        return self._runs.get(run_id)

    @property
    def under_way(self) -> list[Run]:
        """Newest first."""
        return [run for run in reversed(self.active.values()) if not run.awaits_turn]

    @property
    def queue(self) -> list[Run]:
        """In the order of their turns, with those that are paused and so let others by."""
        waiting = (run for run in self.active.values() if run.awaits_turn)
        return sorted(waiting, key=lambda run: -run.priority)

    def mission_on(self, resource: str) -> Run | None:
        holders = (run for run in self.under_way if resource in run.status.started.get("holds", ()))
        return next(holders, None)

    def listed(self) -> list[Run]:
        over = (run for run in reversed(self._runs.values()) if run.id not in self.active)
        return [*self.under_way, *self.queue, *over]

    def name_of(self, run_id: str) -> str:
        return run.name if (run := self.get(run_id)) else short_id(run_id)

    def track(self, run_id: str) -> Run:
        if run_id not in self._runs:
            self._runs[run_id] = self.active[run_id] = Run(run_id)
        return self._runs[run_id]

    def revive(self, run: Run) -> None:
        """A new host has taken it back from the store, and tells of it from its start."""
        run.begin()
        self._with_trees.pop(run, None)
        self.active[run.id] = run

    def recall(self, history: Iterable[RunSummary]) -> None:
        """Add the finished runs that the log has not told of, or not to their end."""
        for summary in history:
            run = self._runs.get(summary.run_id)
            if summary.state.terminal and (run is None or run.lost):
                self._runs.setdefault(summary.run_id, Run(summary.run_id)).recall(summary)
        by_age = sorted(self._runs.values(), key=lambda run: run.status.started_at or math.inf)
        self._runs = {run.id: run for run in by_age}

    @property
    def newest(self) -> Run | None:
        """The newest run under way, or else the next in the queue, or else the last one seen."""
        seen = (run for run in reversed(self._runs.values()) if not run.recalled)
        return next(iter(self.under_way or self.queue or seen), None)

    def successor(self, now: float) -> Run | None:
        """The run to select next. `c` never changes its target in mid-run, or just after."""
        selected, newest = self.selected, self.newest
        if selected is None or newest is None:
            return newest
        ended = selected.status.finished_at or 0.0
        if selected.active or now - ended < OUTCOME_LINGERS_S:
            return selected
        return newest if newest.active or (newest.status.started_at or 0.0) > ended else selected

    def retire(self, run: Run) -> None:
        """Note that a run is over, and let go of what is oldest so that memory stays flat."""
        self.active.pop(run.id, None)
        self._with_trees[run] = None
        if len(self._with_trees) > KEPT_TREES:
            oldest = next(old for old in self._with_trees if old is not self.selected)
            del self._with_trees[oldest]
            oldest.forget_tree()
        while len(self._runs) - len(self.active) > KEPT_RUNS:
            done = (old for old in self._runs.values() if not old.active)
            del self._runs[next(old.id for old in done if old is not self.selected)]
