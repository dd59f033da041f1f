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
    def log_model(self) -> LogModel:
        return self.model.log

    def captions(self) -> tuple[str, str]:
        log = self.log_model
        title = f"{self.TITLE} /{log.filter}" if log.filter else self.TITLE
        return (
            title,
            f"FROZEN, {log.unseen:,} new; f follows" if log.frozen else "following",
        )

    def items(self) -> Sequence[Note]:
        return self.log_model.shown()

    def cursor(self) -> int:
        notes, picked = self.items(), self.log_model.picked
        if picked is not None:
            return next((at for at, note in enumerate(notes) if note is picked), len(notes) - 1)
        return len(notes) - 1

    def select(self, item: Note) -> None:
        self.log_model.freeze()
        self.log_model.picked, self.model.subject = item, Subject.NOTE

    def jump(self, direction: int) -> None:
        if direction > 0:
            self.log_model.follow()
        else:
            super().jump(direction)

    def placeholder(self) -> str:
        return "Nothing matches. Esc drops the filter." if self.log_model.filter else "Nothing yet."

    def row(self, item: Note, width: int) -> Line:
        roomy = width >= ROOMY
        origin = [column(item.run, 7, MUTED), column(item.kind, 22, MUTED)] if roomy else []
        return [
            span(clock(item.ts, precise=roomy) + " ", MUTED),
            *origin,
            column(item.subject, 22 if roomy else 11),
            span(f" {item.text}", TONES[item.tone]),
        ]
