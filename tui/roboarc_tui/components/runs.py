"""The runs: those under way, then the queue in its order, then the history."""

import re
from collections.abc import Sequence

from roboarc.contracts.results import State
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import Line, column, span, spread
from roboarc_tui.drawing.palette import MUTED
from roboarc_tui.drawing.wording import day_or_time, elapsed, look_of
from roboarc_tui.model.dashboard import Model, Subject
from roboarc_tui.model.runs import Run


class RunList(ListPanel[Run]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._turns: dict[Run, int] = {}

    def captions(self) -> tuple[str, str]:
        return f"Runs: {len(self._turns)} queued" if self._turns else "Runs", self.position

    def draw(self, width: int, height: int) -> list[Line]:
        queued = (run for run in self.model.runs.queue if run.status.state is State.QUEUED)
        self._turns = {run: turn for turn, run in enumerate(queued, 1)}
        return super().draw(width, height)

    def wanted(self) -> bool:
        return not self.model.traces

    def items(self) -> Sequence[Run]:
        return self.model.runs.listed()

    def cursor(self) -> int:
        selected = self.model.runs.selected
        return self.items().index(selected) if selected else 0

    def select(self, item: Run) -> None:
        runs = self.model.runs
        runs.selected, runs.pinned = item, item is not runs.newest
        self.model.subject = Subject.RUN

    def on_focus(self) -> None:
        if self.model.runs.selected is None:  # The history selects nothing by itself.
            self.move(0)
        self.model.subject = Subject.RUN

    def placeholder(self) -> str:
        return "None yet."

    def row(self, item: Run, width: int) -> Line:
        look, took = look_of(item.status, item), elapsed(item.status, item, self.model.feed.now())
        if item.awaits_turn:
            took = f"#{self._turns[item]}" if item in self._turns else ""
        if width > 30:
            if not item.active and item.status.started_at:
                took = day_or_time(item.status.started_at)
            name, facts = item.name, [column(look.word, 9, look.style), span(f"{took:>7}", MUTED)]
        else:
            name = str(item.status.started.get("workflow_id", item.name))
            facts = [span(look.word, look.style), span(f" {_largest_unit(took):>3}", MUTED)]
        return spread([span(f"{look.glyph} ", look.style), span(name)], facts, width)


def _largest_unit(duration: str) -> str:
    return re.sub(r"\.\d|(?<=[mh]).*", "", duration)
