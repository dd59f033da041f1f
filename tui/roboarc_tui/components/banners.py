"""What the operator must not miss: stale data, alarms, what holds the robot, and prompts."""

from rich.style import Style

from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import Line, fit, span, spread, tinted, wrapped
from roboarc_tui.drawing.palette import ACCENT, BAD, WARNING, badge
from roboarc_tui.model.connection import HostConnection

SHOWN_ALARMS = 3
SHOWN_HOLDS = 2


class Banners(Drawing):
    def draw(self, width: int, height: int) -> list[Line]:
        model, lines = self.model, []
        if isinstance(model.feed, HostConnection) and model.stale:
            why = model.feed.trouble or "the host is silent"
            lines += _banner(f"STALE: {why}. What you see is old. Reconnecting…", WARNING, width)
        alarms = list(model.alarms.values())
        for alarm in alarms[:SHOWN_ALARMS]:
            lines += _banner(f"{alarm.headline}: {alarm.text}", BAD, width, "[a] ack")
        if more := len(alarms[SHOWN_ALARMS:]):
            lines += _banner(f"…and {more} more, which come next", BAD, width)
        holds = model.holds
        for hold in holds[:SHOWN_HOLDS]:
            lines += _banner(f"HELD by {hold.by}: {hold.why}", WARNING, width)
        if others := ", ".join(hold.by for hold in holds[SHOWN_HOLDS:]):
            lines += _banner(f"…and by {others}", WARNING, width)
        if prompts := model.prompts:
            waiting = f" 1 of {len(prompts)}" if len(prompts) > 1 else ""
            key = waiting if model.read_only else f"[w] answer{waiting}"
            text = f"{prompts[0].text} ({' / '.join(prompts[0].choices)})"
            lines += _banner(text, ACCENT, width, key, glyph="?")
        if model.quitting and model.runs.active:
            text = "Quitting: waiting for the runs to stop. Press q again for a stop-all."
            lines += _banner(text, ACCENT, width)
        return lines

    def paint(self) -> None:
        height = len(self.draw(self.app.size.width, 0))
        if height != self.size.height:
            self.styles.height = height
        super().paint()


def _banner(text: str, style: Style, width: int, key: str = "", glyph: str = "!") -> list[Line]:
    first, *rest = wrapped(text, width - len(key) - 5)
    lines = [spread([span(f" {glyph} "), *first], [span(f"{key} ")], width)]
    lines += [fit([span("   "), *line], width) for line in rest[:1]]
    return [tinted(line, badge(style)) for line in lines]
