"""Keeps count of how old a store's history is, and deletes what `--keep-days` says.

No stamp is trusted for this. Each hour a mark notes how far the history has come, with the time on
an `AgeClock`. All that lies before a mark is at least as old as that mark.

So a reboot may lose an hour of the count. The count begins anew in a restored copy, and in a store
from a release that made no marks.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
import trio

from roboarc.contracts.base import encode
from roboarc.errors import StoreError
from roboarc.event_log import EventLog
from roboarc.store.schema import Disk
from roboarc.support.age import DAY_S, AgeClock, Reading, counted, deletion_notice

MARK_EVERY_S = 3600
PRUNED_ROWS = 100  # In one transaction, for which a step may have to wait.
_MARK_NAME = "printf('%x', CAST(awake * 1e9 AS INTEGER))"


class Ages(NamedTuple):
    """The age at a store's oldest mark, and the reading at its newest."""

    oldest: float | None
    newest: Reading


def read_ages(db: Connection) -> Ages:
    (oldest,) = db.execute("SELECT min(age) FROM marks").fetchone()
    newest = db.execute("SELECT age, boot, awake FROM marks ORDER BY age DESC LIMIT 1").fetchone()
    return Ages(oldest, Reading(*newest or ()))


def newest_mark_name(db: Connection) -> str | None:
    """Return a name for the newest mark, which no mark of another store has."""
    found = db.execute(f"SELECT {_MARK_NAME} FROM marks ORDER BY age DESC LIMIT 1").fetchone()
    return found[0] if found else None


def has_mark(db: Connection, name: str) -> bool:
    """Return whether a mark is still there. It is deleted before any run that came after it."""
    return db.execute(f"SELECT 1 FROM marks WHERE {_MARK_NAME} = ?", [name]).fetchone() is not None


@dataclass
class _Deleted:
    """What has been deleted, for the operator."""

    starts: list[str] = field(default_factory=list)  # Of the runs, in their order.
    shortened: set[int] = field(default_factory=set)
    announcements: int = 0

    def add(self, more: "_Deleted") -> None:
        self.starts += more.starts
        self.shortened |= more.shortened
        self.announcements += more.announcements

    def __str__(self) -> str:
        parts = []
        if self.starts:
            span = " to ".join(dict.fromkeys((self.starts[0], self.starts[-1])))
            parts.append(f"{counted(len(self.starts), 'run')} (started {span})")
        if self.shortened:
            parts.append(f"the oldest events of {counted(len(self.shortened), 'run')}")
        if self.announcements:
            parts.append(f"{counted(self.announcements, 'record')} of stops, releases and refusals")
        return ", ".join(parts)


class Retention:
    """The hourly work on one store. The recorder calls it between its commits."""

    def __init__(self, disk: Disk, log: EventLog, ages: Ages, keep_days: int | None) -> None:
        self.due_at = -math.inf
        self._disk = disk
        self._log = log
        self._keep_days = keep_days
        self._clock = AgeClock(ages.newest)
        self._whole_since = ages.oldest or 0
        self._deleted = _Deleted()

    @property
    def whole_s(self) -> float:
        """How far back, at least, the store has every run that was started on it."""
        return self._clock.age - self._whole_since

    async def work(self, recorded: Collection[int]) -> bool:
        """Make one short transaction. Return True if more is to be done at once.

        `recorded` has the numbers of the runs whose ends are not yet on disk.
        """
        try:
            if self._keep_days and await self._delete_some(self._keep_days):
                return True
            await self._disk.call(partial(_mark, now=self._clock.read(), recorded=recorded))
        except StoreError as error:
            if self._keep_days:
                self._log.notify(f"old runs were not deleted: {error}")
        self.report()
        self.due_at = trio.current_time() + MARK_EVERY_S
        return False

    def report(self) -> None:
        """Tell the operator what has been deleted since the last report."""
        if self._keep_days and (deleted := str(self._deleted)):
            self._log.notify(deletion_notice(self._disk.path, self._keep_days, deleted))
        self._deleted = _Deleted()

    async def _delete_some(self, keep_days: int) -> bool:
        cutoff = self._clock.age - keep_days * DAY_S
        if (mark := await self._disk.call(partial(_newest_mark, by=cutoff))) is None:
            return False
        self._whole_since = mark.age
        deleted, has_more = await self._disk.call(partial(_prune, mark=mark))
        self._deleted.add(deleted)
        return has_more


class _Mark(NamedTuple):
    age: float
    last_run: int
    last_announcement: str | None  # Its stamp, as a name. A VACUUM would change its rowid.
    unfinished: dict[int, int]  # For each such run, the position of its newest batch.


def _mark(db: Connection, now: Reading, recorded: Collection[int]) -> None:
    positions = db.execute(
        "SELECT number, (SELECT coalesce(max(position), 0) FROM entries WHERE run = number)"
        " FROM runs WHERE finished_at IS NULL"
    )
    db.execute(
        "REPLACE INTO marks VALUES (?, ?, ?, ?,"
        " (SELECT at FROM announcements ORDER BY rowid DESC LIMIT 1), ?)",
        (*now, last_number(db), encode(dict.fromkeys(recorded, 0) | dict(positions))),
    )


def last_number(db: Connection) -> int:
    """Return the highest number that a run has had, even if it has been deleted."""
    numbers = (
        "SELECT (SELECT max(number) FROM runs),"
        " (SELECT last_run FROM marks ORDER BY age DESC LIMIT 1)"
    )
    return max(int(number or 0) for number in db.execute(numbers).fetchone())


def _newest_mark(db: Connection, by: float) -> _Mark | None:
    columns = "age, last_run, last_announcement, unfinished"
    found = db.execute(
        f"SELECT {columns} FROM marks WHERE age <= ? ORDER BY age DESC LIMIT 1", [by]
    )
    for age, run, announcement, unfinished in found.fetchall():
        return _Mark(age, run, announcement, msgspec.json.decode(unfinished, type=dict[int, int]))
    return None


def _prune(db: Connection, mark: _Mark) -> tuple[_Deleted, bool]:
    """Delete some of what lies before a mark. Return what, and whether there may be more."""
    deleted, budget = _Deleted(), PRUNED_ROWS

    def delete(table: str, where: str, *values: object) -> int:
        nonlocal budget
        rows = f"SELECT rowid FROM {table} WHERE {where} LIMIT {budget}"
        count = db.execute(f"DELETE FROM {table} WHERE rowid IN ({rows})", values).rowcount
        budget -= count
        return count

    delete("marks", "age < ?", mark.age)
    ended = db.execute(
        "SELECT number, started_at FROM runs WHERE number <= ? AND +finished_at IS NOT NULL"
        " ORDER BY number LIMIT ?",
        (mark.last_run, budget + len(mark.unfinished)),
    )
    for number, started_at in ended.fetchall():
        if budget and number not in mark.unfinished:
            delete("entries", "run = ?", number)
            delete("failures", "run = ?", number)
            if delete("runs", "number = ?", number):  # Only if the budget has lasted until here.
                deleted.starts.append(started_at)
    # A run that goes on for months loses its oldest events, but never its `run.started`.
    active = db.execute("SELECT number FROM runs WHERE finished_at IS NULL AND begun")
    for (number,) in active.fetchall():
        position = mark.unfinished.get(number, 0)
        if delete("entries", "run = ? AND position > 0 AND position < ?", number, position):
            deleted.shortened.add(number)
    old = "rowid <= (SELECT min(rowid) FROM announcements WHERE at = ?)"
    deleted.announcements = delete("announcements", f"{old} ORDER BY rowid", mark.last_announcement)
    return deleted, budget == 0
