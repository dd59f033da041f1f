"""The file's format, and the checks that a file must pass before anything is written to it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from roboarc.errors import StoreError
from roboarc.store.records import Standing

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"RArc")
CHECKED_WHOLE_BYTES = 8 * 2**20  # Reading all of a larger store would hold up the start.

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


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns what SQLite raises into an error that names the file."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # A table or a column is missing.
            raise _damaged(path, error) from None
        raise StoreError(f"{path}: cannot use the store: {error}") from None
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeError) as error:
        raise _damaged(path, error) from None


def open_to_read(path: Path) -> sqlite3.Connection:
    """Changes nothing in the file, and works beside a running host."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises without permission.
        raise StoreError(f"{path}: there is no such store")
    db = _connect(path, "ro")
    try:
        _check_format(db, path)
    except BaseException:
        db.close()
        raise
    return db


def open_to_write(path: Path) -> sqlite3.Connection:
    """For whoever holds the lock. A file that is refused has only been read."""
    if os.path.lexists(path) and not path.is_file():
        raise StoreError(f"{path}: cannot keep a store there: it is not a file")
    is_new = not path.exists() or _check(path)
    db = _connect(path, "rwc")
    try:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")  # A commit outlives a power cut.
        db.execute("PRAGMA fullfsync = ON")  # On macOS too.
        if is_new:
            db.executescript(
                f"BEGIN; {SCHEMA}; INSERT INTO standing VALUES (CAST('{{}}' AS BLOB));"
                f" PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT"
            )
    except BaseException:
        db.close()
        raise
    return db


def read_standing(db: sqlite3.Connection) -> Standing:
    row = db.execute("SELECT value FROM standing").fetchone()
    return msgspec.json.decode(row[0] if row else b"", type=Standing)


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    # Trio's threads take turns with a connection.
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, check_same_thread=False)


def _check(path: Path) -> bool:
    """True if the file is empty, as it is when a host was killed while making it."""
    with closing(_connect(path, "ro")) as db:
        has_tables = db.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not has_tables and not _pragma(db, "application_id") and path.stat().st_size != 1:
            return True  # SQLite takes any file of one byte for an empty one.
        _check_format(db, path)
        read_standing(db)
        if path.stat().st_size <= CHECKED_WHOLE_BYTES:
            (finding,) = db.execute("PRAGMA integrity_check(1)").fetchone()
            if finding != "ok":
                raise _damaged(path, finding.splitlines()[-1])
    return False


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


def _damaged(path: Path, cause: object) -> StoreError:
    return StoreError(
        f"{path} is damaged, or is not a store ({cause}). It cannot say what may be moving:"
        " look at the robot, then move the file away or restore a copy."
    )
