"""The lines around the panels: the header, the status line and the footer."""

import math
from collections.abc import Callable

from roboarc.contracts.text import clip
from roboarc.view.words import Tone
from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import (
    ACCENT,
    ACTIVE,
    BAD,
    FAINT,
    GOOD,
    KEY,
    MUTED,
    STRONG,
    WARNING,
    Line,
    aligned_right,
    badge,
    joined,
    span,
    spread,
    width_of,
)
from roboarc_tui.drawing.wording import TONES, duration, look_of
from roboarc_tui.keys import KEYS, Key, When, name_of
from roboarc_tui.model.connection import HostConnection, LinkHealth
from roboarc_tui.model.dashboard import Model, Playback, View

MAX_NAME_CHARS = 30
IN_A_FLEET = {"stop all": "stop this robot", "quit": "fleet"}


class Header(Drawing[Model]):
    """The top line: which robot, how fresh the data is, the latch, and the number of alarms."""

    def draw(self, width: int, height: int) -> list[Line]:
        model, source = self.model, self.model.source
        active, queued = len(model.runs.under_way), len(model.runs.queue)
        name = clip(model.layout.display_name or model.profile, MAX_NAME_CHARS)
        robot = joined(
            [
                [span(name, STRONG)] if name else [],
                [span("read-only", WARNING)]
                if model.read_only and isinstance(source, HostConnection)
                else [],
                [span("operator", MUTED)] if model.role == "operator" else [],
                [span(f"{active} active", ACTIVE)] if active else [],
                [span(f"{queued} waiting", MUTED)] if queued else [],
            ]
        )
        if isinstance(source, HostConnection):
            state = [*_freshness(source), span("  "), *self._latch()]
        else:
            state = [span(source.name[-32:], MUTED), span("  "), span(" REPLAY ", badge(ACTIVE))]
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
        case LinkHealth.LIVE:  # A figure that raced between heartbeats would only draw the eye.
            age = "<1s" if link.age < 1 else duration(link.age)
            return [span("● live", GOOD), span(f" {age} old", MUTED)]
        case LinkHealth.STALE:
            return [span(f" ○ STALE {duration(link.age)} old ", badge(WARNING))]
        case _:
            return [span(f"◌ {health}", WARNING)]


class StatusLine(Drawing[Model]):
    """The line above the keys: an answer to the last key, speech, or where a replay stands."""

    def draw(self, width: int, height: int) -> list[Line]:
        model, source = self.model, self.model.source
        message, said = model.message, model.speech
        message_age = message.age if message else math.inf
        if said and source.now() - said.ts < min(message_age, _time_to_read(said.text)):
            return [[span(" ♪ says ", MUTED), span(f"“{said.text}”", TONES[Tone.SPEECH])]]
        if message and message_age < _time_to_read(message.text):
            return [[span(f" {message.text}", TONES[message.tone])]]
        run = model.runs.selected
        if model.view in (View.HISTORY, View.RECORD) and run and run.active:  # It is not in view.
            look, key = look_of(run.status, run), "" if model.read_only else " · c cancels it"
            state = span(f" {look.glyph} {look.word} ", look.style)
            return [[state, span(clip(run.name, MAX_NAME_CHARS)), span(key, MUTED)]]
        if isinstance(source, Playback):
            return [_timeline(source, width)]
        return [aligned_right([span(f"{model.events:,} events · {source.url} ", MUTED)], width)]


def _time_to_read(text: str) -> float:
    return 3 + min(len(text), 200) / 15


def _timeline(playback: Playback, width: int) -> Line:
    state = "▶ playing" if playback.playing else "■ ended  " if playback.at_end else "‖ paused "
    played, length = playback.time - playback.start, playback.end - playback.start
    figures = f" {duration(played):>6} of {duration(length)} ×{playback.speed:g} "
    track = max(width - len(state) - len(figures) - 3, 0)
    done = min(max(round(track * played / length), 0), track) if length > 0 else 0
    return [
        span(f" {state} ", STRONG),
        span("━" * done + "●", ACCENT),
        span("─" * (track - done), FAINT),
        span(figures, MUTED),
    ]


class Footer(Drawing[Model]):
    """The keys that work now."""

    def __init__(self, model: Model, situation: Callable[[], When]) -> None:
        super().__init__(model)
        self._situation = situation
        self._drawn: tuple[When, int, list[Line]] | None = None

    def draw(self, width: int, height: int) -> list[Line]:
        now = self._situation()
        if self._drawn is None or self._drawn[:2] != (now, width):
            self._drawn = (now, width, [_hints(now, width)])
        return self._drawn[2]


def _hints(now: When, width: int) -> Line:
    keys = [key for key in KEYS if key.footer and key.when in now]
    right = [part for key in keys if key.footer in ("help", "quit") for part in _hint(key, now)]
    left: Line = []
    for hint in (_hint(key, now) for key in keys if key.footer not in ("help", "quit")):
        if width_of(left + hint + right) >= width:
            break
        left += hint
    return spread(left, right, width)


def _hint(key: Key, now: When) -> Line:
    names = [name_of(each) for each in key.usable(now)]
    word = IN_A_FLEET.get(key.footer, key.footer) if When.FLEET in now else key.footer
    return [span(f" {names[0]}", KEY), span(f" {word} ", MUTED)] if names else []
