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
"""The most that a run's inputs may take in a query. The server reads 64 KiB, with the headers.
RoboArc's own clients send longer inputs in the body."""

MAX_BODY_BYTES = 2**20
"""The largest body of a request. A larger one gets a 413."""

CLIENT_HEADER = "RoboArc-Client"
"""Names a web page in the host's records, since a page cannot set its `User-Agent`."""

Role = Literal["full", "operator"]


class Caller(Contract):
    """What the request's token may do, and how the host's records name its sender."""

    role: Role
    """`operator` for the operator's token, and else `full`."""
    who: str
    """The sender's name in the host's records, such as `page at 10.0.0.7 (operator)`."""


class Health(Contract):
    """The sign that a host answers. It says nothing about the robot."""

    status: Literal["ok"] = "ok"
    """This is always the same."""
    service: Literal["roboarc-runtime"] = "roboarc-runtime"
    """The name of the service."""
    api_version: Literal[1] = 1
    """The version of these routes."""


class LibraryEntry(Contract):
    """A workflow that `POST /runs?workflow=ID` starts, if it is `valid` for this robot."""

    id: str
    """The workflow's id, whatever its file is called."""
    name: str
    """The workflow's name."""
    description: str | None
    """The workflow's description."""
    inputs: dict[str, ValueSpec]
    """The inputs that it takes."""
    outputs: list[str]
    """The names of its outputs."""
    valid: bool
    """Whether this robot can run it. That is still so if only an input's default does not fit."""
    issues: list[Issue]
    """What validation has found."""
    outline: Sequence[str] = ()
    """What it does, in plain words. A step inside another is indented."""
    limits: Mapping[str, tuple[float | None, float | None]] = {}
    """The least and the most that its steps take of an input, or of a field, as in `vials.slot`."""


class Library(Contract):
    """The workflows of `serve --workflows DIR`, in the order of their files' names."""

    workflows: list[LibraryEntry]
    """The workflows."""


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
    """A run that the host has accepted."""

    run_id: str
    """The run's id."""
    profile_id: str
    """The robot's profile."""
    state: State
    """The run's state."""


class RunSnapshot(Contract):
    """How a run stands."""

    run_id: str
    """The run's id."""
    profile_id: str
    """The robot's profile."""
    state: State
    """The run's state."""
    done: bool
    """Whether it has ended."""
    last_seq: int
    """The `seq` of its latest event."""
    result: RunResult | None
    """How it ended. It is null until then."""


class RunReply(Contract):
    """The answer to a request about one run. An accepted cancel is not yet a stop."""

    run_id: str
    """The run's id."""
    accepted: bool
    """It is false if the request came too late, or there was nothing to do."""
    state: State
    """The run's state after the request."""


class RunSummary(Contract, omit_defaults=True):
    """One run in a list."""

    run_id: str
    """The run's id."""
    workflow_id: str
    """The workflow's id."""
    state: State
    """The run's state."""
    started_at: str
    """When it was started, as an ISO time."""
    finished_at: str | None
    """When it ended, as an ISO time."""
    error: ErrorInfo | None
    """Why it did not succeed."""
    canceled_by: str | None = None
    """Who or what asked it to stop, if anything did."""


class RunPage(Contract):
    """One page of the list of runs."""

    runs: list[RunSummary]
    """The runs, newest first."""
    next: int | None
    """Give this as `before` to get the following page. It is null on the last page."""


class RunReplies(Contract):
    """The answer to a pause, a continue or a cancel of all runs."""

    runs: list[RunReply]
    """An answer for each run that the request concerned."""


class UnfinishedStep(Contract):
    """A step that is not resumable, and may be half done."""

    node_id: str
    """The step's id."""
    laps: dict[str, int]
    """The lap of each loop around it."""
    state: State | None
    """How it ended. It is null if no end was seen."""
    text: str
    """The same in words."""


class Cleanup(Contract):
    """A cleanup around the checkpoint."""

    node_id: str
    """The cleanup's id."""
    state: State | None
    """How it ended. It is null unless it was seen to end."""
    text: str
    """The same in words."""


class Remaining(Contract):
    """What is left of a run that did not succeed, and where a new run would go on."""

    run_id: str
    """The run's id."""
    workflow_id: str
    """The workflow's id."""
    checkpoint: str | None
    """The id of the checkpoint at which it would go on, or of a loop in a workflow that has none.
    It is null for the beginning."""
    laps: dict[str, int]
    """The lap in which each loop around it would go on."""
    unfinished: list[UnfinishedStep]
    """The latest hundred steps that may be half done."""
    choices: list[Unfinished]
    """What `unfinished=` may be. If there are any, a person must choose one."""
    cleanups: list[Cleanup]
    """The cleanups around the checkpoint."""
    taken_up_by: str | None
    """The run that has already taken up what is left, if there is one."""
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
    """What the host has dropped from memory."""

    cleared: int
    """The number of runs."""


class Latch(Contract):
    """How the stop-all stands after a stop or a resume. `GET /status` has the verdict."""

    stopped: bool
    """Whether a stop-all is latched."""
    active_runs: list[str]
    """The ids of the runs that have neither ended nor paused."""


class Released(Contract):
    """The reply to a release."""

    resource: str
    """The resource's name."""
    released: bool
    """It is false if the resource was not in quarantine."""


class LogEntry(Contract):
    """One entry of the host's log. Skip any kind that you do not know.

    - `event`: An event of a run.
    - `telemetry`: A record of a trace that is not an event, such as the robot's pose.
    - `status`: The reply to `GET /status`. It comes at the host's start, after each change, and on
      each request for a stop or a pause.
    - `resources`: The reply to `GET /resources`, after a change.
    - `senses`: The reply to `GET /senses`, after a change, without the senses of a body.
    - `notice`: A line of `text` for the operator, about the host.
    - `latch`: A stop-all has been latched.
    - `resume`: The stop-all has been lifted.
    - `quarantine`: A resource has gone into quarantine.
    - `release`: A quarantine has ended.
    - `run_end`: A run has ended.
    - `start_refused`: A start was refused.
    - `library`: The library has been reloaded.
    - `speech`: The robot has said something.
    - `block`: A block of the behavior engine's feed.
    - `engine_state`: The reply to `GET /behavior/status`.
    - `engine_view`: The body's pose and senses, ten times a second.
    - `bus`: How the link to the MQTT broker stands.
    """

    position: int
    """The entry's position in the log."""
    kind: str
    """What the entry is."""
    payload: msgspec.Raw
    """Its content, whose shape depends on the kind."""


class LogFrame(Contract):
    """The next entries of the host's log."""

    log_id: str
    """The log's id. It changes when the host restarts, and positions then start again."""
    position: int
    """Reconnect with this as `after` to lose and repeat nothing."""
    newest: int
    """The log's newest position: the reader has caught up when `position` reaches it."""
    now: float
    """The host's Unix time, which may be far from the reader's."""
    missed: int
    """How many entries fell out of retention before this reader got to them."""
    entries: list[LogEntry]
    """The entries. The first frame has none, and neither has a frame from an idle host."""


class BusState(Contract):
    """The payload of the log's `bus` entries: how the link to the MQTT broker stands."""

    state: str


class BadInput(Contract):
    """What is wrong with one part of a request."""

    type: str
    """The kind of mistake."""
    loc: list[str]
    """Where it is: `["body"]`, or `["query", NAME]`."""
    msg: str
    """What is wrong, for people."""
    input: str | None = None
    """The text that was given."""


class Problem(Contract):
    """The body of every error reply."""

    detail: str | ValidationReport | list[BadInput]
    """What is wrong."""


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
    """The workflow's id."""
    states: dict[str, int]
    """The number of runs, by their state."""


class FailureCount(Contract):
    """How often a node failed in one way."""

    workflow_id: str
    """The workflow's id."""
    node_id: str
    """The node's id."""
    code: str
    """The error's code."""
    reason: str
    """The error's `details.reason`, or an empty text."""
    count: int
    """How often it failed so."""
    handled: int
    """How many of those failures did not end their run."""
    last_at: str
    """When it last failed so."""
    last_message: str
    """The message of that last error."""


class RefusalCount(Contract):
    """How often a workflow was not allowed to start, for one cause."""

    workflow_id: str
    """The workflow's id."""
    code: str
    """The cause."""
    count: int
    """How often it was refused for that cause."""
    last_at: str
    """When it was last refused so."""
    last_message: str
    """The message of that last refusal."""


class Intervention(Contract):
    """A stop-all, a resume, a quarantine or a release."""

    at: str
    """When it happened."""
    kind: str
    """Which of the four it was."""
    by: str
    """Who or what did it. It is empty for a quarantine."""
    text: str
    """The same in words."""


class Report(Contract):
    """What has happened on a robot, counted from its store."""

    since: str | None
    """The time from which it counts. It is null if it counts everything."""
    workflows: list[WorkflowCount]
    """The runs of each workflow."""
    failures: list[FailureCount]
    """The failures, most frequent first."""
    refused: list[RefusalCount]
    """The refused starts, most frequent first."""
    interventions: list[Intervention]
    """The newest hundred interventions, oldest first."""


class KeyMemory(Contract):
    """How far back the host knows the keys of starts."""

    seconds: float
    """The host knows the `Idempotency-Key` of each run that it accepted in this many seconds before
    now."""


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
    """The robot's surroundings from above, as (x, y) in metres.

    Screens draw it. Nothing is planned or checked by it.
    """

    places: Mapping[str, Point] = {}
    """The places, which screens offer for a `map_location`."""
    walls: Sequence[Sequence[Point]] = ()
    """Lines through points, such as the outline of a room or of a table."""
    frame_id: str = "map"
    """The frame of these points, which must be that of the robot's `robot.pose`."""


class Layout(Contract):
    """What screens need to know of the robot."""

    floor_plan: FloorPlan
    """Its places and walls."""
    missing_channels: list[str]
    """The channels that the body lacks. Built-in capabilities claim them, and move nothing."""
    caveats: tuple[str, ...] = ()
    """What is not known of the robot's stops."""
    display_name: str | None = None
    """What people call this robot, if its settings file says."""
