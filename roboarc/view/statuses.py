"""What a screen knows of a run and of each of its nodes."""

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple, Self

from msgspec import Struct, field

from roboarc.contracts import workflow as nodes
from roboarc.contracts.api import RunSummary
from roboarc.contracts.events import parse_time
from roboarc.contracts.payloads import CapabilityProgress, NodeStarted, RunStarted
from roboarc.contracts.results import ErrorInfo, RunResult, State


class ExecutionStatus(Struct, kw_only=True):
    """What is known of a run, or of one execution of a node. Times are Unix seconds."""

    state: State = State.PENDING
    started_at: float | None = None
    cancel_requested_at: float | None = None
    finished_at: float | None = None
    output: dict[str, Any] = field(default_factory=dict)
    error: ErrorInfo | None = None

    @property
    def unconfirmed(self) -> bool:
        return self.error is not None and self.error.unconfirmed

    @property
    def is_at_work(self) -> bool:
        """Whether it has started, has not ended, and does not wait in the queue."""
        return self.state not in (State.PENDING, State.QUEUED) and not self.state.terminal

    def elapsed(self, now: float) -> float:
        return 0.0 if self.started_at is None else (self.finished_at or now) - self.started_at


class NodeStatus(ExecutionStatus, kw_only=True):
    """The latest execution of a node. `started.laps` says which that is.

    It is `queued` while its run has made way, and will go on inside it.
    """

    started: NodeStarted = field(default_factory=lambda: NodeStarted("", State.PENDING))
    progress: CapabilityProgress | None = None
    """The newest value of each field."""
    cancel_reason: str | None = None
    laps_given_up: tuple[int, ...] = ()
    """Of a loop."""

    @property
    def asking(self) -> bool:
        """Whether it is an `ask` with an open prompt."""
        return self.state is State.RUNNING and bool(self.started.prompt_id) and not self.output


NOT_STARTED = NodeStatus()
"""Shared by all nodes that have had no event, since a tree may have thousands. Never change it."""

BEHIND = NodeStatus()
"""Shared likewise by the nodes before the place where a run goes on, whose ends are not known."""


class Spot(NamedTuple):
    """Where a run goes on."""

    checkpoint: str | None
    """The id that its author gave it, or empty. None in a workflow that has no checkpoint."""
    laps: str
    """The lap of each `repeat` and `for_each` around it in words, if those are known."""
    is_after_the_lap: bool = False


class Detour(NamedTuple):
    """The run for which another has made way, and where that other goes on."""

    urgent_id: str
    spot: Spot


class RunStatus(ExecutionStatus, kw_only=True):
    started: RunStarted = field(default_factory=lambda: RunStarted("", "", "", State.PENDING))
    in_queue: bool = False
    """Whether it waits to be admitted: for the first time, or again after it has made way."""
    start_when: str = ""
    """The workflow's condition, in words."""
    steps_making_way: frozenset[str] = frozenset()
    """The ids of the steps that are asked to stop for a more urgent run."""
    detour: Detour | None = None
    """From when it has made way, until it has come back and reached another checkpoint."""
    taken_up_at: Spot | None = None
    """Of a run that does what another left, unless it starts from the beginning."""
    given_up: tuple[str, ...] = ()
    """The laps that such a run leaves out, in words."""
    canceled_by: str | None = None
    paused_by: str = ""
    pause_reason: str | None = None
    paused_at: float = 0.0
    last_event_at: float = 0.0
    breaks: list[tuple[float, float]] = field(default_factory=list)
    """From when to when it was in the queue or paused. The last ends at infinity while it lasts."""
    has_called: bool = False
    """Whether it is known to have called a step, and so to have had anything to stop."""
    caveat: str = ""
    """The caveat of the last step that had one. The run's stops are then only reported."""
    is_in_doubt: bool = False
    """Whether its host crashed, and the store has since lost its latest part."""
    is_summary: bool = False
    """Whether it is known only from the history's list of runs, and not from its events."""

    @classmethod
    def of_summary(cls, run: RunSummary | RunResult) -> Self:
        return cls(
            state=run.state,
            started_at=parse_time(run.started_at),
            finished_at=parse_time(run.finished_at or run.started_at),
            error=run.error,
            canceled_by=run.canceled_by,
            started=RunStarted(run.workflow_id, run.workflow_id, "", run.state),
            is_summary=True,
        )

    @property
    def is_away(self) -> bool:
        """Whether it has made way, and has not come back."""
        return self.in_queue and self.detour is not None

    @property
    def is_held_by_a_person(self) -> bool:
        """Whether someone has paused this very run. The host gives a reason for its own pauses."""
        return self.state is State.PAUSED and not self.pause_reason

    @property
    def is_on_a_break(self) -> bool:
        return bool(self.breaks) and self.breaks[-1][1] == math.inf

    def elapsed(self, now: float) -> float:
        return self.time_of(self, now)

    def time_of(self, status: ExecutionStatus, now: float) -> float:
        """Return for how long the run or one of its nodes has been running, without the breaks."""
        if (start := status.started_at) is None:
            return 0.0
        end = status.finished_at or now
        breaks = takewhile(lambda each: each[1] > start, reversed(self.breaks))
        idle = sum(max(min(until, end) - max(since, start), 0) for since, until in breaks)
        return max(end - start - idle, 0.0)

    def wants_what(self, other: "RunStatus") -> bool:
        """Return whether this run needs a part of the robot that another has."""
        return not set(self.started.holds or ()).isdisjoint(other.started.holds or ())

    def left_unseen(self, node: ExecutionStatus) -> bool:
        """Return whether the run has ended and a node has not, as after a crash."""
        return self.state.terminal and node.is_at_work


class NodeView(Struct):
    id: str
    summary: str
    """What it is, such as `wait 500 ms` or `demo.move`."""
    role: str = ""
    """`then`, `else`, `cleanup` or `on_return`, where its parent gives it one."""
    node: nodes.Node | None = None
    """With the values that `bind` gave it. None if the trace does not carry its workflow."""
    children: list["NodeView"] = field(default_factory=list)
    status: NodeStatus = field(default_factory=lambda: NOT_STARTED)
    item: str = ""
    """Of a `for_each`: what its latest lap is for, in words."""

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "NodeView"]]:
        """Yield this node and each one below it, with its depth."""
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)

    def reset(self, status: NodeStatus) -> None:
        """Give this node and each one below it a status that is shared."""
        for _, view in self.walk():
            view.status = status

    @property
    def lap(self) -> tuple[int, int] | None:
        """The lap that a loop is on, and the most that it has. None if it has begun no lap."""
        first = self.children[0].status.started if self.children else self.status.started
        match self.node:
            case nodes.RetryNode() if first.attempt:
                return first.attempt, self.node.attempts
            case nodes.RepeatNode() if first.iteration:
                return first.iteration, self.node.count
            case nodes.ForEachNode() if first.iteration:
                return first.iteration, self.status.started.count or 0
        return None

    @property
    def branch(self) -> str | None:
        """The branch that an `if` has chosen. An older trace shows it only by what has started."""
        if not isinstance(self.node, nodes.IfNode):
            return None
        begun = (each.role for each in self.children if each.status.state is not State.PENDING)
        return self.status.started.branch or next(begun, None)
