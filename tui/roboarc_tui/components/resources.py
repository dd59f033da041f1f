"""The resources with their owners. Quarantined ones come first, and say why."""

from collections.abc import Sequence

from roboarc.contracts.resources import Resource
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import Line, fit, span, spread, wrapped
from roboarc_tui.drawing.palette import ACTIVE, BAD, MUTED
from roboarc_tui.drawing.wording import UNCONFIRMED
from roboarc_tui.model.dashboard import Subject


class Resources(ListPanel[Resource]):
    TITLE = "Resources"
    CURSOR_OUTLASTS_FOCUS = False

    def paint(self) -> None:
        self.shrink_to(len(self.items()) + len(self.footing(self.size.width - 2)))
        super().paint()

    def items(self) -> Sequence[Resource]:
        return self.model.resources

    def cursor(self) -> int:
        return self.items().index(self.model.resource) if self.model.resource else 0

    def select(self, item: Resource) -> None:
        self.model.picked_resource = item.name
        self.on_focus()

    def on_focus(self) -> None:
        self.model.subject = Subject.RESOURCE

    def placeholder(self) -> str:
        return "None."

    def row(self, item: Resource, width: int) -> Line:
        if item.quarantine is not None:
            style = UNCONFIRMED.style
            return spread([span(f"! {item.name}", style)], [span("QUARANTINED", style)], width)
        if item.owner is not None:
            held = [span("● ", ACTIVE), span(item.name), span(" ← ", MUTED)]
            run = f" of {self.model.runs.name_of(item.owner.run_id)}" if width > 30 else ""
            return fit([*held, span(item.owner.node_id, ACTIVE), span(run, MUTED)], width)
        if mission := self.model.runs.mission_on(item.name):
            kept = f"kept by {mission.name}" if width > 30 else "kept"
            return fit([span("○ ", ACTIVE), span(item.name), span(f" {kept}", MUTED)], width)
        return spread([span("○ ", MUTED), span(item.name)], [span("free", MUTED)], width)

    def footing(self, width: int) -> list[Line]:
        resource = self.model.resource
        if resource is None or (cause := resource.quarantine) is None or self.size.height < 3:
            return []
        return list(wrapped(f"{cause.code} at node {cause.node_id}", width, BAD))
