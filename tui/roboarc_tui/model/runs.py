"""The runs, and which one is selected."""

from collections.abc import Iterator
from typing import NamedTuple

from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.run_view import NodeView, RunView, Status
from roboarc.contracts.trace import TraceRecord

KEPT_RUNS = 1000
KEPT_TREES = 20  # Of finished runs. An older one's tree is fetched again when it is selected.
OUTCOME_LINGERS_S = 3.0


class Row(NamedTuple):
    """A node's place in the drawn tree."""

    guides: str
    node: NodeView
    ancestors: tuple[NodeView, ...]


def rows_of(
    node: NodeView, ancestors: tuple[NodeView, ...] = (), guides: str = "", below: str = ""
) -> Iterator[Row]:
    yield Row(guides, node, ancestors)
    lineage = (*ancestors, node)
    for child in node.children:
        branch, trunk = ("└ ", "  ") if child is node.children[-1] else ("├ ", "│ ")
        yield from rows_of(child, lineage, below + branch, below + trunk)


class Tree:
    """A run's nodes as rows, and the one among them that deserves the operator's eye."""

    def __init__(self, view: RunView) -> None:
        self.view = view
        self.picked: str | None = None  # The operator's choice, which stops the following.
        self.active: dict[str, NodeView] = {}
        self._followed = ""
        self._last_failure: tuple[ErrorInfo | None, str] = (None, "")
        self._rows: list[Row] = []
        self._indexes: dict[str, int] = {}

    def apply(self, record: TraceRecord) -> None:
        self.view.apply(record)
        node = self.view.nodes.get(record.node_id or "")
        if record.kind == "run.finished" and (error := self.view.status.error):
            self._followed = str(error.details.get("node_id", self._last_failure[1]))
        elif node is not None and record.kind == "node.started":
            self.active[node.id] = node
            self._followed = node.id
        elif node is not None and record.kind == "node.finished":
            self._finish(node)

    @property
    def rows(self) -> list[Row]:
        if self.view.root is not None and len(self._indexes) != len(self.view.nodes):
            self._rows = list(rows_of(self.view.root))
            self._indexes = {row.node.id: index for index, row in enumerate(self._rows)}
        return self._rows

    @property
    def cursor(self) -> int:
        return self._indexes.get(self.picked or self._followed, 0) if self.rows else 0

    def _finish(self, node: NodeView) -> None:
        self.active.pop(node.id, None)
        if node.status.error not in (None, self._last_failure[0]):  # Ancestors only repeat it.
            self._last_failure = (node.status.error, node.id)
        if node.id == self._followed:
            leaves = (other.id for other in reversed(self.active.values()) if not other.children)
            self._followed = next(leaves, node.id)


class Run:
    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.tree: Tree | None = Tree(RunView(run_id))
        self.status = Status()
        self.name = self.short_id
        self.cancel_sent = False
        self.lost = False  # Its end was never seen, and never will be.

    @property
    def short_id(self) -> str:
        return short_id(self.id)

    @property
    def active(self) -> bool:
        return not (self.status.state.terminal or self.lost)

    def apply(self, record: TraceRecord) -> None:
        if self.tree is not None:
            self.tree.apply(record)
            self.status = self.tree.view.status
            if record.kind == "run.started":
                self.name = self.tree.view.name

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
        self._with_trees: list[Run] = []
        self.active: dict[str, Run] = {}
        self.selected: Run | None = None
        self.pinned = False  # The operator is looking into it, so no other run takes its place.

    def get(self, run_id: str) -> Run | None:
        return self._runs.get(run_id)

    def newest_first(self) -> list[Run]:
        return list(reversed(self._runs.values()))

    def name_of(self, run_id: str) -> str:
        return run.name if (run := self.get(run_id)) else short_id(run_id)

    def track(self, run_id: str) -> Run:
        if run_id not in self._runs:
            self._runs[run_id] = self.active[run_id] = Run(run_id)
        return self._runs[run_id]

    @property
    def newest(self) -> Run | None:
        """The newest active run, or else the newest."""
        return next(reversed((self.active or self._runs).values()), None)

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
        self._with_trees.append(run)
        if len(self._with_trees) > KEPT_TREES:
            oldest = next(old for old in self._with_trees if old is not self.selected)
            self._with_trees.remove(oldest)
            oldest.forget_tree()
        if len(self._runs) - len(self.active) > KEPT_RUNS:
            done = (old for old in self._runs.values() if not old.active)
            del self._runs[next(old.id for old in done if old is not self.selected)]
