"""The top line: which robot, how fresh the data is, the latch, and how many alarms there are."""

from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import Line, joined, span, spread
from roboarc_tui.drawing.palette import ACCENT, ACTIVE, BAD, GOOD, MUTED, STRONG, WARNING, badge
from roboarc_tui.drawing.wording import duration
from roboarc_tui.model.connection import Health, HostConnection


class Header(Drawing):
    def draw(self, width: int, height: int) -> list[Line]:
        model, feed = self.model, self.model.feed
        active, queued = len(model.runs.under_way), len(model.runs.queue)
        robot = joined(
            [
                [span(model.profile, STRONG)] if model.profile else [],
                [span("read-only", WARNING)]
                if model.read_only and isinstance(feed, HostConnection)
                else [],
                [span(f"{active} active", ACTIVE)] if active else [],
                [span(f"{queued} waiting", MUTED)] if queued else [],
            ]
        )
        if isinstance(feed, HostConnection):
            state = [*_freshness(feed), span("  "), *self._latch()]
        else:
            state = [span(feed.name[-32:], MUTED), span("  "), span(" REPLAY ", badge(ACTIVE))]
        return [spread([span(" RoboArc ", badge(ACCENT)), span(" "), *robot], state, width)]

    def _latch(self) -> Line:
        status, live = self.model.status, self.model.status_is_live
        count = len(status.alarms) if status else 0
        words = f" ! {count} ALARM{'S' * (count > 1)} "
        alarms = [span(words, badge(BAD)), span(" ")] if count else []
        if status is None or not live:
            return [*alarms, span("stop-all ? ", MUTED)]
        if status.stopped:
            return [*alarms, span(" ■ STOP-ALL LATCHED ", badge(BAD))]
        return [*alarms, span("stop-all off ", MUTED)]


def _freshness(link: HostConnection) -> Line:
    match health := link.health:
        case Health.LIVE:  # A figure that raced between heartbeats would only draw the eye.
            age = "<1s" if link.age < 1 else duration(link.age)
            return [span("● live", GOOD), span(f" {age} old", MUTED)]
        case Health.STALE:
            return [span(f" ○ STALE {duration(link.age)} old ", badge(WARNING))]
        case _:
            return [span(f"◌ {health}", WARNING)]
