"""What the operator must not miss: a bad link, the host's verdict and alarms, and prompts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.style import Style

from roboarc.contracts.events import Prompt
from roboarc.contracts.status import Alarm, Status, Verdict
from roboarc.view.cards import time_left
from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import (
    ACCENT,
    BAD,
    STOPPED,
    WARNING,
    Line,
    at_most,
    badge,
    fit,
    span,
    spread,
    tinted,
    wrapped,
)
from roboarc_tui.drawing.wording import TONES, limit
from roboarc_tui.model.connection import HostConnection
from roboarc_tui.model.dashboard import Model

SHOWN_WARNINGS = 2
MOST_LINES = 4  # Of one banner.

VERDICT_LOOKS: dict[Verdict | None, tuple[str, Style]] = {
    "requested": ("◐", WARNING),
    "confirmed": ("■", STOPPED),
    "reported": ("■", WARNING),
    "released": ("■", WARNING),
}


class Banner(NamedTuple):
    """One message across the screen. `key` is the hint at its right edge."""

    text: str
    style: Style
    key: str = ""
    glyph: str = "!"

    def lines(self, width: int, most: int) -> list[Line]:
        """Wrap the banner into at most `most` lines."""
        room = width - len(self.key) - 6
        rows = at_most(most, list(wrapped(self.text, room)), room)
        lines = [spread([span(f" {self.glyph} "), *rows[0]], [span(f"{self.key} ")], width)]
        lines += [fit([span("   "), *row], width) for row in rows[1:]]
        return [tinted(line, self.style) for line in lines]


def fitted(banners: Sequence[Banner], width: int, room: int) -> list[Line]:
    """Return the banners' lines. Texts are shortened until they fit `room`, or have a line each."""
    for most in range(MOST_LINES, 0, -1):
        lines = [line for each in banners for line in each.lines(width, most)]
        if len(lines) <= room:
            break
    return lines


class Banners(Drawing[Model]):
    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the banners in up to half of the screen. Shorten texts before dropping any."""
        room, status = self.app.size.height // 2, self.model.status
        fleet = [
            Banner(text, badge(TONES[tone]), glyph=" ") for text, tone in self.model.fleet_notices
        ]
        above = [*fleet, *self._link(), *self._verdict(status)]
        below = [*self._latch(status), *self._warnings(), *self._mishaps(), *self._requests()]
        alarms = self._alarms(status.alarms if status else [], room - len(above) - len(below))
        return fitted([*above, *alarms, *below], width, room)

    def paint(self) -> None:
        height = len(self.draw(self.app.size.width, 0))
        if height != self.size.height:
            self.styles.height = height
        super().paint()

    def _link(self) -> Iterator[Banner]:
        model, link = self.model, self.model.source
        if not isinstance(link, HostConnection):
            return
        if model.stale:
            why = link.trouble or "the host is silent"
            yield Banner(f"STALE: {why}. What you see is old. Reconnecting…", badge(WARNING))
        elif why := next(iter(link.failed_requests.values()), ""):
            yield Banner(f"Requests FAIL, so a key may do nothing: {why}", badge(WARNING))
        key = "" if model.warnings or model.unseen_mishaps else "[a] give up"
        for each in model.undelivered:
            text = f"{each.stop.not_delivered}: {each.trouble}. Still trying."
            yield Banner(text, badge(BAD), key)

    def _verdict(self, status: Status | None) -> Iterator[Banner]:
        if status is None or not status.headline:
            return
        text = f"{status.headline}. {status.detail}"
        glyph, style = VERDICT_LOOKS.get(status.verdict, ("!", BAD))
        if self.model.status_is_live:
            yield Banner(text, badge(style), glyph=glyph)
        else:
            yield Banner(f"Last heard: {text}", WARNING, glyph="?")

    def _alarms(self, alarms: Sequence[Alarm], room: int) -> list[Banner]:
        """Return a banner for each alarm that fits, and a last one that names the rest."""
        fitting = len(alarms) if len(alarms) <= max(room, 1) else max(room - 1, 1)
        texts = [(f"{each.headline}: {each.text}", bool(each.release)) for each in alarms[:fitting]]
        if rest := alarms[fitting:]:
            names = ", ".join(each.release or each.text for each in rest)
            texts.append((f"…and {len(rest)} more: {names}", any(each.release for each in rest)))
        key = self._key("[l] release" if self.model.role == "full" else "ask a supervisor")
        return [Banner(text, badge(BAD), key if releasable else "") for text, releasable in texts]

    def _latch(self, status: Status | None) -> Iterator[Banner]:
        if status is None or not self.model.status_is_live:
            return
        if status.stopped and status.resume_refusal:
            yield Banner(" ".join(status.causes), WARNING, glyph=" ")
            yield Banner(f"No resume yet: {status.resume_refusal}", WARNING, glyph=" ")
        elif status.stopped and not self.model.resumable:
            yield Banner(" ".join([*status.causes, "A supervisor can resume."]), WARNING, glyph=" ")
        elif status.stopped:
            text = " ".join([*status.causes, "A resume would work."])
            yield Banner(text, WARNING, self._key("[u] resume"), " ")
        if status.standstill:
            key = self._key("[u] resume") if self.model.resumable else ""
            yield Banner(f"Rules are held: {status.standstill}", STOPPED, key, "‖")

    def _warnings(self) -> Iterator[Banner]:
        warnings = list(self.model.warnings.values())
        for text in warnings[:SHOWN_WARNINGS]:
            yield Banner(text, badge(BAD), "[a] ack")
        if more := len(warnings[SHOWN_WARNINGS:]):
            yield Banner(f"…and {more} more, which come next", badge(BAD))

    def _mishaps(self) -> Iterator[Banner]:
        if keys := self.model.unseen_mishaps:
            count = f" 1 of {len(keys)}" if len(keys) > 1 else ""
            key = "" if self.model.warnings else f"[a] seen{count}"
            yield Banner(self.model.mishaps[keys[0]], WARNING, key, "✗")

    def _requests(self) -> Iterator[Banner]:
        model = self.model
        if prompts := model.prompts:
            waiting = f" 1 of {len(prompts)}" if len(prompts) > 1 else ""
            text = f"{prompts[0].text} ({' / '.join(prompts[0].choices)})"
            key = f"{_time_left(prompts[0], model)} {self._key('[w] answer')}{waiting}".strip()
            yield Banner(text, badge(ACCENT), key, "?")
        if model.quitting and model.runs.to_end:
            text = "Quitting: waiting for the runs to stop. Press q again for a stop-all."
            yield Banner(text, badge(ACCENT))

    def _key(self, hint: str) -> str:
        return "" if self.model.read_only else hint


def _time_left(prompt: Prompt, model: Model) -> str:
    run = model.runs.get(prompt.run_id)
    if not (run and run.tree and (timer := time_left(prompt.node_id, run.tree.view))):
        return ""
    passed = 0.0 if timer.since is None else model.source.now() - timer.since
    return f"{limit(1000 * max(int(timer.seconds - passed), 0))} left"
