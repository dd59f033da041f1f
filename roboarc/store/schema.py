"""A store's file: its tables, the types that they hold, and how it is checked and opened.

The types are part of the format, which later releases must open.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec
import trio
from msgspec import Struct

from roboarc.contracts import tolerant
from roboarc.contracts.announcements import Latched
from roboarc.contracts.api import RunSummary
from roboarc.contracts.results import ErrorInfo, RunResult, State
from roboarc.contracts.status import Owner, Quarantine
from roboarc.errors import StoreError
from roboarc.support.clock import is_virtual

if TYPE_CHECKING:
    from outcome import Outcome

T = TypeVar("T")

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"RArc")
CHECKED_WHOLE_BYTES = 8 * 2**20  # Reading all of a larger store would hold up the start.
CLOSE_S = 2.0
BUSY_S = 5.0  # How long to wait for another program that uses the file.
WITHDRAWN = "withdrawn"

# Times are stamps as in events, which sort as text. `error`, `value` and `batch` are JSON.
SCHEMA = """
CREATE TABLE standing (value BLOB NOT NULL);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL UNIQUE,
    workflow_id TEXT NOT NULL,
    profile_id TEXT NOT NULL,
    state TEXT NOT NULL,
    begun INTEGER NOT NULL,
    started_at TEXT NOT NULL,
    finished_at TEXT,
    error BLOB,
    key TEXT,
    request TEXT
);
CREATE INDEX runs_by_end ON runs (finished_at);
CREATE INDEX runs_by_workflow ON runs (workflow_id, state, started_at);
CREATE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;
CREATE TABLE entries (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    at TEXT NOT NULL,
    batch BLOB NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE TABLE failures (
    run INTEGER NOT NULL,
    at TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    code TEXT NOT NULL,
    reason TEXT NOT NULL,
    message TEXT NOT NULL,
    handled INTEGER NOT NULL
);
CREATE INDEX failures_by_run ON failures (run, at);
CREATE TABLE announcements (at TEXT NOT NULL, kind TEXT NOT NULL, value BLOB NOT NULL);
CREATE INDEX announcements_by_time ON announcements (at)
"""
# A store may lack this table until it is next written. See `retention.py`.
MARKS = """
CREATE TABLE IF NOT EXISTS marks (
    age REAL PRIMARY KEY,
    boot TEXT NOT NULL,
    awake REAL NOT NULL,
    last_run INTEGER NOT NULL,
    last_announcement TEXT,
    unfinished BLOB NOT NULL
)
"""
# These only make the history's filters quick, so a store may lack them.
HISTORY_INDEXES = """
CREATE INDEX IF NOT EXISTS ends_by_state ON runs (state, finished_at)
    WHERE finished_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS ends_by_workflow ON runs (workflow_id, state, finished_at)
    WHERE finished_at IS NOT NULL;
"""


class Moving(Struct, frozen=True):
    """A node that is recorded as moving these resources, so it needs no further write to do so."""

    owner: Owner
    resources: tuple[str, ...]


class Standing(Struct, frozen=True, kw_only=True):
    """What the next host must know: the latch, the quarantines, and what may be moving.

    It is replaced whole, so it is never half true.
    """

    in_use: bool = False  # Still true after an unclean end.
    latches: list[Latched] = []
    quarantines: dict[str, list[Quarantine]] = {}
    moving: list[Moving] = []
    vouched: dict[str, str] = {}  # Who released each resource that was not seen at rest since.
    standstill: str | None = None
    waiting_rules: list[str] = []
    resources: list[str] = []  # The robot's, for a command that has no profile.
    serial: int = 0  # Of this commit. See `parts.py`.
    checkpointed: int = 0  # A serial that the main file has reached.
    doubted_up_to: int = 0  # Runs up to this number may have done more than their events say.


class RunRow(NamedTuple):
    """A row of the table `runs`."""

    number: int
    run_id: str
    workflow_id: str
    profile_id: str
    state: str
    begun: bool  # Whether any step of it may have been called.
    started_at: str
    finished_at: str | None = None
    error: bytes | None = None
    key: str | None = None
    request: str | None = None  # A digest of the request that came with the key, or `WITHDRAWN`.

    @property
    def is_withdrawn(self) -> bool:
        """Whether its start was refused, since it could not be written in time."""
        return self.request == WITHDRAWN

    def summary(self) -> RunSummary:
        error = tolerant.decode(self.error, ErrorInfo) if self.error else None
        state = State(self.state)
        return RunSummary(
            self.run_id, self.workflow_id, state, self.started_at, self.finished_at, error
        )

    def result(self) -> RunResult:
        """Return the result of a run that has ended, but for what only its last event has."""
        run = self.summary()
        return RunResult(
            run_id=run.run_id,
            workflow_id=run.workflow_id,
            profile_id=self.profile_id,
            state=run.state,
            error=run.error,
            started_at=run.started_at,
            finished_at=run.finished_at or "",
        )


Entries = list[tuple[str, msgspec.Raw]]
"""A stretch of a run's log: the kind and the payload of each entry."""

decode_entries = msgspec.json.Decoder(Entries).decode


class Damaged(StoreError):
    """SQLite or the decoder can make no sense of a file."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged, or is not a store ({cause}). It cannot say what may be moving:"
            " look at the robot, then copy a backup over it, or move it away."
        )


@contextmanager
def as_store_errors(path: Path) -> Iterator[None]:
    """Raise the errors of SQLite and of decoding as a `StoreError` that names the file."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # A table or a column is missing.
            raise Damaged(path, error) from None
        raise StoreError(f"{path}: cannot use the store: {error}") from None
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(path, error) from None


def open_to_read(path: Path, *, alone: bool = False) -> sqlite3.Connection:
    """Open a store to read. This changes nothing in the file, and works beside a running host."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises without permission.
        raise StoreError(f"{path}: there is no such store")
    db = connect(path, "ro", alone=alone)
    try:
        _check_format(db, path)
    except BaseException:
        db.close()
        raise
    return db


def open_to_write(path: Path) -> sqlite3.Connection:
    """Open a store to write, and create it if it is new. The caller must hold its lock.

    A file that is refused is left untouched.
    """
    if os.path.lexists(path) and not path.is_file():
        raise StoreError(f"{path}: cannot keep a store there: it is not a file")
    is_new = True
    if path.exists():
        with closing(connect(path, "ro")) as db:
            is_new = check(db, path, whole=True) is None
    db = connect(path, "rwc")
    try:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")  # A commit outlives a power cut.
        db.execute("PRAGMA fullfsync = ON")  # On macOS too.
        db.execute("PRAGMA wal_autocheckpoint = 0")  # The recorder must know of each checkpoint.
        if is_new:
            db.executescript(
                f"BEGIN; {SCHEMA}; INSERT INTO standing VALUES (CAST('{{}}' AS BLOB));"
                f" PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT"
            )
        db.execute(MARKS)
        with suppress(sqlite3.OperationalError):  # A disk that is nearly full has better uses.
            db.executescript(HISTORY_INDEXES)
    except BaseException:
        db.close()
        raise
    return db


def read_standing(db: sqlite3.Connection) -> Standing:
    row = db.execute("SELECT value FROM standing").fetchone()
    return msgspec.json.decode(row[0] if row else b"", type=Standing)


def connect(path: Path, mode: str, *, alone: bool = False) -> sqlite3.Connection:
    """Connect to a file. With `alone`, which is only for a store with no host, ignore its -wal."""
    uri = f"{path.absolute().as_uri()}?mode={mode}&immutable={int(alone)}"
    # `Disk` uses a connection from any of Trio's threads, one at a time.
    return sqlite3.connect(uri, BUSY_S, uri=True, check_same_thread=False)


def check(db: sqlite3.Connection, path: Path, *, whole: bool) -> Standing | None:
    """Raise if the file is not a sound store. Return its standing, or None if it has no tables.

    A host that is killed while it creates a store leaves such a file.
    """
    has_tables = db.execute("SELECT 1 FROM sqlite_master").fetchone()
    if not has_tables and not _pragma(db, "application_id") and path.stat().st_size != 1:
        return None  # SQLite takes any file of one byte for an empty one.
    _check_format(db, path)
    standing = read_standing(db)
    if whole and path.stat().st_size <= CHECKED_WHOLE_BYTES:
        (finding,) = db.execute("PRAGMA integrity_check(1)").fetchone()
        if finding != "ok":
            raise Damaged(path, finding.splitlines()[-1])
    return standing


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    if _pragma(db, "application_id") != APPLICATION_ID:
        raise StoreError(f"{path} is not a RoboArc store. Name another file.")
    if (version := _pragma(db, "user_version")) > FORMAT:
        raise StoreError(
            f"{path} was written by a newer RoboArc: its format is {version}, and this one reads"
            f" up to {FORMAT}. Upgrade RoboArc, or name another file."
        )


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


class Disk(trio.abc.AsyncResource):
    """One connection to a store, used off the Trio thread by one caller at a time."""

    def __init__(self, path: Path, connect: Callable[[Path], Connection]) -> None:
        self.path = path
        self._connect = connect
        self._db: Connection | None = None
        self._closed = False
        self._free = trio.Semaphore(1)

    async def call(self, action: Callable[[Connection], T]) -> T:
        """Run `action` as one transaction. Raise `StoreError` if the disk or the file fails.

        A cancelled call returns at once, and leaves its thread to a disk that may have stalled.
        """

        def transact() -> T:
            with as_store_errors(self.path):
                if self._closed:  # A long run's events can be read after its host has closed.
                    with closing(self._connect(self.path)) as db:
                        return action(db)
                self._db = self._db or self._connect(self.path)
                with self._db:
                    return action(self._db)

        return await self._in_thread(transact)

    async def aclose(self) -> None:
        self._closed = True
        if self._db:
            with trio.move_on_after(CLOSE_S, shield=True):
                await self._in_thread(self._db.close)

    async def _in_thread(self, action: Callable[[], T]) -> T:
        if is_virtual():  # The clock would jump past a thread.
            return action()
        # Each step waits for this, and `to_thread` would add a fifth to the CPU time that it costs.
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            self._free.acquire_nowait()
        except trio.WouldBlock:
            await self._free.acquire()
        token, done = trio.lowlevel.current_trio_token(), trio.Event()
        results: list[Outcome[T]] = []

        def finish(result: "Outcome[T]") -> None:
            results.append(result)
            self._free.release()
            done.set()

        def deliver(result: "Outcome[T]") -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(finish, result)

        trio.lowlevel.start_thread_soon(action, deliver)
        await done.wait()
        return results[0].unwrap()
