"""How late the ticks are, and the state of the bus."""

from roboarc_tui.components.panel import Panel
from roboarc_tui.drawing.lines import Line, span, sparkline, spread
from roboarc_tui.drawing.palette import GOOD, MUTED, PLAIN, WARNING

LEAST_SCALE_MS = 5.0
LATE_MS = 10.0  # Half of a tick at 50 Hz.


class Tick(Panel):
    TITLE = "Tick lateness"

    def draw(self, width: int, height: int) -> list[Line]:
        behavior, room = self.model.behavior, max(width - 2, 1)
        recent = list(behavior.lateness_ms)[-room:]
        worst = max(recent, default=0.0)
        missed = behavior.view.missed_ticks if behavior.view else 0
        graph = sparkline(recent, max(worst, LEAST_SCALE_MS)).rjust(room)
        lines = [
            [span(graph, WARNING if worst > LATE_MS else GOOD)],
            spread(
                [span("max ", MUTED), span(f"{worst:.1f}ms")],
                [span(f"{missed:,}", WARNING if missed else PLAIN), span(" missed", MUTED)],
                room,
            ),
            [span("bus ", MUTED), span(behavior.bus, _BUS_STYLES.get(behavior.bus, WARNING))],
        ]
        return [[span(" "), *line] for line in lines]


_BUS_STYLES = {"off": MUTED, "connected": GOOD}
