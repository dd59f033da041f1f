"""What a rehearsal found. `roboarc rehearse --json` prints it."""

from typing import Literal, NamedTuple

from roboarc.contracts.base import Contract
from roboarc.contracts.results import State
from roboarc.rehearsal.stop_bound import Delay

Fault = Literal[
    "cancel", "failure", "timeout", "unconfirmed_stop", "guard_trip", "answer", "no_answer"
]


class Strike(NamedTuple):
    """What one trial does at its step."""

    fault: Fault
    guard: str | None = None
    answer: str | None = None


class Cleanup(Contract):
    node_id: str
    state: State
    error: str | None


class Trial(Contract, omit_defaults=True):
    node_id: str
    fault: Fault
    state: State  # `running` if the run would wait for ever.
    error: str | None
    stop_confirmed: bool
    cleanups: list[Cleanup]  # Those that ended after the fault struck.
    quarantined: list[str]
    stop_ms: int | None  # From the cancel to the run's end; None if there was no cancel.
    guard: str | None = None  # The one that tripped.
    answer: str | None = None  # The one that was given.


class Caution(Contract):
    code: Literal[
        "not_cancellable",
        "cleanup_cannot_run",
        "cleanup_cut_by_guard",
        "not_reached",
        "waits_for_ever",
    ]
    node_ids: list[str]
    message: str


class Rehearsal(Contract):
    workflow_id: str
    profile_id: str
    trials: list[Trial]
    longest_stop_ms: int
    longest_stop: list[Delay]
    warnings: list[Caution]
    assumptions: list[str]
