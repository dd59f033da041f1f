"""Reads back the missions that were waiting for their turn when an earlier host ended."""

from sqlite3 import Connection
from typing import Any

from roboarc.contracts.events import decode_event
from roboarc.contracts.results import ErrorInfo
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.execution.mission import LeftWaiting
from roboarc.preflight import validate
from roboarc.reading.submission import Submission
from roboarc.robot.profile import Profile
from roboarc.store import reading
from roboarc.store.records import RunRow
from roboarc.store.recovery import fail_run

Queue = list[tuple[RunRow, LeftWaiting]]


def read_queue(db: Connection, profile: Profile, settings: Any, now: float) -> Queue:
    """From a store that has been recovered. It fails those that this robot cannot run."""
    queue = []
    for row in reading.unfinished_runs(db):
        events = [bytes(payload) for _, payload in reading.all_entries(db, row.number)]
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
