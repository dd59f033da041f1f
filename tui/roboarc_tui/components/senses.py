"""The robot's own senses, and its interlocks."""

from collections.abc import Iterator

from roboarc.contracts.senses import SenseView
from roboarc_tui.components.panel import TextPanel
from roboarc_tui.drawing.lines import Line, span, spread, width_of
from roboarc_tui.drawing.palette import ACTIVE, BAD, GOOD, WARNING
from roboarc_tui.drawing.wording import reading


class SensePanel(TextPanel):
    TITLE = "Senses"
    LEAST_ROWS = 1

    def wanted(self) -> bool:
        return bool(self.model.senses.senses or self.model.senses.interlocks)

    def paint(self) -> None:
        self.shrink_to(len(self.model.senses.senses) + len(self.model.senses.interlocks))
        super().paint()

    def text(self, width: int) -> Iterator[Line]:
        return sense_lines(self.model.senses, width)


def sense_lines(view: SenseView, width: int) -> Iterator[Line]:
    """An interlock that fails comes first, so that a short panel shows it."""
    for interlock in view.interlocks:
        if not interlock.holds:
            yield spread([span(f"! {interlock.id}", BAD)], [span("TRIPPED", BAD)], width)
    for name, sense in view.senses.items():
        known = sense.value is not None
        value = [span(reading(sense.value), ACTIVE) if known else span("unknown", WARNING)]
        if width_of(value) > width // 2:  # A long text gives way to the name.
            yield [span(f"{name} "), *value]
        else:
            yield spread([span(name)], value, width)
    for interlock in view.interlocks:
        if interlock.holds:
            yield spread([span("✓ ", GOOD), span(interlock.id)], [span("clear", GOOD)], width)
