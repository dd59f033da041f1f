"""Takes a store over from the last host: its crash, its quarantines, and its queue."""

import uuid
from sqlite3 import Connection
from typing import Any

from msgspec import ValidationError
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.contracts.announcements import Announcement, Latched, Quarantined
from roboarc.contracts.base import encode
from roboarc.contracts.events import decode_event, format_time
from roboarc.contracts.payloads import (
    Payload,
    RunContinued,
    RunFinished,
    RunPaused,
    RunStarted,
    encode_event,
    payload_of,
)
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.status import WHOLE_ROBOT, Quarantine
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.event_log import Entry
from roboarc.execution.submission import Submission, WaitingRun
from roboarc.robot.profile import Profile
from roboarc.store import queries
from roboarc.store.schema import Moving, RunRow, Standing, read_standing
from roboarc.workflow.validate import validate

PAUSED_BY_THE_RESTART = RunPaused(
    State.PAUSED, "restart", "The host ended while this run was queued."
)


def recover(db: Connection, now: float) -> tuple[Standing, list[RunRow]]:
    """Write what the last host could not: a crash's latch and quarantines, and its runs' ends.

    Return the standing, and the runs that were interrupted. The caller commits.
    """
    found = read_standing(db)
    standing = replace(found, in_use=False, moving=[], created=found.created or now)
    news: list[Announcement] = []
    if found.in_use and not any(latch.cause == "crash" for latch in found.latches):
        news.append(latch := Latched(now, "the store", "crash", "the last host ended uncleanly"))
        standing.latches.append(latch)
    if found.in_use:  # Nobody has looked at the robot since this crash.
        standing.vouched.pop(WHOLE_ROBOT, None)
    for moving in found.moving:
        for resource in moving.resources:
            cause = _quarantine(moving, now)
            standing.quarantines.setdefault(resource, []).append(cause)
            news.append(Quarantined(now, resource, cause))
    for each in news:
        queries.add_announcement(db, each.kind, encode(each))
    interrupted = []
    for row in queries.unfinished_runs(db):
        if not _can_stay_queued(db, row):
            interrupted.append(fail_run(db, row, _interruption(row, found.moving), now))
        elif row.state == State.QUEUED:
            _add_event(db, row, PAUSED_BY_THE_RESTART, format_time(now))
            queries.put_run(db, row._replace(state=State.PAUSED))
    queries.put_standing(db, standing)
    return standing, interrupted


def restore(arbiter: Arbiter, standing: Standing) -> None:
    """Hand the arbiter all that the last host left in force."""
    for resource, causes in standing.quarantines.items():
        for cause in causes:
            arbiter.quarantine([resource], cause)
    for latch in standing.latches:
        arbiter.latched.set(latch)
    arbiter.vouched.update(standing.vouched)
    arbiter.standstill.waiting_rules.update(standing.waiting_rules)
    if standing.standstill:
        arbiter.stamps.note_stop()  # Its time is not kept, so no older request may lift it.
        arbiter.standstill.begin(standing.standstill)


def fail_run(db: Connection, row: RunRow, error: ErrorInfo, now: float) -> RunRow:
    """Give a stored run the end that its host never wrote."""
    at = format_time(now)
    _add_event(db, row, RunFinished(State.FAILED, error), at)
    row = row._replace(state=State.FAILED, finished_at=at, error=encode(error))
    queries.put_run(db, row)
    queries.blame(db, row, error)
    return row


def _add_event(db: Connection, row: RunRow, payload: Payload, at: str) -> None:
    position, seq = queries.end_of_entries(db, row.number)
    event = encode_event(str(uuid.uuid4()), seq + 1, row.run_id, None, at, payload)
    queries.add_entries(db, row.number, position, seq + 1, at, [Entry(0, "event", event)])


def _can_stay_queued(db: Connection, row: RunRow) -> bool:
    """Return whether a run was never admitted, and has no lease, whose holder would be gone."""
    if row.begun or row.state not in (State.QUEUED, State.PAUSED):
        return False
    entries = queries.all_entries(db, row.number)
    if not entries or any(kind != "event" for kind, _ in entries):
        return False
    try:
        started, *later = (payload_of(decode_event(payload)) for _, payload in entries)
    except ValidationError:  # It ends as interrupted. One odd run must not cost the whole store.
        return False
    return (
        isinstance(started, RunStarted)
        and started.state is State.QUEUED
        and started.lease_ms is None
        and all(isinstance(each, RunPaused | RunContinued) for each in later)
    )


def _quarantine(moving: Moving, now: float) -> Quarantine:
    owner = moving.owner
    cause = f"The host ended while node {owner.node_id!r} may have been moving it."
    return Quarantine(
        owner.run_id, owner.node_id, owner.invocation_id, "host_crashed", cause, format_time(now)
    )


def _interruption(row: RunRow, moving: list[Moving]) -> ErrorInfo:
    """Return the error of a run that its host's end broke off."""
    message = "The host ended before this run did."
    own = [each for each in moving if each.owner.run_id == row.run_id]
    if not own:
        return ErrorInfo("interrupted", message)
    details = {
        "stop_confirmed": False,
        "node_id": own[-1].owner.node_id,
        "resources": sorted({name for each in own for name in each.resources} - {WHOLE_ROBOT}),
    }
    return ErrorInfo("interrupted", message, details)


Queue = list[tuple[RunRow, WaitingRun]]


def read_queue(db: Connection, profile: Profile, settings: Any, now: float) -> Queue:
    """Return the waiting missions of a recovered store. Fail those that this robot cannot run."""
    queue = []
    for row in queries.unfinished_runs(db):
        events = [bytes(payload) for _, payload in queries.all_entries(db, row.number)]
        try:
            if row.profile_id != profile.id:
                raise RoboArcError(f"it was started on profile {row.profile_id!r}")
            asked = Submission.of(decode_event(events[0]))
            if not (report := validate(asked.workflow, profile, settings, asked.inputs)).valid:
                raise InvalidWorkflow(report)
        except RoboArcError as error:
            message = f"The host ended while this run waited, and the next cannot run it: {error}"
            fail_run(db, row, ErrorInfo("interrupted", message), now)
        else:
            queue.append((row, WaitingRun(row.run_id, row.started_at, asked, events)))
    return queue
