"""The words for how a run or a node stands. The command, the dashboard and the page all use these.

A screen chooses only the color of each tone, and whether it has room for the longer word.

The page asks for words `of_the_run_only`. Its reader stands beside the robot, and could take one
run's "stopped" or "confirmed" for the robot's, while the next run moves it. There, only the host's
status says whether the robot has stopped, or may be moving.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum, auto

from msgspec import Struct

from roboarc.contracts import payloads
from roboarc.contracts.announcements import STOP_ALL_BY
from roboarc.contracts.results import ErrorInfo, State
from roboarc.view.run import RunView, TypedEvent
from roboarc.view.statuses import BEHIND, Detour, ExecutionStatus, NodeStatus, RunStatus, Spot

Names = Callable[[str], str | None]
"""Gives the name of a run by its id, if the screen knows that run."""


def no_names(_run_id: str) -> None:
    return None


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
MAKING_WAY = Look("◐", "making way", "makes way", Tone.WARNING)
MADE_WAY = Look("○", "made way", "made way", Tone.HELD)
CLEANUP_WAITS = Look("○", "cleanup waits", "canceling", Tone.WARNING)
WAITING = Look("○", "waiting", "waiting", Tone.HELD)
"""A node in which a run that has made way will go on."""
EARLIER = Look("«", "passed earlier", "earlier", Tone.QUIET)
"""A node before the place where a run goes on."""


def look_of(status: ExecutionStatus, run: RunStatus, *, of_the_run_only: bool = False) -> Look:
    """Return the look of a run, or of one of its nodes."""
    if run.left_unseen(status):
        return UNSEEN
    if status.unconfirmed:
        return UNCONFIRMED
    if status.state is State.CANCELED and (of_the_run_only or run.in_queue or not run.has_called):
        return CANCELED
    special = _look_of_node(status, run) if isinstance(status, NodeStatus) else _look_of_run(run)
    return special or LOOKS[status.state]


def _look_of_run(run: RunStatus) -> Look | None:
    match run.state:
        case State.RUNNING if run.steps_making_way:
            return MAKING_WAY
        case State.QUEUED if run.is_away:
            return MADE_WAY
        case State.CANCELING if run.is_away:
            return CLEANUP_WAITS
    return None


def _look_of_node(node: NodeStatus, run: RunStatus) -> Look | None:
    match node.state:
        case State.PENDING if node is BEHIND:
            return EARLIER
        case State.QUEUED:
            return WAITING
        case State.RUNNING if run.state is State.PAUSED:
            return ASKING if node.asking else LOOKS[State.PAUSED]
        case State.CANCELING if node.cancel_reason == "pause":
            return LOOKS[State.PAUSING]
        case State.CANCELING if node.cancel_reason == payloads.MAKE_WAY:
            return MAKING_WAY
    return None


def sentence_of(
    run: RunStatus,
    names: Names = no_names,
    *,
    of_the_run_only: bool = False,
    holders: Sequence[str] = (),
) -> str:
    """Return a sentence or two on how a run stands, or nothing if its look says it all.

    It calls a stop confirmed only if that was observed. `holders` are the names of the runs under
    way that have what a queued one needs.
    """
    if run.error and run.unconfirmed:
        if of_the_run_only:
            return ended_before_rest(run.error)
        return f"{_moving(run.error) or 'The robot'} may still be moving."
    if run.error:
        return run.error.message
    if run.is_summary:
        return ""
    if run.in_queue:
        return _of_the_queue(run, names, holders)
    known, caveat = ("Reported", f" {run.caveat}") if run.caveat else ("Confirmed", "")
    asked_at = run.cancel_requested_at
    match run.state:
        case State.RUNNING if run.steps_making_way:
            return "A more urgent run waits until this one has been seen to stand still."
        case State.RUNNING if run.detour:
            return f"It {_made_way(run.detour, names)}, and came back {_spot(run.detour.spot)}."
        case State.PAUSING:
            return "The run has not been seen to stand still yet."
        case State.PAUSED:
            rest = run.caveat if of_the_run_only else f"{known} at rest.{caveat}"
            return f"{run.pause_reason or ''} {rest}".strip()
        case State.CANCELING if of_the_run_only:
            return "The run has not ended yet."
        case State.CANCELING:
            return "The robot has not confirmed it yet."
        case State.CANCELED if asked_at and run.finished_at:
            after = f"{run.finished_at - asked_at:.2f} s after the request."
            verb = known if run.has_called and not of_the_run_only else "Ended"
            return f"{verb} {after}{caveat}"
        case State.CANCELED:
            return f"The robot ended the work.{caveat}"
        case State.SUCCEEDED if asked_at:
            return "The work was done before the stop took effect."
    return ""


def ended_before_rest(error: ErrorInfo) -> str:
    """Return the words for an unconfirmed end, which stay true once the robot is at rest."""
    return f"It ended before {_moving(error) or 'the robot'} was seen at rest."


def _moving(error: ErrorInfo) -> str:
    moving = error.details.get("resources")
    return ", ".join(map(str, moving)) if isinstance(moving, list) else ""


def _of_the_queue(run: RunStatus, names: Names, holders: Sequence[str]) -> str:
    """Return the words for a run that is in the queue, or has ended there."""
    if run.detour is None:
        match run.state:
            case State.QUEUED:
                return f"It waits {_awaited(run, holders)}."
            case State.PAUSED:
                return run.pause_reason or f"{_paused(run)} It lets others in the queue go by."
        return f"It {'left' if run.state.terminal else 'leaves'} the queue, and never began."
    made_way, spot = f"It {_made_way(run.detour, names)}", _spot(run.detour.spot)
    match run.state:
        case State.QUEUED:
            awaited = _awaited(run, holders)
            return f"{made_way}, and goes on {spot}. Ahead of its equals, it waits {awaited}."
        case State.PAUSED:
            return (
                f"{made_way}. Once continued, it goes on {spot}. {run.pause_reason or _paused(run)}"
            )
        case State.CANCELING:
            return f"{made_way}, and will not go on. Any cleanup waits its turn in the queue."
    return f"{made_way}, and did not go on."


def _paused(run: RunStatus) -> str:
    return f"It was paused by {run.paused_by or 'someone'}."


def _awaited(run: RunStatus, holders: Sequence[str]) -> str:
    if holders:
        needs = run.start_when and f". It also needs {run.start_when}"
        return f"for {' and '.join(f'“{name}”' for name in holders)} to end{needs}"
    holds = ", ".join(run.started.holds or ())
    if not run.start_when:
        return f"for {holds or 'the robot'}"
    return f"until {run.start_when}" + (f", and for {holds}" if holds else "")


def remarks_of(run: RunStatus) -> list[str]:
    """Return a sentence on the run whose remainder this one does, and on each lap given up."""
    if (old := run.started.remainder_of) is None:
        return []
    where = _spot(run.taken_up_at) if run.taken_up_at else "from the beginning"
    given_up = (f"A person gave up {laps}." for laps in run.given_up)
    return [f"It takes up run {short_id(old)} {where}.", *given_up]


def cause_of(canceled_by: str | None) -> str:
    """Return who or what asked a run to stop, or nothing if that is not known."""
    if not canceled_by or canceled_by.startswith(STOP_ALL_BY):
        return canceled_by or ""
    return f"asked to stop by {canceled_by}"


def given_up(loop: NodeStatus) -> str:
    """Return the laps that a loop has given up, or nothing."""
    laps = loop.laps_given_up
    return f"gave up lap{'s' * (len(laps) > 1)} {', '.join(map(str, laps))}" if laps else ""


def news_of(event: TypedEvent, view: RunView, names: Names = no_names) -> str:
    """Return a log's words for an event of making way or coming back, and nothing for any other.

    `view` is the event's run, and has not had the event yet.
    """
    match event.payload:
        case payloads.RunMadeWay(requested_by=urgent):
            return f"made way for {named(str(urgent), names)}"
        case payloads.RunAdmitted(state=State.CANCELING):
            return "the turn of its cleanup has come"
        case payloads.RunAdmitted() if view.status.is_away:
            return "comes back: its turn has come"
        case payloads.NodeCancelRequested(reason=reason) if reason == payloads.MAKE_WAY:
            return "asked to make way"
        case payloads.NodeFinished() if view.sets_aside(event):
            return "set aside until the run comes back"
    return ""


def short_id(run_id: str) -> str:
    return run_id.removeprefix("run-")[:6]


def named(run_id: str, names: Names) -> str:
    return f"“{name}”" if (name := names(run_id)) else f"run {short_id(run_id)}"


def _made_way(detour: Detour, names: Names) -> str:
    return f"made way for {named(detour.urgent_id, names)}"


def _spot(spot: Spot) -> str:
    checkpoint = spot.checkpoint and f"at checkpoint {spot.checkpoint!r}"
    laps = spot.laps and f"{'after' if spot.is_after_the_lap else 'with'} {spot.laps}"
    return " ".join(filter(None, (checkpoint, laps))) or "where it left off"
