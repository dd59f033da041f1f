"""The selected run as a live tree, or a preview of the selected workflow."""

from collections.abc import Sequence
from typing import NamedTuple

from roboarc.contracts.results import State
from roboarc.view.words import Names, cause_of, remarks_of
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing import node_cells as cells
from roboarc_tui.drawing.lines import (
    BAD,
    GOOD,
    MUTED,
    STRONG,
    Line,
    aligned_right,
    badge,
    cell,
    column,
    fit,
    span,
    spread,
    width_of,
    wrapped,
)
from roboarc_tui.drawing.wording import LOOKS, StyledLook, elapsed, look_of, sentence_of
from roboarc_tui.model.dashboard import Model, Offer, Subject
from roboarc_tui.model.runs import Row, TrackedRun

WORD_WIDTH, TIME_WIDTH, KIND_WIDTH, ACTIVITY_WIDTH = 9, 10, 26, 26
LEAST_ACTIVITY_WIDTH, LEAST_TIMELINE_WIDTH = 18, 12
LEAST_GUIDES = 4
MOST_SENTENCE_LINES = 3


class Columns(NamedTuple):
    """The widths of the columns that vary. One of width 0 is left out."""

    name: int
    kind: int
    activity: int
    timeline: int


class RunTree(ListPanel[Row]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._rows: Sequence[Row] = ()
        self._widths = (0, 0)
        self._cursor = 0

    def draw(self, width: int, height: int) -> list[Line]:
        if (rows := self.items()) is not self._rows:
            self._rows, self._widths = rows, _widest(rows)
        self._cursor = self.cursor()
        return super().draw(width, height)

    def captions(self) -> tuple[str, str]:
        return "Preview" if self._run is None and self.items() else "Run", self.position

    def items(self) -> Sequence[Row]:
        return self.model.tree.rows if self.model.tree else ()

    def cursor(self) -> int:
        return self.model.tree.cursor if self.model.tree else 0

    def select(self, item: Row) -> None:
        if self.model.tree is not None:
            self.model.tree.picked = item.node.id
            self.model.runs.pinned |= self._run is not None
        self.on_focus()

    def jump(self, direction: int) -> None:
        super().jump(direction)
        if direction > 0 and self.model.tree is not None and self.model.tree.active:
            self.model.tree.picked, self.model.runs.pinned = None, False

    def fold(self) -> None:
        if self.model.tree is not None and self.items():
            self.model.tree.toggle_fold()
            self.select(self.items()[self.cursor()])

    def on_focus(self) -> None:
        if self._run is not None:
            self.model.subject = Subject.NODE

    @property
    def _run(self) -> TrackedRun | None:
        return None if self.model.previewing else self.model.runs.selected

    def heading(self, width: int) -> list[Line]:
        if self._run is not None:
            now, names = self.model.source.now(), self.model.runs.known_name
            lines = _run_heading(self._run, now, names, width)
        elif self.model.offers.selected is not None:
            lines = _offer_heading(self.model.offers.selected)
        else:
            return []
        return [*lines, []] if self.size.height > 14 else lines

    def row(self, item: Row, width: int) -> Line:
        node, run, now = item.node, self._run, self.model.source.now()
        if run is None:
            return self._preview_row(item, width)
        columns, look = self._columns(width), cells.look(item, run)
        activity = (
            cells.waiting(node, run, self.model.board)
            or cells.activity(node, look, columns.activity)
            or (cells.values(node) if columns.kind else cells.kind(node))
        )
        name = self._name_cell(item, look, columns.name)
        # With no column between them, a name that is too long takes room from the activity.
        extra = 0 if columns.kind else min(max(width_of(name) - columns.name, 0), columns.activity)
        return [
            *fit(name, columns.name + extra),
            span(" "),
            *cell(cells.kind(node), columns.kind),
            *fit(activity, columns.activity - extra),
            span(" "),
            column(look.word, WORD_WIDTH, look.style),
            *aligned_right(cells.time(node, run, now), TIME_WIDTH),
            *cells.timeline(node, run, look, now, columns.timeline),
        ]

    def _preview_row(self, item: Row, width: int) -> Line:
        name, kind = self._widths
        name = min(name, width * 2 // 3)
        return [
            *cell(self._name_cell(item, LOOKS[State.PENDING], name), name),
            *cell(cells.kind(item.node), kind),
            *(cells.values(item.node) if width - name - kind >= LEAST_ACTIVITY_WIDTH else ()),
        ]

    def _name_cell(self, row: Row, look: StyledLook, width: int) -> Line:
        """Return a row's guides and name. If room is short, narrow the guides, then cut them."""
        guides = row.guides
        if self._widths[0] > width:
            cursor = self._rows[self._cursor]
            room = max(width - len(cells.label(cursor)) - 2, LEAST_GUIDES)
            guides = guides[::2]
            if (cut := len(cursor.ancestors) - room) > 0 and guides:
                guides = "‹" + guides[cut + 1 :]
            if len(guides) > (most := max(width - len(cells.label(row)) - 2, room)):
                guides = "‹" + guides[1 - most :]
        return cells.name(row, guides, look)

    def _columns(self, width: int) -> Columns:
        """Share the width among the columns. The activity comes first, the timeline last."""
        name, kind = self._widths
        room = width - WORD_WIDTH - TIME_WIDTH - 1
        name = min(name, max(room * 2 // 3, 12))
        room -= name + 1
        kind = min(kind, KIND_WIDTH) if room >= min(kind, KIND_WIDTH) + LEAST_ACTIVITY_WIDTH else 0
        room -= kind + 1 if kind else 0
        spare = room - ACTIVITY_WIDTH
        timeline = max(spare * 2 // 3, LEAST_TIMELINE_WIDTH) if spare >= LEAST_TIMELINE_WIDTH else 0
        return Columns(name, kind, room - timeline, timeline)


def _widest(rows: Sequence[Row]) -> tuple[int, int]:
    """Return the widths that all names and all kinds need, so that scrolling moves no column."""
    name = max((len(row.guides) + len(cells.label(row)) for row in rows), default=0)
    kind = max((len(row.node.summary) + len(row.node.role) for row in rows), default=0)
    return name + 3, kind + 2


def _run_heading(run: TrackedRun, now: float, names: Names, width: int) -> list[Line]:
    look = look_of(run.status, run)
    name = [span(f" {look.glyph} {look.word} ", badge(look.style)), span(f" {run.name}", STRONG)]
    calm = run.status.state in (State.RUNNING, State.SUCCEEDED) and not run.lost
    sentence, style = sentence_of(run, now, names), MUTED if calm else look.style
    lines = [[span(sentence, style)]]
    if run.status.in_queue:  # Its tree stands still, and this says what it waits for.
        lines = list(wrapped(sentence, width, style))[:MOST_SENTENCE_LINES]
    remarks = (" ".join(remarks_of(run.status)), cause_of(run.status.canceled_by))
    lines += [[span(remark, MUTED)] for remark in remarks if remark]
    title = spread(name, [span(elapsed(run.status, run, now))], width)
    return [title, *(fit(line, width) for line in lines)]


def _offer_heading(offer: Offer) -> list[Line]:
    if offer.reasons:
        state, hint = span(" ✗ CAN'T RUN ", badge(BAD)), span(offer.reasons[0], BAD)
    else:
        state, hint = span(" ▸ READY ", badge(GOOD)), span("r starts it", MUTED)
    return [[state, span(f" {offer.name}", STRONG)], [hint]]
