"""The traces of a folder, newest first."""

from collections.abc import Sequence

from roboarc.contracts.results import State
from roboarc.trace_folder import TraceSummary
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import Line, column, span, spread
from roboarc_tui.drawing.palette import MUTED
from roboarc_tui.drawing.wording import LOOKS, UNCONFIRMED, UNKNOWN, Look, day_or_time
from roboarc_tui.sources.drawable import drawable_time


class Traces(ListPanel[TraceSummary]):
    TITLE = "Traces"

    def items(self) -> Sequence[TraceSummary]:
        return self.model.traces

    def cursor(self) -> int:
        return self.model.picked_trace

    def select(self, item: TraceSummary) -> None:
        self.model.picked_trace = self.model.traces.index(item)

    def row(self, item: TraceSummary, width: int) -> Line:
        look = _look(item)
        name = [span(f"{look.glyph} ", look.style), span(item.workflow_id or item.path.name)]
        try:
            when = day_or_time(drawable_time(item.started_at))
        except ValueError:
            when = ""
        word = [column(look.word, 9, look.style)] if width > 30 else []
        return spread(name, [*word, span(f"{when:>7}", MUTED)], width)


def _look(trace: TraceSummary) -> Look:
    if trace.error is not None and trace.error.unconfirmed:
        return UNCONFIRMED
    return LOOKS[State(trace.state)] if trace.state in list(State) else UNKNOWN
