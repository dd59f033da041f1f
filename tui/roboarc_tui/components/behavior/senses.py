"""What the rules see on this tick."""

import math
from collections.abc import Iterator

from roboarc.contracts.senses import Senses
from roboarc_tui.components.panel import TextPanel
from roboarc_tui.components.senses import sense_lines
from roboarc_tui.drawing.lines import Line, span, width_of
from roboarc_tui.drawing.palette import ACTIVE, FAINT, MUTED
from roboarc_tui.drawing.wording import duration

LINGER_S = 1.5


class SenseList(TextPanel):
    TITLE = "Senses"

    def text(self, width: int) -> Iterator[Line]:
        behavior = self.model.behavior
        yield from sense_lines(self.model.senses, width)
        if (view := behavior.view) is None:
            return
        for name in Senses.__struct_fields__:
            value = getattr(view.senses, name)
            if value is not None and value is not False:
                reading = [span(_spell(name, value), ACTIVE)]
            elif name in behavior.last_sensed:
                at, value = behavior.last_sensed[name]
                ago = view.ts - at
                reading = [span(_spell(name, value), ACTIVE if ago < LINGER_S else MUTED)]
                reading.append(span(f" {duration(ago)} ago", MUTED))
            else:
                reading = [span("no", MUTED) if value is False else span("–", FAINT)]
            yield _row(name, reading, width)
        pat = view.pat_state
        phase = pat.phase if pat.availability == "available" else pat.availability
        yield _row("pat phase", [span(phase, MUTED)], width)


def _row(name: str, reading: Line, width: int) -> Line:
    gap = max(min(width - width_of(reading), 17) - len(name), 1)
    return [span(name + " " * gap, MUTED), *reading]


def _spell(name: str, value: object) -> str:
    match value:
        case True:
            return "yes"
        case float() if name == "doa":
            off_ahead = value - math.pi / 2
            side = "ahead" if abs(off_ahead) <= 0.26 else "right" if off_ahead > 0 else "left"
            return f"{value:.2f} {side}"
        case float():
            return f"{value:.3g}"
        case tuple():
            return " ".join(value)
        case _:
            return str(value)
