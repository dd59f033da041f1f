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
    """Restored, and left for the next host, because this one is closing."""
    WITHDRAWN = auto()
    """Cancelled in the queue. It ends without starting a node."""

    # After:
    RUNNING = auto()
    PAUSING = auto()
    PAUSED = auto()
    CANCELING = auto()
    CANCELING_IN_PAUSE = auto()
    """Both cancelled and paused, in either order. Its cleanups move nothing."""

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
    (P.RESTORED, T.CONTINUE): Transition(P.QUEUED, RunContinued),
    (P.RESTORED, T.CANCEL): Transition(P.WITHDRAWN, RunCancelRequested),
    (P.RESTORED, T.CLOSE): Transition(P.LEFT),
    (P.RUNNING, T.PAUSE): Transition(P.PAUSING, RunPausing),
    (P.RUNNING, T.CANCEL): Transition(P.CANCELING, RunCancelRequested),
    (P.PAUSING, T.REST): Transition(P.PAUSED, RunPaused),
    (P.PAUSING, T.CONTINUE): Transition(P.RUNNING, RunContinued),
    (P.PAUSING, T.CANCEL): Transition(P.CANCELING_IN_PAUSE, RunCancelRequested),
    (P.PAUSED, T.STIR): Transition(P.PAUSING, RunPausing),
    (P.PAUSED, T.CONTINUE): Transition(P.RUNNING, RunContinued),
    (P.PAUSED, T.CANCEL): Transition(P.CANCELING_IN_PAUSE, RunCancelRequested),
    (P.CANCELING, T.PAUSE): Transition(P.CANCELING_IN_PAUSE),
}
"""A trigger that has no row for a run's phase does nothing to that run."""

STATE_OF = {
    P.QUEUED: State.QUEUED,
    P.SET_ASIDE: State.PAUSED,
    P.RESTORED: State.PAUSED,
    P.LEFT: State.PAUSED,
    P.WITHDRAWN: State.CANCELING,
    P.RUNNING: State.RUNNING,
    P.PAUSING: State.PAUSING,
    P.PAUSED: State.PAUSED,
    P.CANCELING: State.CANCELING,
    P.CANCELING_IN_PAUSE: State.CANCELING,
}

UNDER_WAY = frozenset({P.RUNNING, P.PAUSING, P.PAUSED, P.CANCELING, P.CANCELING_IN_PAUSE})
"""The run has been admitted and has not ended, so it may have moved the robot."""

IN_A_PAUSE = frozenset({P.PAUSING, P.PAUSED, P.CANCELING_IN_PAUSE})
"""The run keeps its resources, and holds the robot at a standstill."""
