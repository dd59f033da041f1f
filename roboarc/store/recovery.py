"""Takes a store over from the last host: its crash, its quarantines, and its queue.

`recover` is quick, since the robot is not stopped until it is done. Whatever reads all of a run's
events comes later.
"""

import uuid
from contextlib import suppress
from sqlite3 import Connection
from typing import Any

from msgspec import DecodeError, ValidationError
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.contracts.announcements import Announcement, Latched, Quarantined
from roboarc.contracts.base import encode
from roboarc.contracts.events import decode_event, format_time
from roboarc.contracts.payloads import (
    RESTART,
    NodeStarted,
    Payload,
    RunAdmitted,
    RunCancelRequested,
    RunFinished,
    RunMadeWay,
    RunPaused,
    RunStarted,
    encode_event,
    payload_of,
)
from roboarc.contracts.results import INTERRUPTED, ErrorInfo, State
from roboarc.contracts.status import WHOLE_ROBOT, Quarantine
from roboarc.contracts.workflow import EnsureNode
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.event_log import Entry, RawEntries
from roboarc.execution.journal import StoredEntries
from roboarc.execution.progress import Progress
from roboarc.execution.remaining import going_on
from roboarc.execution.submission import Submission, WaitingRun
from roboarc.robot.profile import Profile
from roboarc.store import queries
from roboarc.store.schema import Moving, RunRow, Standing, read_standing
from roboarc.workflow.resources import has_stops
from roboarc.workflow.validate import validate

PAUSED_BY_THE_RESTART = RunPaused(
    State.PAUSED, RESTART, "The host ended while this run was queued."
)


def recover(db: Connection, now: float) -> tuple[Standing, list[RunRow]]:
    """Write what the last host could not: a crash's latch and quarantines, and its runs' states.

    Return the standing, and the runs that were interrupted. The caller commits, and then calls
    `end_interrupted_runs`.
    """
    found = read_standing(db)
    standing = replace(found, in_use=False, moving=[])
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
        # One that waited in a store that has lost commits may have been done since.
        if row.number <= found.doubted_up_to or not _can_stay_queued(db, row):
            error = row.error or encode(_interruption(row, found.moving))
            interrupted.append(row := row._replace(state=State.FAILED, error=error))
            queries.put_run(db, row)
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
        arbiter.latched.interrupted_motion = True  # For all that this host knows.
    arbiter.vouched.update(standing.vouched)
    arbiter.standstill.waiting_rules.update(standing.waiting_rules)
    if standing.standstill:
        arbiter.stamps.note_stop()  # Its time is not kept, so no older request may lift it.
        arbiter.standstill.begin(standing.standstill)


def end_interrupted_runs(db: Connection, now: float) -> list[RunRow]:
    """Give each run that `recover` found interrupted its last event, and return those runs."""
    ended = []
    for row in queries.unfinished_runs(db):
        if error := row.summary().error:
            output = None
            with suppress(RoboArcError, ValidationError):  # Its outputs are then unknown.
                if Submission.of(decode_event(_first_event(db, row))).workflow.outputs:
                    output = read_progress(db, row).output()
            ended.append(_fail_run(db, row, error, now, output))
    return ended


def workflow_name(db: Connection, row: RunRow) -> str:
    """Return the name of a stored run's workflow, or its id if the first event is damaged."""
    with suppress(RoboArcError, DecodeError):
        if isinstance(started := payload_of(decode_event(_first_event(db, row))), RunStarted):
            return started.workflow_name
    return row.workflow_id


def _fail_run(
    db: Connection, row: RunRow, error: ErrorInfo, now: float, output: dict[str, Any] | None = None
) -> RunRow:
    """Give a stored run the end that its host never wrote, and return its new row."""
    at = format_time(now)
    _add_event(db, row, RunFinished(State.FAILED, error, output), at)
    row = row._replace(state=State.FAILED, finished_at=at, error=encode(error))
    queries.put_run(db, row)
    queries.blame(db, row, error)
    return row


def _add_event(db: Connection, row: RunRow, payload: Payload, at: str) -> None:
    position, seq = queries.end_of_entries(db, row.number)
    event = encode_event(str(uuid.uuid4()), seq + 1, row.run_id, None, at, payload)
    queries.add_entries(db, row.number, position, seq + 1, at, [Entry(0, "event", event)])


def _can_stay_queued(db: Connection, row: RunRow) -> bool:
    """Return whether a run waited in the queue, and has no lease, whose holder would be gone."""
    if row.state not in (State.QUEUED, State.PAUSED) or row.is_withdrawn:
        return False
    try:
        started = payload_of(decode_event(_first_event(db, row)))
        is_waiting = _since_it_queued(db, row) is not None
    except ValidationError:  # It ends as interrupted. One odd run must not cost the whole store.
        return False
    return is_waiting and isinstance(started, RunStarted) and started.lease_ms is None


def _since_it_queued(db: Connection, row: RunRow) -> tuple[RawEntries, bool] | None:
    """Return a waiting run's entries after its start, or from when it last made way, and which.

    Return None if it was not waiting.
    """
    latest: RawEntries = []
    for batch in queries.batches(db, row.number, newest_first=True):
        for kind, entry in reversed(batch):
            payload = payload_of(decode_event(entry)) if kind == "event" else None
            if isinstance(payload, RunStarted):
                never_began = payload.state is State.QUEUED and not row.begun
                return (latest[::-1], False) if never_began else None
            if isinstance(payload, RunAdmitted | RunCancelRequested | NodeStarted):
                return None
            latest.append((kind, entry))
            if isinstance(payload, RunMadeWay):
                return latest[::-1], True
    return None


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
        return ErrorInfo(INTERRUPTED, message)
    details = {
        "stop_confirmed": False,
        "node_id": own[-1].owner.node_id,
        "resources": sorted({name for each in own for name in each.resources} - {WHOLE_ROBOT}),
    }
    return ErrorInfo(INTERRUPTED, message, details)


Queue = list[tuple[RunRow, WaitingRun]]


def read_queue(
    db: Connection, profile: Profile, settings: Any, now: float
) -> tuple[Queue, list[RunRow]]:
    """Return the runs that wait in a recovered store, and those that were ended as interrupted.

    Those are the ones that cannot be read, or that owe a stop, which a restored run would forget.
    """
    queue, interrupted = [], []
    for row in queries.unfinished_runs(db):
        try:
            progress = read_progress(db, row)
            waiting = _waiting_run(db, row, going_on(progress), profile, settings)
            if not (waiting.has_made_way and _owes_a_stop(progress, profile)):
                queue.append((row, waiting))
                continue
            row = _fail_run(db, row, _interruption(row, []), now, progress.output() or None)
        except RoboArcError as error:
            message = f"The host ended while this run waited, and the next cannot read it: {error}"
            row = _fail_run(db, row, ErrorInfo(INTERRUPTED, message), now)
        interrupted.append(row)
    return queue, interrupted


def _owes_a_stop(progress: Progress, profile: Profile) -> bool:
    """Return whether a stop capability waits in a cleanup around a run's checkpoint."""
    path = progress.tree.path_to(place.node_id) if (place := progress.place()) else []
    return any(has_stops(node.cleanup, profile) for node in path if isinstance(node, EnsureNode))


def _waiting_run(
    db: Connection, row: RunRow, asked: Submission, profile: Profile, settings: Any
) -> WaitingRun:
    latest, has_made_way = _since_it_queued(db, row) or ([], False)
    unfit = asked.missing_interlock(profile)
    if row.profile_id != profile.id:
        unfit = f"it was started on profile {row.profile_id!r}"
    elif not (report := validate(asked.workflow, profile, settings, asked.inputs)).valid:
        unfit = str(InvalidWorkflow(report))
    count, last_seq = queries.end_of_entries(db, row.number)
    return WaitingRun(
        run_id=row.run_id,
        started_at=row.started_at,
        submission=asked,
        entries=StoredEntries(_first_event(db, row), latest, count, last_seq),
        has_made_way=has_made_way,
        unfit=unfit,
    )


def read_progress(db: Connection, row: RunRow) -> Progress:
    """Read all of a stored run's events. Raises `RoboArcError` if any is missing or damaged."""
    progress = Progress(_first_event(db, row))
    for batch in queries.batches(db, row.number):
        progress.read(batch)
    return progress


def _first_event(db: Connection, row: RunRow) -> bytes:
    return next((batch[0][1] for batch in queries.batches(db, row.number)), b"{}")
