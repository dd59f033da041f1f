"""The one table of a run's phases, and of what moves a run from one to another.

A phase is finer than the `State` that users see. `run.py` says what else happens at each change.
"""

from enum import Enum, auto
from typing import NamedTuple

from roboarc.contracts.payloads import (
    RunAdmitted,
    RunCancelRequested,
    RunChanged,
    RunContinued,
    RunMadeWay,
    RunPaused,
    RunPausing,
)
from roboarc.contracts.results import State


class RunPhase(Enum):
    # Before the queue has admitted it:
    QUEUED = auto()
    SET_ASIDE = auto()
    """Paused in the queue. It keeps its position, and lets others by."""
    RESTORED = auto()
    """Set aside by an earlier host, and untouched since. It has no task."""
    LEFT = auto()
    """Paused in the queue, and left for the next host, because this one is closing."""
    WITHDRAWN = auto()
    """Cancelled in the queue. It ends without starting a node."""

    # After:
    RUNNING = auto()
    MAKING_WAY = auto()
    """It is coming to rest for a more urgent run."""
    PAUSING = auto()
    PAUSED = auto()
    CANCELING = auto()
    CANCELING_IN_PAUSE = auto()
    """Both cancelled and paused, in either order. Its cleanups move nothing."""

    # In the queue again, after it has made way:
    AWAY = auto()
    AWAY_PAUSED = auto()
    AWAY_CANCELING = auto()
    """Its cleanups wait their turn."""

    ENDED = auto()
    """Any phase that has a task leads here. Its state is then that of its outcome."""


class Trigger(Enum):
    ADMIT = auto()
    PAUSE = auto()
    CONTINUE = auto()
    CANCEL = auto()
    REST = auto()
    """Every branch of the run stands still."""
    STIR = auto()
    """A branch of a paused run has woken, as when a guard trips."""
    WANTED = auto()
    """A more urgent run waits for it, and it could go back to a checkpoint."""
    NOT_WANTED = auto()
    """One of those has ceased to be so."""
    LEAVE = auto()
    """It is at rest, and gives up its resources."""
    WIND_UP = auto()
    """It has been cancelled, and has no cleanup that need wait its turn."""
    CLOSE = auto()
    """The host is closing."""


class Transition(NamedTuple):
    to: RunPhase
    event: type[RunChanged] | None = None


P, T = RunPhase, Trigger

TRANSITIONS: dict[tuple[RunPhase, Trigger], Transition] = {
    (P.QUEUED, T.ADMIT): Transition(P.RUNNING, RunAdmitted),
    (P.QUEUED, T.PAUSE): Transition(P.SET_ASIDE, RunPaused),
    (P.QUEUED, T.CANCEL): Transition(P.WITHDRAWN, RunCancelRequested),
    (P.SET_ASIDE, T.CONTINUE): Transition(P.QUEUED, RunContinued),
    (P.SET_ASIDE, T.CANCEL): Transition(P.WITHDRAWN, RunCancelRequested),
    (P.SET_ASIDE, T.CLOSE): Transition(P.LEFT),
    (P.RESTORED, T.CONTINUE): Transition(P.QUEUED, RunContinued),
    (P.RESTORED, T.CANCEL): Transition(P.WITHDRAWN, RunCancelRequested),
    (P.RESTORED, T.CLOSE): Transition(P.LEFT),
    (P.RUNNING, T.PAUSE): Transition(P.PAUSING, RunPausing),
    (P.RUNNING, T.CANCEL): Transition(P.CANCELING, RunCancelRequested),
    (P.RUNNING, T.WANTED): Transition(P.MAKING_WAY),
    (P.MAKING_WAY, T.NOT_WANTED): Transition(P.RUNNING),
    (P.MAKING_WAY, T.LEAVE): Transition(P.AWAY, RunMadeWay),
    (P.MAKING_WAY, T.PAUSE): Transition(P.PAUSING, RunPausing),
    (P.MAKING_WAY, T.CANCEL): Transition(P.CANCELING, RunCancelRequested),
    (P.PAUSING, T.REST): Transition(P.PAUSED, RunPaused),
    (P.PAUSING, T.CONTINUE): Transition(P.RUNNING, RunContinued),
    (P.PAUSING, T.CANCEL): Transition(P.CANCELING_IN_PAUSE, RunCancelRequested),
    (P.PAUSED, T.STIR): Transition(P.PAUSING, RunPausing),
    (P.PAUSED, T.CONTINUE): Transition(P.RUNNING, RunContinued),
    (P.PAUSED, T.CANCEL): Transition(P.CANCELING_IN_PAUSE, RunCancelRequested),
    (P.PAUSED, T.LEAVE): Transition(P.AWAY_PAUSED, RunMadeWay),
    (P.CANCELING, T.PAUSE): Transition(P.CANCELING_IN_PAUSE),
    (P.AWAY, T.ADMIT): Transition(P.RUNNING, RunAdmitted),
    (P.AWAY, T.PAUSE): Transition(P.AWAY_PAUSED, RunPaused),
    (P.AWAY, T.CANCEL): Transition(P.AWAY_CANCELING, RunCancelRequested),
    (P.AWAY_PAUSED, T.CONTINUE): Transition(P.AWAY, RunContinued),
    (P.AWAY_PAUSED, T.CANCEL): Transition(P.AWAY_CANCELING, RunCancelRequested),
    (P.AWAY_PAUSED, T.CLOSE): Transition(P.LEFT),
    (P.AWAY_CANCELING, T.ADMIT): Transition(P.CANCELING, RunAdmitted),
    (P.AWAY_CANCELING, T.WIND_UP): Transition(P.CANCELING),
}
"""A trigger that has no row for a run's phase does nothing to that run."""

STATE_OF = {
    P.QUEUED: State.QUEUED,
    P.SET_ASIDE: State.PAUSED,
    P.RESTORED: State.PAUSED,
    P.LEFT: State.PAUSED,
    P.WITHDRAWN: State.CANCELING,
    P.RUNNING: State.RUNNING,
    P.MAKING_WAY: State.RUNNING,
    P.PAUSING: State.PAUSING,
    P.PAUSED: State.PAUSED,
    P.CANCELING: State.CANCELING,
    P.CANCELING_IN_PAUSE: State.CANCELING,
    P.AWAY: State.QUEUED,
    P.AWAY_PAUSED: State.PAUSED,
    P.AWAY_CANCELING: State.CANCELING,
}

UNDER_WAY = frozenset(
    {P.RUNNING, P.MAKING_WAY, P.PAUSING, P.PAUSED, P.CANCELING, P.CANCELING_IN_PAUSE}
)
"""The run has been admitted, and has neither ended nor made way since."""

IN_LINE = frozenset({P.QUEUED, P.AWAY, P.AWAY_CANCELING})
"""The run goes on by itself when its turn comes."""
