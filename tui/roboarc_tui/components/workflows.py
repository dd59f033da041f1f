"""The workflows on offer, each marked as runnable here or not."""

from collections.abc import Sequence

from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import Line, span, spread, width_of
from roboarc_tui.drawing.palette import BAD, GOOD, MUTED
from roboarc_tui.model.connection import HostConnection
from roboarc_tui.model.dashboard import Subject
from roboarc_tui.model.workflows import Offer


class Workflows(ListPanel[Offer]):
    TITLE = "Workflows"

    def wanted(self) -> bool:
        return isinstance(self.model.feed, HostConnection) and not self.model.read_only

    def paint(self) -> None:
        self.shrink_to(len(self.items()))
        super().paint()

    def items(self) -> Sequence[Offer]:
        return self.model.offers.listed

    def cursor(self) -> int:
        return self.model.offers.cursor

    def select(self, item: Offer) -> None:
        self.model.offers.picked = item.path
        self.model.subject = Subject.WORKFLOW

    def placeholder(self) -> str:
        if not self.model.offers.looked:
            return "Asking the host…"
        return "None. Name some with `roboarc tui FILE` or `roboarc tui FOLDER`."

    def row(self, item: Offer, width: int) -> Line:
        if item.reasons:
            name, note = [span("✗ ", BAD), span(item.name, MUTED)], [span("can't run", BAD)]
        else:
            asks = item.workflow is not None and item.workflow.inputs
            name, note = (
                [span("▸ ", GOOD), span(item.name)],
                [span("inputs", MUTED)] if asks else [],
            )
        return spread(name, note, width) if width > 30 or width_of(name + note) < width else name
