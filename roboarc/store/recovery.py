"""Makes a store true again after its host has ended without closing it."""

import uuid
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.contracts.announcements import Announcement, Latched, Quarantined
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event, EventType, decode_event, format_time
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.status import WHOLE_ROBOT, Quarantine
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.event_log import Entry
from roboarc.execution.run import LeftWaiting
from roboarc.robot.profile import Profile
from roboarc.store import queries
from roboarc.store.schema import Moving, RunRow, Standing, read_standing
from roboarc.workflow.files import Submission
from roboarc.workflow.validate import validate

PAUSED_BY_THE_RESTART = {
    "state": State.PAUSED,
    "requested_by": "restart",
    "reason": "The host ended while this run was queued.",
}


def recover(db: Connection, now: float) -> tuple[Standing, list[RunRow]]:
    """Returns the standing, and the runs that it found interrupted. The caller commits."""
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
        if not _can_wait_on(db, row):
            interrupted.append(fail_run(db, row, _interruption(row, found.moving), now))
        elif row.state == State.QUEUED:
            _add_event(db, row, "run.paused", PAUSED_BY_THE_RESTART, format_time(now))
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
    _add_event(db, row, "run.finished", {"state": State.FAILED, "error": error}, at)
    row = row._replace(state=State.FAILED, finished_at=at, error=encode(error))
    queries.put_run(db, row)
    queries.blame(db, row, error)
    return row


def _add_event(db: Connection, row: RunRow, kind: EventType, data: dict[str, Any], at: str) -> None:
    position, seq = queries.end_of_entries(db, row.number)
    event = Event(1, str(uuid.uuid4()), seq + 1, row.run_id, None, kind, at, data)
    queries.add_entries(db, row.number, position, seq + 1, at, [Entry(0, "event", encode(event))])


def _can_wait_on(db: Connection, row: RunRow) -> bool:
    """Whether it has never had its turn. One with a lease has lost whoever watched over it."""
    if row.begun or row.state not in (State.QUEUED, State.PAUSED):
        return False
    entries = queries.all_entries(db, row.number)
    if not entries or any(kind != "event" for kind, _ in entries):
        return False
    started, *later = (decode_event(payload) for _, payload in entries)
    return (
        started.data["state"] == State.QUEUED
        and "lease_ms" not in started.data
        and all(event.type in ("run.paused", "run.continued") for event in later)
    )


def _quarantine(moving: Moving, now: float) -> Quarantine:
    owner = moving.owner
    cause = f"The host ended while node {owner.node_id!r} may have been moving it."
    return Quarantine(
        owner.run_id, owner.node_id, owner.invocation_id, "host_crashed", cause, format_time(now)
    )


def _interruption(row: RunRow, moving: list[Moving]) -> ErrorInfo:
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


# Reads back the missions that were waiting for their turn when an earlier host ended.

Queue = list[tuple[RunRow, LeftWaiting]]


def read_queue(db: Connection, profile: Profile, settings: Any, now: float) -> Queue:
    """From a store that has been recovered. It fails those that this robot cannot run."""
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
            queue.append((row, LeftWaiting(row.run_id, row.started_at, asked, events)))
    return queue
