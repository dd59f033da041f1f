"""The top line: which robot, how fresh the data is, and the stop-all latch."""

from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import Line, joined, span, spread
from roboarc_tui.drawing.palette import ACCENT, ACTIVE, BAD, GOOD, MUTED, STRONG, WARNING, badge
from roboarc_tui.drawing.wording import duration
from roboarc_tui.model.link import Health, Link


class Header(Drawing):
    def draw(self, width: int, height: int) -> list[Line]:
        model, feed = self.model, self.model.feed
        active = len(model.runs.active)
        robot = joined(
            [
                [span(model.profile, STRONG)] if model.profile else [],
                [span("read-only", WARNING)] if model.read_only and isinstance(feed, Link) else [],
                [span(f"{active} active", ACTIVE)] if active else [],
            ]
        )
        if isinstance(feed, Link):
            state = [*_freshness(feed), span("  "), *self._latch(feed)]
        else:
            state = [span(feed.name[-32:], MUTED), span("  "), span(" REPLAY ", badge(ACTIVE))]
        return [spread([span(" RoboArc ", badge(ACCENT)), span(" "), *robot], state, width)]

    def _latch(self, link: Link) -> Line:
        if self.model.board.stopped:
            return [span(" ■ STOP-ALL LATCHED ", badge(BAD))]
        return [span(f"stop-all {'off' if link.health is Health.LIVE else '?'} ", MUTED)]


def _freshness(link: Link) -> Line:
    match health := link.health:
        case Health.LIVE:  # A figure that raced between heartbeats would only draw the eye.
            age = "<1s" if link.age < 1 else duration(link.age)
            return [span("● live", GOOD), span(f" {age} old", MUTED)]
        case Health.STALE:
            return [span(f" ○ STALE {duration(link.age)} old ", badge(WARNING))]
        case _:
            return [span(f"◌ {health}", WARNING)]
