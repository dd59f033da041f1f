"""Tells a whole store from a part of one, or from an older copy.

A store in use is two files: SQLite appends each commit to the `-wal` file, and a checkpoint carries
commits over into the main file. SQLite does not check that the two belong together. So each commit
has a serial number, and names the last one that a checkpoint has carried over. A third file holds
the serial with which the store was last opened, which a copy from before then cannot have reached.
The robot's lock files hold it too, since that third file may be put back with the copy.

A crashed store that another program has opened to write is in doubt too, since SQLite then folds
its `-wal` file in. These cases go unnoticed:

- A copy from a clean exit, at a path where the store has never been. So may a main file without
  the `-wal` file that an older release left in a crash.
- Such a copy that is put back with its `.serial` file, if no lock file has the serial. That is so
  for a simulated robot, on another machine, and if the robot's last host had another store or was
  of an older release.
- A `-wal` file that has been cut short, or a folder that was copied while its host ran. Either
  looks like an earlier crash, so the host starts latched, with the quarantines and queue of then.
"""

import os
import secrets
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.structs import replace

from roboarc.contracts.events import format_time
from roboarc.contracts.status import WHOLE_ROBOT, Quarantine
from roboarc.errors import StoreError
from roboarc.store import queries
from roboarc.store.lock import noted_serial
from roboarc.store.retention import last_number
from roboarc.store.schema import (
    Damaged,
    Standing,
    as_store_errors,
    check,
    connect,
    open_to_write,
    read_standing,
)

CHECKPOINT_BYTES = 4 * 2**20  # As SQLite would have it.
COMMIT_BYTES = 4 * 4096  # About what a commit adds to the `-wal` file, apart from its entries.
WAL_HEADER_BYTES = 32


class Doubt(NamedTuple):
    """Why a store may lack its latest commits."""

    why: str
    has_stray_wal: bool = False  # Then SQLite would mix that file into this store.


def find_doubt(path: Path) -> Doubt | None:
    """Return why a store that has no host is not whole, if it is not. This changes nothing.

    Raise `StoreError` if it cannot be read, whether with its `-wal` file or without.
    """
    wal = _beside(path, "-wal")
    has_wal = _size(wal) > WAL_HEADER_BYTES
    if has_wal and not (_size(path) and _belong_together(path)):
        return Doubt(f"{wal.name} does not belong to this {path.name}", has_stray_wal=True)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises without permission.
        return None
    standing = _standing(path)
    if not has_wal and (standing.in_use if standing else _size(path)):
        return Doubt(f"{path.name} was in use, and {wal.name} with its latest commits is missing")
    if (standing.serial if standing else 0) < _last_opened(path):
        return Doubt(f"{path.name} is an older copy of the store that was last used here")
    return None


def create_if_missing(path: Path) -> None:
    """Create a store in one step. Half made, it would look like one that has lost its commits."""
    if os.path.lexists(target := _beside(path, "")):
        return
    draft = _beside(path, ".half-made")
    try:
        for suffix in ("", "-journal", "-wal", "-shm"):  # Left by a kill.
            _beside(path, f".half-made{suffix}").unlink(missing_ok=True)
        with as_store_errors(path), closing(open_to_write(draft)) as db:
            with db:
                queries.put_standing(db, Standing(serial=first_serial(path, Standing())))
            checkpoint(db)  # A close would not say that it had failed.
        draft.rename(target)
    except OSError as error:
        raise StoreError(f"{path}: cannot keep a store there: {error.strerror}") from None


def set_wal_aside(path: Path) -> Path:
    """Give a store's `-wal` file a name that SQLite ignores, and return that."""
    names = (_beside(path, f"-wal.{number}") for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    try:
        return _beside(path, "-wal").rename(aside)
    except OSError as error:
        raise StoreError(f"{path}: cannot rename its -wal file: {error.strerror}") from None


def assume_the_worst(db: Connection, why: str, resources: Iterable[str], now: float) -> None:
    """Write that the last host crashed, with everything moving, and that runs may be missing.

    `resources` are the robot's, as far as the caller knows them.
    """
    found = read_standing(db)
    message = f"The last host may have left it moving: {why}."
    cause = Quarantine("", "", "", "host_crashed", message, format_time(now))
    names = [*resources, *found.resources] or [WHOLE_ROBOT]
    quarantines = {name: [cause] for name in names} | found.quarantines
    doubted = replace(found, in_use=True, quarantines=quarantines, doubted_up_to=last_number(db))
    queries.put_standing(db, doubted)
    db.execute("DELETE FROM marks")  # They would claim that it has every key since the first.


def first_serial(path: Path, standing: Standing) -> int:
    """Return the serial for the first commit of whoever opens a store to write.

    It leaps at random, so that copies which have gone separate ways share no serial.
    """
    return max(standing.serial, _last_opened(path)) + 1 + secrets.randbits(32)


def note_opening(db: Connection, path: Path) -> None:
    """Carry the opening's commit into the main file, so that alone it cannot pass for whole."""
    if not checkpoint(db, wait=True):
        raise StoreError(f"{path}: another program keeps the store busy. Close it, and try again.")
    with suppress(OSError):  # Then only an older copy from a clean exit could go unnoticed.
        _beside(path, ".serial").write_text(str(read_standing(db).serial))


def checkpoint(db: Connection, *, wait: bool = False) -> bool:
    """Carry the commits into the main file. Return False if a reader has kept some out."""
    mode = "FULL" if wait else "PASSIVE"
    is_busy, frames, carried = db.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    return bool(frames == carried and not is_busy)


def _belong_together(path: Path) -> bool:
    """Return whether the main file is one from which the commits in its `-wal` file go on."""
    try:
        both = _standing(path, is_checked=True)
    except Damaged:
        if _standing(path, alone=True, is_checked=True):
            return False
        raise
    try:
        alone = _standing(path, alone=True) or Standing()
    except Damaged:  # A checkpoint was cut short, and the `-wal` file has the rest.
        return True
    return not both or (both.checkpointed <= alone.serial <= both.serial and _expects_wal(path))


def _standing(path: Path, *, alone: bool = False, is_checked: bool = False) -> Standing | None:
    """Return a store's standing, or None if it has no tables yet."""
    with as_store_errors(path), closing(connect(path, "ro", alone=alone)) as db:
        return check(db, path, whole=is_checked)


def _expects_wal(path: Path) -> bool:
    """Return False for a copy from `VACUUM INTO`, which has the same serial on other pages."""
    with path.open("rb") as file:
        return file.read(19)[18:] == b"\x02"  # See SQLite's file format.


def _last_opened(path: Path) -> int:
    noted = noted_serial(path)
    with suppress(OSError, ValueError):
        return max(noted, int(_beside(path, ".serial").read_text()))
    return noted


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _beside(path: Path, suffix: str) -> Path:
    return Path(f"{os.path.realpath(path)}{suffix}")  # As SQLite does, it follows links.
