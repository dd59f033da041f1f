"""The runs, newest first."""

import re
from collections.abc import Sequence

from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import Line, column, span, spread
from roboarc_tui.drawing.palette import MUTED
from roboarc_tui.drawing.wording import elapsed, look_of
from roboarc_tui.model.dashboard import Subject
from roboarc_tui.model.runs import Run


class RunList(ListPanel[Run]):
    TITLE = "Runs"

    def items(self) -> Sequence[Run]:
        return self.model.runs.newest_first()

    def cursor(self) -> int:
        selected = self.model.runs.selected
        return self.items().index(selected) if selected else 0

    def select(self, item: Run) -> None:
        runs = self.model.runs
        runs.selected, runs.pinned = item, item is not runs.newest
        self.model.subject = Subject.RUN

    def on_focus(self) -> None:
        self.model.subject = Subject.RUN

    def placeholder(self) -> str:
        return "None yet."

    def row(self, item: Run, width: int) -> Line:
        look, took = look_of(item.status, item), elapsed(item.status, item, self.model.feed.now())
        if width > 30:
            name, facts = item.name, [column(look.word, 9, look.style), span(f"{took:>7}", MUTED)]
        else:
            name = str(item.status.started.get("workflow_id", item.name))
            facts = [span(look.word, look.style), span(f" {_largest_unit(took):>3}", MUTED)]
        return spread([span(f"{look.glyph} ", look.style), span(name)], facts, width)


def _largest_unit(duration: str) -> str:
    return re.sub(r"\.\d|(?<=[mh]).*", "", duration)
