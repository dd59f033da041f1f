"""Each question that is put to the file."""

from collections.abc import Iterator
from itertools import groupby
from sqlite3 import Connection

import msgspec

from roboarc.contracts.announcements import Latched, Quarantined, Released, Resumed, StartRefused
from roboarc.contracts.events import Event, decode_event, format_time
from roboarc.contracts.history import (
    FailureCount,
    Intervention,
    RefusalCount,
    Report,
    RunFilter,
    WorkflowCount,
)
from roboarc.store.records import Entries, RunRow, decode_entries

MAX_NUMBER = 2**63 - 1  # SQLite takes none larger.
LISTED_INTERVENTIONS = 100
INTERVENTIONS: dict[str, type[Latched | Resumed | Quarantined | Released]] = {
    each.kind: each for each in (Latched, Resumed, Quarantined, Released)
}


def run_by_id(db: Connection, run_id: str) -> RunRow | None:
    return next(_runs(db, "run_id = ?", run_id), None)


def run_by_key(db: Connection, key: str) -> RunRow | None:
    return next(_runs(db, "key = ?", key), None)


def unfinished_runs(db: Connection) -> list[RunRow]:
    return sorted(_runs(db, "finished_at IS NULL"))


def list_runs(db: Connection, which: RunFilter) -> Iterator[RunRow]:
    """Newest first, read as they are needed."""
    where = "number < ? AND started_at >= ?"
    if which.states:
        where += f" AND state IN ({', '.join('?' * len(which.states))})"
    values = (min(which.before or MAX_NUMBER, MAX_NUMBER), which.since, *which.states)
    return _runs(db, f"{where} ORDER BY number DESC", *values)


def last_number(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(number), 0) FROM runs").fetchone()[0])


def end_of_entries(db: Connection, run: int) -> tuple[int, int]:
    """How many entries the run has had, and how many of those were events."""
    newest = "SELECT position, last_seq, batch FROM entries WHERE run = ? ORDER BY position DESC"
    for position, last_seq, batch in db.execute(f"{newest} LIMIT 1", [run]).fetchall():
        return position + len(decode_entries(batch)), last_seq
    return 0, 0


def last_event(db: Connection, run: int) -> Event:
    batches = db.execute("SELECT batch FROM entries WHERE run = ? ORDER BY position DESC", [run])
    entries = (entry for (batch,) in batches for entry in reversed(decode_entries(batch)))
    return decode_event(next((payload for kind, payload in entries if kind == "event"), b""))


def next_entries(db: Connection, run: int, position: int, after_seq: int) -> tuple[Entries, int]:
    """A batch from `position` on that reaches past `after_seq`, and the position after it.

    It starts after the event `after_seq`. With nothing left, the position stays as it was.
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


def all_entries(db: Connection, run: int) -> Entries:
    batches = db.execute("SELECT batch FROM entries WHERE run = ? ORDER BY position", [run])
    return [entry for (batch,) in batches for entry in decode_entries(batch)]


def report(db: Connection, since: str) -> Report:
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
