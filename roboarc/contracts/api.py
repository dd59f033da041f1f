"""The bodies of the service's replies, and the frames of its log WebSocket."""

from typing import Literal

import msgspec

from roboarc.contracts.base import Contract
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.reports import Issue, ValidationReport
from roboarc.contracts.results import ErrorInfo, RunResult, State

API_ROOT = "/api/v1"
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

HEARTBEAT_S = 0.5
"""The longest that a live host leaves the log WebSocket without a frame."""

IDEMPOTENCY_KEY = "Idempotency-Key"

INPUT_PREFIX = "input."
"""A workflow's inputs travel in the query (`?input.who=Ada`), so the body stays a workflow."""

MAX_INPUTS_BYTES = 60_000
"""As a query. With the headers, that is under the 64 KiB that the server reads."""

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


class Library(Contract):
    """The workflows of `serve --workflows DIR`, in the order of their files' names."""

    workflows: list[LibraryEntry]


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


class RunSummary(Contract):
    run_id: str
    workflow_id: str
    state: State
    started_at: str
    finished_at: str | None
    error: ErrorInfo | None


class RunPage(Contract):
    """Runs, newest first. Pass `next` as `before` for the following page; null on the last."""

    runs: list[RunSummary]
    next: int | None


class Cleared(Contract):
    cleared: int


class Latch(Contract):
    """The stop-all latch, and the runs that have not ended yet, but for those that are paused."""

    stopped: bool
    active_runs: list[str]


class Released(Contract):
    """`released` is false if the resource was not in quarantine."""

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


class BadInput(Contract):
    """What is wrong with one part of a request; `loc` is `["body"]` or `["query", name]`."""

    type: str
    loc: list[str]
    msg: str
    input: str | None = None


class Problem(Contract):
    """The body of every error reply."""

    detail: str | ValidationReport | list[BadInput]
