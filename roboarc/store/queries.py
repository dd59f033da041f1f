"""Each question that is put to the file, and each change to it."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from roboarc.contracts.announcements import Latched, Quarantined, Released, Resumed, StartRefused
from roboarc.contracts.api import (
    EndedRuns,
    FailureCount,
    Intervention,
    RefusalCount,
    Report,
    RunFilter,
    RunSummary,
    WorkflowCount,
)
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event, decode_event, format_time
from roboarc.contracts.payloads import NodeFinished, payload_of
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.workflow import NODE_TYPES
from roboarc.event_log import Entry, RawEntries
from roboarc.store.schema import Entries, RunRow, Standing, decode_entries, read_standing

MAX_NUMBER = 2**63 - 1  # SQLite takes none larger.
LISTED_INTERVENTIONS = 100
LISTED_WORKFLOWS = 200
INTERVENTIONS: dict[str, type[Latched | Resumed | Quarantined | Released]] = {
    each.kind: each for each in (Latched, Resumed, Quarantined, Released)
}


# Questions


def run_by_id(db: Connection, run_id: str) -> RunRow | None:
    return next(_runs(db, "run_id = ?", run_id), None)


def run_by_key(db: Connection, key: str) -> RunRow | None:
    return next(_runs(db, "key = ? ORDER BY number DESC", key), None)


def unfinished_runs(db: Connection) -> list[RunRow]:
    return sorted(_runs(db, "finished_at IS NULL"))


def list_runs(db: Connection, which: RunFilter) -> Iterator[RunRow]:
    """Yield the runs that fit, newest first, reading each only when it is needed."""
    where = "number < ? AND started_at >= ?"
    if which.states:
        where += f" AND state IN ({', '.join('?' * len(which.states))})"
    values = (min(which.before or MAX_NUMBER, MAX_NUMBER), which.since, *which.states)
    return _runs(db, f"{where} ORDER BY number DESC", *values)


def ended_runs(db: Connection, which: EndedRuns) -> Iterator[RunRow]:
    """Yield the runs that fit, the latest end first, reading each only when it is needed."""
    where = "state = ? AND finished_at >= ? AND (finished_at, number) < (?, ?)"
    values = [which.since, *which.before]
    if which.workflow_id:
        where, values = f"{where} AND workflow_id = ?", [*values, which.workflow_id]
    # One query a state, so that an index gives the order however rare that state is.
    query = f"{where} ORDER BY finished_at DESC, number DESC"
    of_each = [_runs(db, query, state, *values) for state in which.states]
    return heapq.merge(*of_each, key=lambda row: (row.finished_at, row.number), reverse=True)


def workflow_ids(db: Connection) -> list[str]:
    """Return the ids of the workflows that have had a run, with one look in the index for each."""
    found = [""]
    while len(found) <= LISTED_WORKFLOWS:
        query = "SELECT min(workflow_id) FROM runs WHERE workflow_id > ?"
        if (following := db.execute(query, found[-1:]).fetchone()[0]) is None:
            break
        found.append(following)
    return found[1:]


def is_in_doubt(db: Connection, run_id: str) -> bool:
    """Return whether a run is from before the store was found to lack commits."""
    row = run_by_id(db, run_id)
    return row is not None and row.number <= read_standing(db).doubted_up_to


def summary_of(db: Connection, row: RunRow) -> RunSummary:
    """Return a run's summary. Who cancelled it is in its last event."""
    if not row.finished_at or row.state == State.SUCCEEDED:
        return row.summary()
    last = payload_of(last_event(db, row.number))
    return replace(row.summary(), canceled_by=getattr(last, "canceled_by", None))


def end_of_entries(db: Connection, run: int) -> tuple[int, int]:
    """Return how many entries a run has had, and how many of those were events."""
    newest = "SELECT position, last_seq, batch FROM entries WHERE run = ? ORDER BY position DESC"
    for position, last_seq, batch in db.execute(f"{newest} LIMIT 1", [run]).fetchall():
        return position + len(decode_entries(batch)), last_seq
    return 0, 0


def last_event(db: Connection, run: int) -> Event:
    entries = (each for batch in batches(db, run, newest_first=True) for each in reversed(batch))
    return decode_event(next((payload for kind, payload in entries if kind == "event"), b""))


def outer_events(db: Connection, run_id: str) -> list[Event]:
    """Return the first and the last event that are kept of a run."""
    if (row := run_by_id(db, run_id)) is None:
        return []
    entries = (each for batch in batches(db, row.number) for each in batch)
    first = next((payload for kind, payload in entries if kind == "event"), None)
    return [decode_event(first), last_event(db, row.number)] if first else []


def next_entries(db: Connection, run: int, position: int, after_seq: int) -> tuple[Entries, int]:
    """Return a run's next batch after `position` and the event `after_seq`, and the new position.

    If nothing is left, the position stays as it was.
    """
    found = db.execute(
        "SELECT position, last_seq, batch FROM entries WHERE run = :run AND last_seq >= :seq"
        " AND position >= (SELECT coalesce(max(position), 0) FROM entries"
        " WHERE run = :run AND position <= :position) ORDER BY position LIMIT 2",
        {"run": run, "position": position, "seq": min(after_seq, MAX_NUMBER)},
    ).fetchall()
    for start, last_seq, batch in found:
        entries = decode_entries(batch)
        if start + len(entries) > position:
            events = [index for index, (kind, _) in enumerate(entries) if kind == "event"]
            seen = len(events) - (last_seq - after_seq)
            first = max(events[seen - 1] + 1 if seen > 0 else 0, position - start)
            return entries[first:], start + len(entries)
    return [], position


def batches(db: Connection, run: int, *, newest_first: bool = False) -> Iterator[RawEntries]:
    """Yield a run's entries as they were committed, reading each batch only when it is needed."""
    order = "DESC" if newest_first else "ASC"
    query = f"SELECT batch FROM entries WHERE run = ? ORDER BY position {order}"
    for (batch,) in db.execute(query, [run]):
        yield [(kind, bytes(payload)) for kind, payload in decode_entries(batch)]


def report(db: Connection, since: str) -> Report:
    """Count the outcomes, failures and refusals since a time, and list the interventions."""
    with db:
        db.execute("BEGIN")  # So that its parts agree, beside a host that writes.
        return Report(
            since=since or None,
            workflows=_outcomes(db, since),
            failures=_failures(db, since),
            refused=_refusals(db, since),
            interventions=_interventions(db, since),
        )


def _runs(db: Connection, where: str, *values: object) -> Iterator[RunRow]:
    return map(RunRow._make, db.execute(f"SELECT * FROM runs WHERE {where}", values))


def _outcomes(db: Connection, since: str) -> list[WorkflowCount]:
    rows = db.execute(
        "SELECT workflow_id, state, count(*) FROM runs WHERE started_at >= ?"
        " GROUP BY 1, 2 ORDER BY 1, 2",
        [since],
    )
    return [
        WorkflowCount(workflow_id, {state: count for _, state, count in counts})
        for workflow_id, counts in groupby(rows, key=lambda row: row[0])
    ]


# Beside max(), SQLite takes a bare column from the row that has the maximum.


def _failures(db: Connection, since: str) -> list[FailureCount]:
    rows = db.execute(
        "SELECT workflow_id, node_id, code, reason, count(*), sum(handled), max(at), message"
        " FROM failures WHERE at >= ? GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 1, 2, 3, 4",
        [since],
    )
    return [FailureCount(*row) for row in rows]


def _refusals(db: Connection, since: str) -> list[RefusalCount]:
    rows = db.execute(
        "SELECT json_extract(json, '$.workflow_id'), json_extract(json, '$.code'), count(*),"
        " max(at), json_extract(json, '$.message') FROM"
        " (SELECT at, CAST(value AS TEXT) AS json FROM announcements WHERE at >= ? AND kind = ?)"
        " GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
        (since, StartRefused.kind),
    )
    return [RefusalCount(*row) for row in rows]


def _interventions(db: Connection, since: str) -> list[Intervention]:
    rows = db.execute(
        "SELECT kind, value FROM announcements WHERE at >= ? AND kind IN (?, ?, ?, ?)"
        " ORDER BY at DESC, rowid DESC LIMIT ?",
        (since, *INTERVENTIONS, LISTED_INTERVENTIONS),
    )
    newest_first = [msgspec.json.decode(value, type=INTERVENTIONS[kind]) for kind, value in rows]
    return [
        Intervention(format_time(each.ts), each.kind, getattr(each, "by", ""), str(each))
        for each in reversed(newest_first)
    ]


# Failures, for the report

CHILDLESS = {name for name, kind in NODE_TYPES.items() if not kind.slots}
REMEMBERED_ERRORS = 256


class Failure(NamedTuple):
    at: str
    node_id: str
    code: str
    reason: str
    message: str

    @classmethod
    def of(cls, at: str, node_id: str, error: ErrorInfo) -> "Failure":
        return cls(at, node_id, error.code, str(error.details.get("reason") or ""), error.message)


class FailureFinder:
    """Finds the node at which each failure of one run began. Parents only pass an error on."""

    def __init__(self) -> None:
        self._origins: dict[tuple[str, str], str] = {}

    def find(self, entries: list[Entry]) -> Iterator[Failure]:
        """Yield the failures that begin in the run's next entries."""
        for entry in entries:
            if entry.kind != "event" or b'"error":{' not in entry.payload:
                continue
            event = decode_event(entry.payload)
            ended = payload_of(event) if event.type == NodeFinished.type else None
            node_id = event.node_id
            if not (node_id and isinstance(ended, NodeFinished) and ended.error):
                continue
            if self._began_at(node_id, ended.node_type, ended.error):
                yield Failure.of(event.occurred_at, node_id, ended.error)

    def _began_at(self, node_id: str, node_type: str, error: ErrorInfo) -> bool:
        origin = self._origins.pop((error.code, error.message), node_id)
        if node_type in CHILDLESS:
            origin = node_id
        self._origins[error.code, error.message] = origin
        if len(self._origins) > REMEMBERED_ERRORS:
            del self._origins[next(iter(self._origins))]
        return origin == node_id


# Changes. The caller makes one transaction of them.


class _Stamped(msgspec.Struct):
    ts: float


def put_standing(db: Connection, standing: Standing) -> None:
    db.execute("UPDATE standing SET value = ?", [encode(standing)])


def put_run(db: Connection, row: RunRow) -> None:
    db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def add_entries(
    db: Connection, run: int, position: int, last_seq: int, at: str, entries: list[Entry]
) -> None:
    """Add a batch of a run's entries. `position` counts those before it."""
    batch = encode([(entry.kind, msgspec.Raw(entry.payload)) for entry in entries])
    db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", (run, position, last_seq, at, batch))


def add_failures(db: Connection, row: RunRow, failures: Iterable[Failure]) -> None:
    """Add failures. Each counts as handled until `blame` says that it ended the run."""
    for at, *rest in failures:
        values = (row.number, at, row.workflow_id, *rest)
        db.execute("INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?, ?, TRUE)", values)


def blame(db: Connection, row: RunRow, error: ErrorInfo) -> None:
    """Mark the failure that ended this run, and add it if no node reported it."""
    marking = """
        UPDATE failures SET handled = FALSE WHERE rowid =
            (SELECT max(rowid) FROM failures WHERE run = ? AND code = ? AND message = ?)
    """
    which = (row.number, error.code, error.message)
    if not db.execute(marking, which).rowcount:
        node_id = str(error.details.get("node_id") or "")
        add_failures(db, row, [Failure.of(row.finished_at or "", node_id, error)])
        db.execute(marking, which)


def add_announcement(db: Connection, kind: str, payload: bytes) -> None:
    at = format_time(msgspec.json.decode(payload, type=_Stamped).ts)
    db.execute("INSERT INTO announcements VALUES (?, ?, ?)", (at, kind, payload))
