"""Each change to the file. The caller makes one transaction of them."""

from collections.abc import Iterable
from sqlite3 import Connection

import msgspec

from roboarc.contracts.base import encode
from roboarc.contracts.events import format_time
from roboarc.contracts.results import ErrorInfo
from roboarc.event_log import Entry
from roboarc.store.failures import Failure
from roboarc.store.records import RunRow, Standing

PRUNED_ROWS = 100  # In one transaction, for which a step may have to wait.


class _Stamped(msgspec.Struct):
    ts: float


def put_standing(db: Connection, standing: Standing) -> None:
    db.execute("UPDATE standing SET value = ?", [encode(standing)])


def put_run(db: Connection, row: RunRow) -> None:
    db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def add_entries(
    db: Connection, run: int, position: int, last_seq: int, at: str, entries: list[Entry]
) -> None:
    """`position` counts the run's entries before these."""
    batch = encode([(entry.kind, msgspec.Raw(entry.payload)) for entry in entries])
    db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", (run, position, last_seq, at, batch))


def add_failures(db: Connection, row: RunRow, failures: Iterable[Failure]) -> None:
    """Each counts as handled, until it turns out to have ended the run."""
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


def prune(db: Connection, cutoff: str) -> bool:
    """Delete some of what is older than `cutoff`. True if there may be more."""
    budget = PRUNED_ROWS

    def delete(table: str, where: str, *values: object) -> None:
        nonlocal budget
        rows = f"SELECT rowid FROM {table} WHERE {where} LIMIT {budget}"
        budget -= db.execute(f"DELETE FROM {table} WHERE rowid IN ({rows})", values).rowcount

    ended = db.execute("SELECT number FROM runs WHERE finished_at < ? LIMIT ?", (cutoff, budget))
    for (number,) in ended.fetchall():
        delete("entries", "run = ?", number)
        delete("failures", "run = ?", number)
        delete("runs", "number = ?", number)  # Only if the budget has lasted until here.
    # A run that goes on for months loses its oldest events, but never its `run.started`.
    active = "SELECT number FROM runs WHERE finished_at IS NULL AND begun AND started_at < ?"
    for (number,) in db.execute(active, [cutoff]).fetchall():
        delete("entries", "run = ? AND position > 0 AND at < ?", number, cutoff)
        delete("failures", "run = ? AND at < ?", number, cutoff)
    delete("announcements", "at < ?", cutoff)
    return budget == 0
