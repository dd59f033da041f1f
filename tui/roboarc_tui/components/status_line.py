"""The line above the keys: an answer to the last key, or speech, or where a replay stands."""

from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import Line, aligned_right, span
from roboarc_tui.drawing.palette import ACCENT, FAINT, MUTED, STRONG
from roboarc_tui.drawing.wording import TONES, duration
from roboarc_tui.model.journal import Tone
from roboarc_tui.model.playback import Playback

SPEECH_S = 4.0
SPOKEN_CHARS_PER_S = 15


class StatusLine(Drawing):
    def draw(self, width: int, height: int) -> list[Line]:
        model, feed = self.model, self.model.feed
        if model.message is not None and model.message.fresh:
            return [[span(f" {model.message.text}", TONES[model.message.tone])]]
        if isinstance(feed, Playback):
            return [_timeline(feed, width)]
        said = model.speech
        if said and feed.now() - said.ts < SPEECH_S + len(said.text) / SPOKEN_CHARS_PER_S:
            return [[span(" ♪ says ", MUTED), span(f"“{said.text}”", TONES[Tone.SPEECH])]]
        return [aligned_right([span(f"{model.events:,} events · {feed.url} ", MUTED)], width)]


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
