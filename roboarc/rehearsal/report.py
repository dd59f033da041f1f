"""What a rehearsal found, as `roboarc rehearse --json` prints it, and the bound on a stop."""

from typing import Literal, NamedTuple

from roboarc.contracts.base import Contract
from roboarc.contracts.places import Unfinished
from roboarc.contracts.results import State
from roboarc.contracts.workflow import CapabilityNode, EnsureNode, Node, children_of

Fault = Literal[
    "cancel", "failure", "timeout", "unconfirmed_stop", "guard_trip", "answer", "no_answer"
]
MakesWay = Literal["at_once", "at_checkpoint", "never", "not_needed"]


class Injection(NamedTuple):
    """The fault that one trial injects, with the guard to trip or the answer to give."""

    fault: Fault | Literal["urgent_job"]
    guard: str | None = None
    answer: str | None = None
    call: int = 1  # Of the step. Its earlier calls go well.
    once: bool = False  # Whether its later calls go well too.


class Cleanup(Contract):
    node_id: str
    state: State
    error: str | None


class Trial(Contract, omit_defaults=True):
    """How the run ended with one fault at one step."""

    node_id: str
    fault: Fault
    state: State  # `running` if the run would wait for ever.
    error: str | None
    stop_confirmed: bool
    cleanups: list[Cleanup]  # Those that were due at the fault, and later ones that failed.
    quarantined: list[str]
    stop_ms: int | None  # From the cancel to the run's end; None if there was no cancel.
    guard: str | None = None  # The guard that was tripped.
    answer: str | None = None  # The answer that was given.
    strikes: Literal["once", "each_time"] | None = None  # Set where a retry tells those apart.


class TakingUp(Contract):
    """What `resubmit --remaining` would do."""

    checkpoint: str | None  # A loop, if the workflow has no checkpoint. None for the beginning.
    done_again: list[str]
    asks_about: list[str]  # The steps that may be half done.
    choices: list[Unfinished]


class Interruption(Contract):
    """What it costs if an urgent job comes during one step, and if the host dies there."""

    node_id: str
    later_lap: bool
    makes_way: MakesWay  # `not_needed` if the run keeps nothing from the job there.
    checkpoint: str | None
    done_again: list[str]
    on_return: str | None
    remaining: TakingUp


class Caution(Contract):
    code: Literal[
        "not_cancellable",
        "cleanup_cannot_run",
        "cleanup_cut_by_guard",
        "cleanup_may_undo",
        "not_reached",
        "waits_for_ever",
    ]
    node_ids: list[str]
    message: str


class Delay(Contract):
    """One deadline that a stop may have to wait for."""

    node_id: str
    waits_for: str
    ms: int


class Wait(Contract):
    """One thing that an urgent job may have to wait for. `ms` is None if it has no bound."""

    node_id: str
    waits_for: str
    ms: int | None
    times: int = 1


class Rehearsal(Contract):
    workflow_id: str
    profile_id: str
    trials: list[Trial]
    longest_stop_ms: int
    longest_stop: list[Delay]
    interruptions: list[Interruption]  # None are tried without a checkpoint or a loop.
    longest_wait_ms: int | None  # None if there is no bound.
    longest_wait: list[Wait]
    warnings: list[Caution]
    assumptions: list[str]


def longest_stop(node: Node, cleanup_ms: int) -> list[Delay]:
    """Return the longest chain of deadlines that can run out between a cancel and a node's end.

    It follows from the shape of the tree alone, so it holds for a real robot too.
    """
    if isinstance(node, CapabilityNode):
        return [Delay(node.id, "to confirm its stop", cleanup_ms)]
    if isinstance(node, EnsureNode):
        return [
            *longest_stop(node.child, cleanup_ms),
            Delay(node.cleanup.id, "to clean up", node.cleanup_timeout_ms),
            *longest_stop(node.cleanup, cleanup_ms),
        ]
    # Either one child is running, or all are cancelled together.
    stops = (longest_stop(child, cleanup_ms) for child in children_of(node))
    return max(stops, key=total_ms, default=[])


def total_ms(delays: list[Delay]) -> int:
    return sum(delay.ms for delay in delays)


def total_wait_ms(waits: list[Wait]) -> int | None:
    if any(wait.ms is None for wait in waits):
        return None
    return sum((wait.ms or 0) * wait.times for wait in waits)
