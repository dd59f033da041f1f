"""States and times, in the same words everywhere."""

import time
from datetime import datetime
from typing import NamedTuple

from rich.style import Style

from roboarc.contracts.results import State
from roboarc.contracts.run_view import Status
from roboarc_tui.drawing.palette import ACCENT, ACTIVE, BAD, GOOD, MUTED, PLAIN, STOPPED, WARNING
from roboarc_tui.model.notebook import Tone
from roboarc_tui.model.runs import Run


class Look(NamedTuple):
    glyph: str
    word: str
    style: Style


LOOKS = {
    State.PENDING: Look("○", "PENDING", MUTED),
    State.RUNNING: Look("●", "RUNNING", ACTIVE),
    State.QUEUED: Look("○", "QUEUED", MUTED),
    State.PAUSING: Look("◐", "PAUSING", WARNING),
    State.PAUSED: Look("‖", "PAUSED", STOPPED),
    State.CANCELING: Look("◐", "CANCELING", WARNING),
    State.SUCCEEDED: Look("✓", "SUCCEEDED", GOOD),
    State.FAILED: Look("✗", "FAILED", BAD),
    State.CANCELED: Look("■", "CANCELED", STOPPED),
    State.TIMED_OUT: Look("◷", "TIMED OUT", BAD),
}
UNCONFIRMED = Look("!", "FAILED", BAD + Style(bold=True))
UNKNOWN = Look("?", "UNKNOWN", WARNING)
ASKING = Look("?", "ASKING", ACCENT)
SKIPPED = Look("·", "SKIPPED", MUTED)

TONES = {
    Tone.QUIET: MUTED,
    Tone.PLAIN: PLAIN,
    Tone.GOOD: GOOD,
    Tone.STOPPED: STOPPED,
    Tone.WARNING: WARNING,
    Tone.BAD: BAD,
    Tone.SPEECH: ACTIVE + Style(italic=True),
}


def look_of(status: Status, run: Run) -> Look:
    """Of the run itself, or of one of its nodes."""
    if run.end_unseen(status):
        return UNKNOWN
    return UNCONFIRMED if status.unconfirmed else LOOKS[status.state]


def elapsed(status: Status, run: Run, now: float) -> str:
    if status.started_at is None or run.end_unseen(status):
        return ""
    return duration(status.elapsed(now))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s"
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def limit(milliseconds: float) -> str:
    """A deadline, which is usually a round figure."""
    if milliseconds < 1000:
        return f"{milliseconds / 1000:g}s"
    return duration(milliseconds / 1000).replace(".0s", "s").replace("00s", "").replace("00m", "")


def reading(value: object) -> str:
    """Of a sense."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)


def day_or_time(unix_time: float) -> str:
    """The time if it was in the last 12 hours, and otherwise the day."""
    recent = abs(time.time() - unix_time) < 12 * 3600
    return datetime.fromtimestamp(unix_time).strftime("%H:%M" if recent else "%d %b")


def clock(unix_time: float, *, precise: bool = False) -> str:
    moment = datetime.fromtimestamp(unix_time).time()
    return moment.isoformat("milliseconds" if precise else "seconds")
