"""The selected run as a live tree, or a preview of the selected workflow."""

from collections.abc import Sequence
from typing import NamedTuple

from roboarc.contracts.results import State
from roboarc.view.words import cause_of, remarks_of
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing import node_cells as cells
from roboarc_tui.drawing.lines import (
    BAD,
    FAINT,
    GOOD,
    MUTED,
    STRONG,
    Line,
    aligned_right,
    at_most,
    badge,
    cell,
    column,
    fit,
    joined,
    span,
    spread,
    width_of,
    wrapped,
)
from roboarc_tui.drawing.wording import (
    LOOKS,
    SKIPPED,
    StyledLook,
    elapsed,
    inputs_of,
    look_of,
    sentence_of,
)
from roboarc_tui.model.dashboard import Model, Subject
from roboarc_tui.model.offers import Offer
from roboarc_tui.model.runs import Row, TrackedRun

NAME_WIDTH, WORD_WIDTH, TIME_WIDTH, ACTIVITY_WIDTH = 48, 9, 10, 26
LEAST_ACTIVITY_WIDTH, LEAST_TIMELINE_WIDTH = 10, 12
LEAST_GUIDES, LEAST_LABEL = 4, 20
UNCONFIRMED_WIDTH = len("NOT confirmed")
ROOM_FOR_VALUES = 12  # A label grows as its node is given values.
NARROW = 70
MOST_SENTENCE_LINES = 3
_TOLD_BY_THE_GLYPH = [LOOKS[State.PENDING], LOOKS[State.RUNNING], LOOKS[State.SUCCEEDED]]


class Columns(NamedTuple):
    """The widths of the columns that vary. One of width 0 is left out."""

    name: int
    activity: int
    timeline: int


class RunTree(ListPanel[Model, Row]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._rows: Sequence[Row] = ()
        self._widest: tuple[object, int] = (None, 0)
        self._cursor = self._deepest = 0

    def draw(self, width: int, height: int) -> list[Line]:
        rows, titles = self.items(), self.model.titles
        if rows is not self._rows or titles is not self._widest[0]:  # Scrolling moves no column.
            names = (len(row.guides) + width_of(self._label(row, SKIPPED)) for row in rows)
            self._widest = (titles, max(names, default=0) + 2)
            self._deepest = max((len(row.guides) for row in rows), default=0)
        self._rows, self._cursor = rows, self.cursor()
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
            lines = _run_heading(self._run, self.model, width, is_tall=self.size.height > 14)
        elif self.model.offers.selected is not None:
            lines = _offer_heading(self.model.offers.selected)
        else:
            return []
        return [*lines, []] if self.size.height > 14 else lines

    def row(self, item: Row, width: int) -> Line:
        node, run, now = item.node, self._run, self.model.source.now()
        if run is None:
            return self._name_cell(item, LOOKS[State.PENDING], width)
        look, time = cells.look(item, run), cells.time(node, run, now)
        if width < NARROW:  # There is no room for columns.
            word = [] if look in _TOLD_BY_THE_GLYPH else [span(look.word, look.style)]
            state = joined([word, time if width_of(time) else []], " ")
            room = width - width_of(state) - 1
            least = UNCONFIRMED_WIDTH if node.status.unconfirmed else LEAST_ACTIVITY_WIDTH
            left = max(min(self._widest[1], room - least), room // 2)
            return spread(self._cells(item, run, look, left, room), state, width)
        columns = self._columns(width)
        room = columns.name + columns.activity
        return [
            *cell(self._cells(item, run, look, columns.name, room), room),
            column(look.word, WORD_WIDTH, look.style),
            *aligned_right(time, TIME_WIDTH),
            *cells.timeline(node, run, look, now, columns.timeline),
        ]

    def _cells(self, row: Row, run: TrackedRun, look: StyledLook, left: int, width: int) -> Line:
        """Return a row's name in `left` cells, and its activity. With none, the name has all."""
        activity = cells.waiting(row.node, run, self.model.board) or cells.activity(
            row.node, run.status, self.model.titles, look, width - left
        )
        if not activity:
            return self._name_cell(row, look, width)
        return [*cell(self._name_cell(row, look, left - 1), left - 1), *activity]

    def _label(self, row: Row, look: StyledLook) -> Line:
        tree = self.model.tree
        assert tree is not None
        return cells.label(row, tree.view.status, self.model.titles, look)

    def _name_cell(self, row: Row, look: StyledLook, width: int) -> Line:
        """Return a row's guides and label. In a deep tree, narrow the guides, and then cut them."""
        guides, depth = row.guides, len(self._rows[self._cursor].ancestors)
        room = max(self.size.width // 2 - LEAST_LABEL, LEAST_GUIDES)
        if self._deepest > room + LEAST_GUIDES:
            guides = guides[::2]
            if (cut := depth - room) > 0 and guides:
                guides = "‹" + guides[cut + 1 :]
            if len(guides) > (most := max(width - LEAST_LABEL, room)):
                guides = "‹" + guides[1 - most :]
        return [span(guides, FAINT), span(f"{look.glyph} ", look.style), *self._label(row, look)]

    def _columns(self, width: int) -> Columns:
        """Share the width among the columns. The name comes first, the timeline last."""
        room = width - WORD_WIDTH - TIME_WIDTH - 1
        name = min(
            self._widest[1] + ROOM_FOR_VALUES, max(room // 2, min(room * 2 // 3, NAME_WIDTH))
        )
        spare = room - name - ACTIVITY_WIDTH
        timeline = max(spare * 2 // 3, LEAST_TIMELINE_WIDTH) if spare >= LEAST_TIMELINE_WIDTH else 0
        return Columns(name, room - name - timeline, timeline)


def _run_heading(run: TrackedRun, model: Model, width: int, *, is_tall: bool) -> list[Line]:
    status, look = run.status, look_of(run.status, run)
    name = [span(f" {look.glyph} {look.word} ", badge(look.style)), span(f" {run.name}", STRONG)]
    calm = status.state in (State.RUNNING, State.SUCCEEDED) and not run.lost
    sentence, style = sentence_of(run, model), MUTED if calm else look.style
    lines = [[span(sentence, style)]]
    if status.in_queue or status.error:  # Its tree stands still, and this says why.
        lines = at_most(MOST_SENTENCE_LINES, list(wrapped(sentence, width, style)), width)
    inputs = inputs_of(run) if is_tall else ""
    remarks = (inputs, " ".join(remarks_of(status)), cause_of(status.canceled_by))
    lines += [[span(remark, MUTED)] for remark in remarks if remark]
    title = spread(name, [span(elapsed(status, run, model.source.now()))], width)
    return [title, *(fit(line, width) for line in lines)]


def _offer_heading(offer: Offer) -> list[Line]:
    if offer.reasons:
        state, hint = span(" ✗ CAN'T RUN ", badge(BAD)), span(offer.reasons[0], BAD)
    else:
        state, hint = span(" ▸ READY ", badge(GOOD)), span("r starts it", MUTED)
    return [[state, span(f" {offer.name}", STRONG)], [hint]]
