"""The shared words with the dashboard's colors, and short forms of times and values."""

import time
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import NamedTuple

from rich.style import Style

from roboarc.contracts.results import State
from roboarc.contracts.workflow import EnsureNode
from roboarc.view import phrases, words
from roboarc.view.statuses import ExecutionStatus
from roboarc.view.words import Tone
from roboarc_tui.drawing.lines import ACCENT, ACTIVE, BAD, GOOD, MUTED, PLAIN, STOPPED, WARNING
from roboarc_tui.model.dashboard import Model
from roboarc_tui.model.runs import DAMAGED, TrackedRun

LATEST_TIME = 1e11  # Before the year 10000 in every time zone.

TONES = {
    Tone.QUIET: MUTED,
    Tone.PLAIN: PLAIN,
    Tone.ACTIVE: ACTIVE,
    Tone.HELD: STOPPED,
    Tone.GOOD: GOOD,
    Tone.WARNING: WARNING,
    Tone.BAD: BAD,
    Tone.ALARM: BAD + Style(bold=True),
    Tone.SPEECH: ACTIVE + Style(italic=True),
}


class StyledLook(NamedTuple):
    """A state as the dashboard draws it: in capitals, in a column of nine letters."""

    glyph: str
    word: str
    style: Style


@cache
def styled(look: words.Look) -> StyledLook:
    return StyledLook(look.glyph, look.short.upper(), TONES[look.tone])


LOOKS = {state: styled(look) for state, look in words.LOOKS.items()}
UNCONFIRMED = styled(words.UNCONFIRMED)
UNKNOWN = styled(words.UNSEEN)
ASKING = styled(words.ASKING)._replace(style=ACCENT)
SKIPPED = styled(words.SKIPPED)


def look_of(status: ExecutionStatus, run: TrackedRun) -> StyledLook:
    """Return the look of a run, or of one of its nodes."""
    return UNKNOWN if run.end_unseen(status) else styled(words.look_of(status, run.status))


def elapsed(status: ExecutionStatus, run: TrackedRun, now: float) -> str:
    """Return how long a run or a node has taken, or nothing if that is not known."""
    if status.started_at is None or run.end_unseen(status) or run.status.is_summary:
        return ""  # A summary does not say how much of its time a run spent in the queue.
    return duration(run.status.time_of(status, now))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s"
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def limit(milliseconds: float) -> str:
    """Return a deadline in short, without the zeros of a round figure."""
    if milliseconds < 1000:
        return f"{milliseconds / 1000:g}s"
    return duration(milliseconds / 1000).replace(".0s", "s").replace("00s", "").replace("00m", "")


def reading(value: object) -> str:
    """Return a sense's value in short."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)


def day_or_time(unix_time: float) -> str:
    """Return the time if it was in the last 12 hours, and otherwise the day."""
    recent = abs(time.time() - unix_time) < 12 * 3600
    return local_time(unix_time, "%H:%M" if recent else "%d %b")


def clock(unix_time: float, *, precise: bool = False) -> str:
    """Return the local time of day. `precise` adds the milliseconds."""
    return local_time(unix_time, "%H:%M:%S.%f")[: 12 if precise else 8]


def local_time(unix_time: float, pattern: str) -> str:
    """Format a time with `strftime`. Return `?` if the time is out of range."""
    in_range = 0 <= unix_time < LATEST_TIME
    return datetime.fromtimestamp(unix_time).strftime(pattern) if in_range else "?"


def sentence_of(run: TrackedRun, model: Model) -> str:
    """Return the words on how a run stands, with what only this dashboard knows of it."""
    status = run.status
    if run.lost:
        return "Its end was not seen. The robot may still be moving."
    look, sentence = words.look_of(status, status), standing_of(run, model)
    if status.state is State.CANCELING:
        sentence = _countdown(run, model.source.now()) or sentence
    elif run.cancel_sent and not status.state.terminal:
        return "Cancel sent. The host has not taken it up."
    elif status.state is State.QUEUED:
        sentence += f" Its priority is {run.priority}."
    elif status.error and not (status.unconfirmed and model.may_be_moving):
        sentence = run.setback(model.titles)
    if look.word != look.short:  # The badge beside this line has only the short word.
        return f"{look.word}: {sentence}"
    started = f"run {run.short_id}, started by {status.started.started_by or 'a client'}"
    return sentence or phrases.outputs_in_words(status.output) or started


def standing_of(run: TrackedRun, model: Model) -> str:
    """Return the shared words on how a run stands. Those of a queued one name what it waits for."""
    holders = model.runs.holders_for(run) if run.status.in_queue else []
    return words.sentence_of(run.status, model.runs.known_name, holders=holders)


def inputs_of(run: TrackedRun) -> str:
    workflow = run.tree.view.workflow if run.tree else None
    specs = workflow.inputs if workflow else {}
    inputs = run.status.started.inputs or {}
    with suppress(*DAMAGED):
        return phrases.inputs_in_words(specs, inputs)
    return phrases.pairs(inputs)


def _countdown(run: TrackedRun, now: float) -> str:
    """Return the time left to the last deadline of the stopping nodes, or else of the cleanups."""
    active = run.tree.active.values() if run.tree else ()
    stops = [at for node in active if (at := run.confirmation_deadline(node.status))]
    cleanups = [
        began + view.node.cleanup_timeout_ms / 1000
        for view in active
        if isinstance(view.node, EnsureNode) and (began := view.children[1].status.started_at)
    ]
    if cleanups and not stops:
        return f"cleaning up, {duration(max(cleanups) - now)} left"
    deadline = max(stops, default=run.confirmation_deadline(run.status))
    return f"{duration(deadline - now)} left to confirm it" if deadline else ""
