"""The engine's recent decisions: rules that fired or held off, intents, and motions."""

from roboarc_tui.components.event_log import EventLog
from roboarc_tui.drawing.lines import Line, column, span
from roboarc_tui.drawing.palette import MUTED
from roboarc_tui.drawing.wording import TONES, clock
from roboarc_tui.model.notebook import Note, Notebook


class Decisions(EventLog):
    TITLE = "Decisions"

    @property
    def notebook(self) -> Notebook:
        return self.model.behavior.decisions

    def placeholder(self) -> str:
        state = self.model.behavior.state
        if state is not None and not (state.rules.react or state.rules.inhibit):
            return "No rule is loaded, so a sense sets off nothing. Start with --rules FILE."
        return super().placeholder()

    def row(self, item: Note, width: int) -> Line:
        roomy = width > 70
        return [
            span(clock(item.ts, precise=roomy) + " ", MUTED),
            column(item.kind, 7 if roomy else 0, MUTED),
            column(item.subject, 24 if roomy else 16),
            span(f" {item.text}", TONES[item.tone]),
        ]
