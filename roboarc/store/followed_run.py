"""A run on its way from the log to the file."""

from sqlite3 import Connection

from msgspec import Struct

from roboarc.contracts.base import encode
from roboarc.contracts.results import ErrorInfo
from roboarc.event_log import Entry
from roboarc.execution.journal import RunJournal
from roboarc.execution.run import Run
from roboarc.store import writing
from roboarc.store.failures import FailureFinder
from roboarc.store.records import RunRow


class Stretch(Struct):
    """The entries of a run that follow its first `position`, up to the event `last_seq`."""

    position: int
    last_seq: int
    entries: list[Entry]


class FollowedRun:
    """Nothing counts as written until its commit has succeeded, so a failed one is just retried."""

    def __init__(self, run: Run, journal: RunJournal, row: RunRow) -> None:
        self.run = run
        self.journal = journal
        self.row = row
        self.written: RunRow | None = None
        self.position = 0
        self.last_seq = 0
        self.failures = FailureFinder()

    @property
    def is_behind(self) -> bool:
        return (
            self.position < self.journal.stream.position
            or self.row is not self.written
            or self.row.state != self.run.state
        )

    def take_as_written(self) -> None:
        self.written = self.row
        self.position, self.last_seq = self.journal.stream.position, self.journal.last_seq

    def news(self, about_entries: int) -> "RunNews":
        cursor, last_seq = self.journal.stream.cursor(self.position), self.last_seq
        stretches: list[Stretch] = []
        while cursor.behind and cursor.position - self.position < about_entries:
            position, entries = cursor.position, cursor.read_nowait().entries
            last_seq += sum(entry.kind == "event" for entry in entries)
            stretches.append(Stretch(position, last_seq, entries))
        result, error = self.run.outcome, None
        if result is None:
            if self.row.state != self.run.state:
                self.row = self.row._replace(state=self.run.state)
            row = self.row
        elif cursor.behind:  # Its end is written with its last event, and no sooner.
            row = self.row
        else:
            error = result.error
            row = self.row._replace(
                state=result.state,
                finished_at=result.finished_at,
                error=encode(error) if error else None,
            )
        return RunNews(self, row, row is not self.written, error, stretches, cursor.position)


class RunNews(Struct):
    """What one commit adds to one run."""

    followed: FollowedRun
    row: RunRow
    row_has_changed: bool
    error: ErrorInfo | None
    stretches: list[Stretch]
    position: int

    def write(self, db: Connection, at: str) -> None:
        """In the store's thread."""
        if self.row_has_changed:
            writing.put_run(db, self.row)
        for each in self.stretches:
            writing.add_entries(db, self.row.number, each.position, each.last_seq, at, each.entries)
            writing.add_failures(db, self.row, self.followed.failures.find(each.entries))
        if self.error:
            writing.blame(db, self.row, self.error)

    def confirm(self) -> None:
        followed = self.followed
        followed.written, followed.position = self.row, self.position
        if self.stretches:
            followed.last_seq = self.stretches[-1].last_seq
            followed.journal.let_go(self.position)
