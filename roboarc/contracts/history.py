"""What the history is asked, and what it answers."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from roboarc.contracts.base import Contract
from roboarc.contracts.events import format_time
from roboarc.contracts.results import State
from roboarc.contracts.text import did_you_mean, quote

_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class RunFilter(Contract):
    """Which runs to list. A field that is left out lets every run through."""

    states: frozenset[State] = frozenset()
    since: str = ""
    before: int = 0
    """A run's number. They count up in the order of arrival."""

    def admits(self, number: int, state: State, started_at: str) -> bool:
        in_state = not self.states or state in self.states
        return in_state and started_at >= self.since and not 0 < self.before <= number


class WorkflowCount(Contract):
    """How many runs of one workflow are in each state."""

    workflow_id: str
    states: dict[str, int]


class FailureCount(Contract):
    """How often a node failed in one way, and how many of those did not end their run."""

    workflow_id: str
    node_id: str
    code: str
    reason: str
    count: int
    handled: int
    last_at: str
    last_message: str


class RefusalCount(Contract):
    """How often a workflow was not allowed to start, for one cause."""

    workflow_id: str
    code: str
    count: int
    last_at: str
    last_message: str


class Intervention(Contract):
    """A stop-all, a resume, a quarantine or a release. `by` is empty for a quarantine."""

    at: str
    kind: str
    by: str
    text: str


class Report(Contract):
    """What happened from `since` on. Failures and refusals come most frequent first."""

    since: str | None
    workflows: list[WorkflowCount]
    failures: list[FailureCount]
    refused: list[RefusalCount]
    interventions: list[Intervention]
    """The newest hundred, oldest first."""


class KeyMemory(Contract):
    """The host knows the `Idempotency-Key` of each run that it accepted in the last `seconds`."""

    seconds: float


def parse_since(text: str, now: float) -> str:
    """An age such as `7d`, or an ISO date or time, as a stamp. Raises `ValueError`."""
    text = text.strip()
    if age := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", text):
        return format_time(max(now - float(age[1]) * _UNIT_S[age[2]], 0))
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return format_time(max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0))
    raise ValueError(
        f"{quote(text)} is neither an age, such as 90m, 12h or 7d,"
        " nor a time, such as 2026-03-01 or 2026-03-01T08:00Z"
    )


def parse_states(text: str) -> frozenset[State]:
    """States with commas between them. Raises `ValueError`."""
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in list(State):
            raise ValueError(f"{quote(name)} is not a state.{did_you_mean(name, State)}")
    return frozenset(map(State, names))
