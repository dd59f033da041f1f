"""The selected run as a live tree, or a preview of the selected workflow."""

from collections.abc import Sequence

from roboarc.contracts.results import State
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing import node_cells as cells
from roboarc_tui.drawing.lines import Line, aligned_right, column, fit, span, spread, width_of
from roboarc_tui.drawing.palette import BAD, GOOD, MUTED, STRONG, badge
from roboarc_tui.drawing.verdict import verdict
from roboarc_tui.drawing.wording import LOOKS, elapsed, look_of
from roboarc_tui.model.dashboard import Model, Subject
from roboarc_tui.model.runs import Row, Run
from roboarc_tui.model.workflows import Offer

WORD_WIDTH, TIME_WIDTH, KIND_WIDTH, ACTIVITY_WIDTH = 9, 10, 25, 27
LEAST_TIMELINE_WIDTH = 12


class RunTree(ListPanel[Row]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._measured: tuple[Sequence[Row], int] = ((), 0)

    def captions(self) -> tuple[str, str]:
        return "Preview" if self._run is None and self.items() else "Run", self.position

    def items(self) -> Sequence[Row]:
        return self.model.tree.rows if self.model.tree else ()

    def cursor(self) -> int:
        return self.model.tree.cursor if self.model.tree else 0

    def select(self, item: Row) -> None:
        if self.model.tree is not None:
            self.model.tree.picked = item.node.id
        self.on_focus()

    def jump(self, direction: int) -> None:
        super().jump(direction)
        if direction > 0 and self.model.tree is not None and self.model.tree.active:
            self.model.tree.picked = None

    def on_focus(self) -> None:
        if self._run is not None:
            self.model.subject = Subject.NODE

    @property
    def _run(self) -> Run | None:
        return None if self.model.previewing else self.model.runs.selected

    def heading(self, width: int) -> list[Line]:
        if self._run is not None:
            lines = _run_heading(self._run, self.model.feed.now(), width)
        elif self.model.offers.selected is not None:
            lines = _offer_heading(self.model.offers.selected)
        else:
            return []
        return [*lines, []] if self.size.height > 14 else lines

    def row(self, item: Row, width: int) -> Line:
        node, run, now = item.node, self._run, self.model.feed.now()
        if run is None:
            name = fit(cells.name(item, LOOKS[State.PENDING]), self._name_width(width // 2))
            return [*name, span(" "), *cells.kind(node)]

        look = cells.look(item, run)
        name = fit(cells.name(item, look), self._name_width(max(width // 2 - 7, 12)))
        room = width - width_of(name) - WORD_WIDTH - TIME_WIDTH - 2
        # The more room there is, the more columns: activity, then kind, then the timeline.
        kind_width = min(room // 2, KIND_WIDTH) if room >= 36 else 0
        timeline_width = room - kind_width - ACTIVITY_WIDTH
        timeline_width = timeline_width if timeline_width >= LEAST_TIMELINE_WIDTH else 0
        room -= kind_width + timeline_width
        activity = cells.waiting(node, run, self.model.board) or cells.activity(node, look, room)
        return [
            *name,
            span(" "),
            *fit(fit(cells.kind(node), kind_width - 1), kind_width),
            *fit(activity or ([] if kind_width else cells.kind(node)), room),
            span(" "),
            column(look.word, WORD_WIDTH, look.style),
            *aligned_right(cells.time(node, run, now), TIME_WIDTH),
            *cells.timeline(node, run, look, now, timeline_width),
        ]

    def _name_width(self, at_most: int) -> int:
        if (rows := self.items()) is not self._measured[0]:
            names = (cells.name(row, LOOKS[State.PENDING]) for row in rows)
            self._measured = (rows, max(map(width_of, names)) + 1)
        return min(self._measured[1], at_most)


def _run_heading(run: Run, now: float, width: int) -> list[Line]:
    look = look_of(run.status, run)
    name = [span(f" {look.glyph} {look.word} ", badge(look.style)), span(f" {run.name}", STRONG)]
    calm = run.status.state in (State.RUNNING, State.SUCCEEDED) and not run.lost
    return [
        spread(name, [span(elapsed(run.status, run, now))], width),
        fit([span(verdict(run, now), MUTED if calm else look.style)], width),
    ]


def _offer_heading(offer: Offer) -> list[Line]:
    if offer.reasons:
        state, hint = span(" ✗ CAN'T RUN ", badge(BAD)), span(offer.reasons[0], BAD)
    else:
        state, hint = span(" ▸ READY ", badge(GOOD)), span("r or enter starts it", MUTED)
    return [[state, span(f" {offer.name}", STRONG)], [hint]]
