"""The log, which follows its newest line until it is frozen."""

from collections.abc import Sequence

from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import MUTED, Line, column, span
from roboarc_tui.drawing.wording import TONES, clock
from roboarc_tui.model.dashboard import Subject
from roboarc_tui.model.log import LogModel, Note

ROOMY = 90


class EventLog(ListPanel[Note]):
    TITLE = "Log"
    CURSOR_OUTLASTS_FOCUS = False

    @property
    def notebook(self) -> LogModel:
        return self.model.notebook

    def captions(self) -> tuple[str, str]:
        notebook = self.notebook
        title = f"{self.TITLE} /{notebook.filter}" if notebook.filter else self.TITLE
        return (
            title,
            f"FROZEN, {notebook.unseen:,} new; f follows" if notebook.frozen else "following",
        )

    def items(self) -> Sequence[Note]:
        return self.notebook.shown()

    def cursor(self) -> int:
        notes, picked = self.items(), self.notebook.picked
        if picked is not None:
            return next((at for at, note in enumerate(notes) if note is picked), len(notes) - 1)
        return len(notes) - 1

    def select(self, item: Note) -> None:
        self.notebook.freeze()
        self.notebook.picked, self.model.subject = item, Subject.NOTE

    def jump(self, direction: int) -> None:
        if direction > 0:
            self.notebook.follow()
        else:
            super().jump(direction)

    def placeholder(self) -> str:
        return "Nothing matches. Esc drops the filter." if self.notebook.filter else "Nothing yet."

    def row(self, item: Note, width: int) -> Line:
        roomy = width >= ROOMY
        origin = [column(item.run, 7, MUTED), column(item.kind, 22, MUTED)] if roomy else []
        return [
            span(clock(item.ts, precise=roomy) + " ", MUTED),
            *origin,
            column(item.subject, 22 if roomy else 11),
            span(f" {item.text}", TONES[item.tone]),
        ]
