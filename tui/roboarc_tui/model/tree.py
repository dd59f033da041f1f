"""A run's nodes as rows: which are folded away, and which deserves the operator's eye."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.run_view import NodeView, RunView
from roboarc.contracts.trace import TraceRecord
from roboarc.contracts.workflow import CallNode


class Row(NamedTuple):
    """A node's place in the drawn tree."""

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
    def __init__(self, view: RunView) -> None:
        self.view = view
        self.picked: str | None = None  # The operator's choice, which stops the following.
        self.active: dict[str, NodeView] = {}
        self._followed = ""
        self._last_failure: tuple[ErrorInfo | None, str] = (None, "")
        self._folds: dict[str, bool] = {}  # As the operator has set them.
        self._unfolded: dict[str, Row] = {}
        self._calls: list[NodeView] = []
        self._folded: Set[str] | None = None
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
        """The same list for as long as no fold opens or closes."""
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
        """Of the cursor's node or, if that has no children, of its parent."""
        if not self.rows:
            return
        row = self.rows[self.cursor]
        if node := row.node if row.node.children else next(reversed(row.ancestors), None):
            self.picked, self._folds[node.id] = node.id, not row.hidden

    def follow_failure(self) -> None:
        """Go to the node in which the latest failure began."""
        self.picked = None
        if self.view.status.error is None:  # Or else the run's end has named it.
            self._followed = self._last_failure[1]

    def _to_fold(self) -> set[str]:
        """A call is folded unless it is at work or has failed. No fold hides the cursor."""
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
