"""The words for how a run or a node stands. The command, the dashboard and the page all use these.

A screen chooses only the color of each tone, and whether it has room for the longer word.

The page asks for words `of_the_run_only`. Its reader stands beside the robot, and could take one
run's "stopped" or "confirmed" for the robot's, while the next run moves it. There, only the host's
status says whether the robot has stopped, or may be moving.
"""

from enum import StrEnum, auto

from msgspec import Struct

from roboarc.contracts.results import State
from roboarc.view.run import ExecutionStatus, NodeStatus, RunStatus


class Tone(StrEnum):
    QUIET = auto()
    PLAIN = auto()
    ACTIVE = auto()
    HELD = auto()
    """At rest, because someone asked."""
    GOOD = auto()
    WARNING = auto()
    BAD = auto()
    ALARM = auto()
    """Something may be moving."""
    SPEECH = auto()


class Look(Struct, frozen=True):
    """The glyph, words and tone that show a state, so that none shows by color alone."""

    glyph: str
    word: str
    short: str
    """For a column of nine letters."""
    tone: Tone


LOOKS = {
    State.PENDING: Look("○", "", "pending", Tone.QUIET),
    State.QUEUED: Look("○", "queued", "queued", Tone.QUIET),
    State.RUNNING: Look("●", "running", "running", Tone.ACTIVE),
    State.PAUSING: Look("◐", "pause requested", "pausing", Tone.WARNING),
    State.PAUSED: Look("‖", "paused", "paused", Tone.HELD),
    State.CANCELING: Look("◐", "stop requested", "canceling", Tone.WARNING),
    State.SUCCEEDED: Look("✓", "succeeded", "succeeded", Tone.GOOD),
    State.FAILED: Look("✗", "failed", "failed", Tone.BAD),
    State.CANCELED: Look("■", "stopped", "canceled", Tone.HELD),
    State.TIMED_OUT: Look("◷", "timed out", "timed out", Tone.BAD),
}
UNCONFIRMED = Look("!", "stop NOT confirmed", "failed", Tone.ALARM)
CANCELED = Look("■", "cancelled", "canceled", Tone.HELD)
"""A cancel that says nothing of the robot, as of a run that never began."""
UNSEEN = Look("?", "end not seen", "unknown", Tone.WARNING)
ASKING = Look("?", "asking", "asking", Tone.SPEECH)
SKIPPED = Look("·", "skipped", "skipped", Tone.QUIET)


def look_of(status: ExecutionStatus, run: RunStatus, *, of_the_run_only: bool = False) -> Look:
    """Return the look of a run, or of one of its nodes."""
    if run.left_unseen(status):
        return UNSEEN
    if status.unconfirmed:
        return UNCONFIRMED
    if status.state is State.CANCELED and (of_the_run_only or run.in_queue or run.is_summary):
        return CANCELED
    is_for_a_pause = isinstance(status, NodeStatus) and status.cancel_reason == "pause"
    if status.state is State.CANCELING and is_for_a_pause:
        return LOOKS[State.PAUSING]
    return LOOKS[status.state]


def sentence_of(run: RunStatus, *, of_the_run_only: bool = False) -> str:
    """Return one sentence on how a run stands, or nothing if its look says it all.

    It calls a stop confirmed only if that was observed.
    """
    if run.error and run.unconfirmed:
        names = run.error.details.get("resources")
        parts = ", ".join(map(str, names)) if isinstance(names, list) else ""
        if of_the_run_only:
            return f"It ended before {parts or 'the robot'} was seen at rest."
        return f"{parts or 'The robot'} may still be moving."
    if run.error:
        return run.error.message
    if run.is_summary:
        return ""
    known, caveat = ("Reported", f" {run.caveat}") if run.caveat else ("Confirmed", "")
    asked_at = run.cancel_requested_at
    match run.state:
        case State.QUEUED:
            return f"It waits for {', '.join(run.started.holds or ()) or 'the robot'}."
        case State.PAUSING:
            return "The run has not been seen to stand still yet."
        case State.PAUSED if run.in_queue:
            return run.pause_reason or "It lets others in the queue go by."
        case State.PAUSED:
            return run.caveat if of_the_run_only else f"{known} at rest.{caveat}"
        case State.CANCELING if of_the_run_only:
            return "The run has not ended yet."
        case State.CANCELING:
            return "The robot has not confirmed it yet."
        case State.CANCELED if run.in_queue:
            return "It left the queue, and never began."
        case State.CANCELED if asked_at and run.finished_at:
            after = f"{run.finished_at - asked_at:.2f} s after the request."
            return f"{'Ended' if of_the_run_only else known} {after}{caveat}"
        case State.CANCELED:
            return f"The robot ended the work.{caveat}"
        case State.SUCCEEDED if asked_at:
            return "The work was done before the stop took effect."
    return ""
