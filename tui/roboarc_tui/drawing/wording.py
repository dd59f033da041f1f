"""States and times, in the same words everywhere."""

import time
from datetime import datetime
from typing import NamedTuple

from rich.style import Style

from roboarc.contracts.results import State
from roboarc.contracts.workflow import EnsureNode
from roboarc.view.run import Status
from roboarc_tui.drawing.lines import ACCENT, ACTIVE, BAD, GOOD, MUTED, PLAIN, STOPPED, WARNING
from roboarc_tui.model.log import Tone, pairs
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


# One sentence on how a run stands. It says "stopped" only if the host has seen the stop.


def verdict(run: Run, now: float) -> str:
    status, error = run.status, run.status.error
    if run.lost:
        return "its end was not seen: the robot may still be moving"
    if error is not None and error.unconfirmed:
        moving = error.details.get("resources")
        moving = ", ".join(map(str, moving)) if moving and isinstance(moving, list) else "the robot"
        return f"stop NOT confirmed: {moving} may still be moving"
    if error is not None:
        return error.message
    caveat = run.tree.view.caveat if run.tree else ""
    known, but = ("reported", f". {caveat}") if caveat else ("confirmed", "")
    match status.state:
        case State.CANCELING:
            return f"stop requested{_countdown(run, now)}"
        case State.CANCELED if run.awaits_turn:
            return "it left the queue, and never began"
        case State.CANCELED if status.finished_at and status.cancel_requested_at:
            took = duration(status.finished_at - status.cancel_requested_at)
            return f"stopped: {known} {took} after the request{but}"
        case State.CANCELED:
            return f"stopped: {known}{but}"
        case State.SUCCEEDED if status.cancel_requested_at:
            return "all of the work was done before the cancel took effect"
        case State.SUCCEEDED if status.output:
            return pairs(status.output)
        case state if run.cancel_sent and not state.terminal:
            return "cancel sent: the host has not taken it up"
        case State.QUEUED:
            holds = ", ".join(status.started.get("holds", ())) or "the robot"
            return f"at priority {run.priority}, awaits {holds}"
        case State.PAUSING:
            return "pause requested: the robot may still be moving"
        case State.PAUSED if run.awaits_turn:
            return str(status.pause.get("reason", "paused in the queue: others go by"))
        case State.PAUSED:
            return f"paused: {known} at rest{but}"
        case _:
            return f"run {run.short_id}, started by {status.started.get('started_by', 'a client')}"


def _countdown(run: Run, now: float) -> str:
    """To the last deadline among the nodes that are stopping, or else among the cleanups."""
    active = run.tree.active.values() if run.tree else ()
    stops = [at for node in active if (at := run.confirmation_deadline(node.status))]
    cleanups = [
        began + view.node.cleanup_timeout_ms / 1000
        for view in active
        if isinstance(view.node, EnsureNode) and (began := view.children[1].status.started_at)
    ]
    if cleanups and not stops:
        return f": cleaning up, {duration(max(cleanups) - now)} left"
    deadline = max(stops, default=run.confirmation_deadline(run.status))
    return f": {duration(deadline - now)} left to confirm it" if deadline else ""
