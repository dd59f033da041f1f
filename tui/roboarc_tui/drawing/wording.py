"""States and times, in the same words everywhere."""

from datetime import datetime
from typing import NamedTuple

from rich.style import Style

from roboarc.contracts.results import State
from roboarc.contracts.run_view import Status
from roboarc_tui.drawing.palette import ACTIVE, BAD, GOOD, MUTED, PLAIN, STOPPED, WARNING
from roboarc_tui.model.journal import Tone
from roboarc_tui.model.runs import Run


class Look(NamedTuple):
    glyph: str
    word: str
    style: Style


LOOKS = {
    State.PENDING: Look("○", "PENDING", MUTED),
    State.RUNNING: Look("●", "RUNNING", ACTIVE),
    State.CANCELING: Look("◐", "CANCELING", WARNING),
    State.SUCCEEDED: Look("✓", "SUCCEEDED", GOOD),
    State.FAILED: Look("✗", "FAILED", BAD),
    State.CANCELED: Look("■", "CANCELED", STOPPED),
    State.TIMED_OUT: Look("◷", "TIMED OUT", BAD),
}
UNCONFIRMED = Look("!", "FAILED", BAD + Style(bold=True))
UNKNOWN = Look("?", "UNKNOWN", WARNING)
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
    if run.lost and not status.state.terminal:
        return UNKNOWN
    return UNCONFIRMED if status.unconfirmed else LOOKS[status.state]


def elapsed(status: Status, run: Run, now: float) -> str:
    if status.started_at is None or (run.lost and not status.state.terminal):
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


def clock(unix_time: float, *, precise: bool = False) -> str:
    moment = datetime.fromtimestamp(unix_time).time()
    return moment.isoformat("milliseconds" if precise else "seconds")
