"""The bodies of the service's replies, and the frames of its log WebSocket."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import msgspec

from roboarc.contracts.base import Contract, FieldName
from roboarc.contracts.events import format_time
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.places import Lap, Unfinished
from roboarc.contracts.reports import Issue, ValidationReport
from roboarc.contracts.results import ErrorInfo, RunResult, State
from roboarc.contracts.text import did_you_mean, quote

API_ROOT = "/api/v1"
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

HEARTBEAT_S = 0.5
"""The longest that a live host leaves the log WebSocket without a frame."""

IDEMPOTENCY_KEY = "Idempotency-Key"

INPUT_PREFIX = "input."
"""A workflow's inputs travel in the query (`?input.who=Ada`), so the body stays a workflow."""

MAX_INPUTS_BYTES = 60_000
"""The most that inputs may take in a query. The server reads 64 KiB, with the headers."""

MAX_BODY_BYTES = 2**20

CLIENT_HEADER = "RoboArc-Client"
"""Names a web page in the host's records, since a page cannot set its `User-Agent`."""

Role = Literal["full", "operator"]


class Caller(Contract):
    """What the request's token may do, and how the host's records name its sender."""

    role: Role
    who: str


class Health(Contract):
    status: Literal["ok"] = "ok"
    service: Literal["roboarc-runtime"] = "roboarc-runtime"
    api_version: Literal[1] = 1


class LibraryEntry(Contract):
    """A workflow that `POST /runs?workflow=ID` starts, if it is `valid` for this robot."""

    id: str
    name: str
    description: str | None
    inputs: dict[str, ValueSpec]
    outputs: list[str]
    valid: bool
    issues: list[Issue]
    outline: Sequence[str] = ()
    """What it does, in plain words. A step inside another is indented."""
    limits: Mapping[str, tuple[float | None, float | None]] = {}
    """The least and the most that its steps take of an input, or of a field, as in `vials.slot`."""


class Library(Contract):
    """The workflows of `serve --workflows DIR`, in the order of their files' names."""

    workflows: list[LibraryEntry]


class WithInputs(Contract, omit_defaults=True):
    """The body of a start or a validation with `?inputs=body`, for inputs too long for a query."""

    inputs: dict[str, msgspec.Raw]
    """Each is a value, or its text as in a query."""
    workflow: msgspec.Raw = msgspec.Raw()
    """Left out if the query names one of the library."""


class TableFile(Contract):
    """A CSV file, to be read as the list that has this `name` and `spec`."""

    name: FieldName
    spec: ValueSpec
    content: bytes


class RunStarted(Contract):
    run_id: str
    profile_id: str
    state: State


class RunSnapshot(Contract):
    run_id: str
    profile_id: str
    state: State
    done: bool
    last_seq: int
    result: RunResult | None


class RunReply(Contract):
    """The answer to a cancel or a renewal. An accepted cancel is not yet a stop."""

    run_id: str
    accepted: bool
    state: State


class RunSummary(Contract, omit_defaults=True):
    run_id: str
    workflow_id: str
    state: State
    started_at: str
    finished_at: str | None
    error: ErrorInfo | None
    canceled_by: str | None = None


class RunPage(Contract):
    """Runs, newest first. Pass `next` as `before` for the following page; null on the last."""

    runs: list[RunSummary]
    next: int | None


class RunReplies(Contract):
    """The answer to a pause, a continue or a cancel of all runs: each one that it concerned."""

    runs: list[RunReply]


class UnfinishedStep(Contract):
    """A step that is not resumable, and may be half done. `state` is null if no end was seen."""

    node_id: str
    laps: dict[str, int]
    state: State | None
    text: str


class Cleanup(Contract):
    """A cleanup around the checkpoint. `state` is null unless it was seen to end."""

    node_id: str
    state: State | None
    text: str


class Remaining(Contract):
    """What is left of a run that did not succeed, and where a new run would go on."""

    run_id: str
    workflow_id: str
    checkpoint: str | None
    """A checkpoint's id, or a loop's in a workflow that has none. Null for the beginning."""
    laps: dict[str, int]
    """The lap in which each loop around it would go on."""
    unfinished: list[UnfinishedStep]
    """The latest hundred."""
    choices: list[Unfinished]
    """What `unfinished=` may be. If there are any, a person must choose one."""
    cleanups: list[Cleanup]
    taken_up_by: str | None
    text: list[str]
    """The whole plan in plain words, line by line."""
    skip: Lap | None = None
    """The lap that `skip` would give up."""
    given_up: Sequence[Lap] = ()
    """The laps still ahead that a person has given up already."""
    earlier_word: Unfinished | None = None
    """What was said of steps that an earlier run left half done here. It still stands."""
    unlisted: int = 0
    """How many earlier steps `unfinished` leaves out."""
    in_doubt: bool = False
    """Whether the store has lost its latest part, so that the run may have got further."""


class Cleared(Contract):
    cleared: int


class Latch(Contract):
    """Whether a stop-all is latched, and the runs that are neither ended nor paused."""

    stopped: bool
    active_runs: list[str]


class Released(Contract):
    """The reply to a release. `released` is false if the resource was not in quarantine."""

    resource: str
    released: bool


class LogEntry(Contract):
    """One entry of the host's log. `kind` says which type `payload` decodes to."""

    position: int
    kind: str
    payload: msgspec.Raw


class LogFrame(Contract):
    """The next entries of the host's log; none in the first frame and in a heartbeat."""

    log_id: str
    """Changes when the host restarts, and positions then start again."""
    position: int
    """Reconnect with this as `after` to lose and repeat nothing."""
    newest: int
    """The log's newest position: the reader has caught up when `position` reaches it."""
    now: float
    """The host's Unix time, which may be far from the reader's."""
    missed: int
    """How many entries fell out of retention before this reader got to them."""
    entries: list[LogEntry]


class BusState(Contract):
    """The payload of the log's `bus` entries: how the link to the MQTT broker stands."""

    state: str


class BadInput(Contract):
    """What is wrong with one part of a request; `loc` is `["body"]` or `["query", name]`."""

    type: str
    loc: list[str]
    msg: str
    input: str | None = None


class Problem(Contract):
    """The body of every error reply."""

    detail: str | ValidationReport | list[BadInput]


_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class RunFilter(Contract):
    """Which runs to list. A field that is left out lets every run through."""

    states: frozenset[State] = frozenset()
    since: str = ""
    before: int = 0
    """List only runs with a lower number. Runs are numbered in the order of their arrival."""

    def admits(self, number: int, state: State, started_at: str) -> bool:
        """Return whether the run with this number, state and start time passes the filter."""
        in_state = not self.states or state in self.states
        return in_state and started_at >= self.since and not 0 < self.before <= number


class EndedRuns(Contract):
    """Which ended runs to list, the latest end first. Times are stamps of the runs' ends."""

    states: frozenset[State] = frozenset(state for state in State if state.terminal)
    workflow_id: str = ""
    since: str = ""
    before: tuple[str, int] = ("9", 0)
    """Only those before this end and number. Runs may end in the same instant."""

    def admits(self, number: int, run: RunSummary) -> bool:
        """Return whether the run with this number is one of them."""
        is_in_time = (self.since, 0) <= (run.finished_at or "", number) < self.before
        return is_in_time and run.state in self.states and self.workflow_id in ("", run.workflow_id)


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
    """Convert an age such as `7d`, or an ISO date or time, to a stamp. Raises `ValueError`."""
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
    """Read states with commas between them. Raises `ValueError`."""
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in list(State):
            raise ValueError(f"{quote(name)} is not a state.{did_you_mean(name, State)}")
    return frozenset(map(State, names))


Point = tuple[float, float]


class FloorPlan(Contract):
    """The robot's surroundings from above, as (x, y) in metres in the frame of its `robot.pose`.

    Screens draw it, and offer its `places` for a `map_location`. Each of `walls` is a line through
    its points, such as the outline of a room or of a table. Nothing is planned or checked by it.
    """

    places: Mapping[str, Point] = {}
    walls: Sequence[Sequence[Point]] = ()
    frame_id: str = "map"


class Layout(Contract):
    """The reply to `GET /layout`."""

    floor_plan: FloorPlan
    missing_channels: list[str]
    """The channels that the body lacks. Built-in capabilities claim them, and move nothing."""
    caveats: tuple[str, ...] = ()
    """What is not known of the robot's stops."""
    display_name: str | None = None
    """What people call this robot, if its settings file says."""
