"""The line above the keys: an answer to the last key, or speech, or where a replay stands."""

import math

from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import Line, aligned_right, span
from roboarc_tui.drawing.palette import ACCENT, FAINT, MUTED, STRONG
from roboarc_tui.drawing.wording import TONES, duration
from roboarc_tui.model.notebook import Tone
from roboarc_tui.model.playback import Playback


class StatusLine(Drawing):
    def draw(self, width: int, height: int) -> list[Line]:
        model, feed = self.model, self.model.feed
        message, said = model.message, model.speech
        message_age = message.age if message else math.inf
        if said and feed.now() - said.ts < min(message_age, _time_to_read(said.text)):
            return [[span(" ♪ says ", MUTED), span(f"“{said.text}”", TONES[Tone.SPEECH])]]
        if message and message_age < _time_to_read(message.text):
            return [[span(f" {message.text}", TONES[message.tone])]]
        if isinstance(feed, Playback):
            return [_timeline(feed, width)]
        return [aligned_right([span(f"{model.events:,} events · {feed.url} ", MUTED)], width)]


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
