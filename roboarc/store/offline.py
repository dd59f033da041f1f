"""Uses a store without being its host.

The command reads and amends a store in this way. A host that starts also checks the store that its
robot last had, so that a change of store hides nothing that was left there.
"""

import os
import shlex
import time
from collections.abc import Iterator, Set
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import replace

from roboarc.contracts.announcements import Released, Resumed
from roboarc.contracts.base import encode
from roboarc.contracts.status import WHOLE_ROBOT
from roboarc.errors import StoreError
from roboarc.store import parts, queries
from roboarc.store.lock import is_store_locked, locked_store
from roboarc.store.recovery import end_interrupted_runs, recover
from roboarc.store.schema import (
    Standing,
    as_store_errors,
    open_to_read,
    open_to_write,
    read_standing,
)


@contextmanager
def reader(path: Path) -> Iterator[Connection]:
    """Open a store to read, for the block. SQLite's errors are raised as `StoreError`."""
    doubt = _doubt(path)
    alone = bool(doubt and doubt.has_stray_wal)
    with as_store_errors(path), closing(open_to_read(path, alone=alone)) as db:
        yield db


def warning(path: Path) -> str | None:
    """Return what a reader should know of a store that is not whole, or whose host has died."""
    if _standing_of(path).in_use and not is_store_locked(path):
        if doubt := _doubt(path):
            return f"{path} may lack the latest runs: {doubt.why}"
        return f"the host of {path} has died: its unfinished runs were interrupted"
    return None


def recover_store(path: Path) -> None:
    """Record a crash as the next host would, and end the runs that it broke off."""
    with _amending(path):
        pass


def is_in_doubt(path: Path, run_id: str) -> bool:
    """Return whether a run may have done more than its stored events say."""
    with reader(path) as db:
        return bool(_doubt(path)) or queries.is_in_doubt(db, run_id)


def release(path: Path, resource: str, by: str) -> tuple[bool, Standing]:
    """Lift a resource's quarantine. Return whether there was one to lift, and the new standing."""
    with _amending(path) as (db, standing):
        has_crashed = any(each.cause == "crash" for each in standing.latches)
        is_unseen = has_crashed and WHOLE_ROBOT not in standing.vouched
        was_quarantined = bool(standing.quarantines.pop(resource, None))
        if released := was_quarantined or (is_unseen and resource == WHOLE_ROBOT):
            standing.vouched[resource] = by
            news = Released(time.time(), resource, "operator", by)
            queries.add_announcement(db, news.kind, encode(news))
            queries.put_standing(db, standing)
        return released, standing


def resume(path: Path, by: str) -> Standing:
    """Lift the latch and any standstill. Return the new standing."""
    with _amending(path) as (db, standing):
        if standing.latches:
            queries.add_announcement(db, Resumed.kind, encode(Resumed(time.time(), by)))
        standing.vouched.pop(WHOLE_ROBOT, None)
        queries.put_standing(db, standing := replace(standing, latches=[], standstill=None))
        return standing


@contextmanager
def _amending(path: Path) -> Iterator[tuple[Connection, Standing]]:
    """Lock a store and recover it from any crash, then run the block in the same transaction."""
    with reader(path):  # A misspelt name must not make a new store.
        pass
    with locked_store(path, f"the command in process {os.getpid()}"), as_store_errors(path):
        if (doubt := parts.find_doubt(path)) and doubt.has_stray_wal:
            parts.set_wal_aside(path)
        with closing(open_to_write(path)) as db:
            with db:
                if doubt:
                    parts.assume_the_worst(db, doubt.why, (), time.time())
                standing, _ = recover(db, time.time())
                end_interrupted_runs(db, time.time())
                standing = replace(standing, serial=parts.first_serial(path, standing))
                queries.put_standing(db, standing)
                yield db, standing
            parts.note_opening(db, path)


def is_settled(standing: Standing) -> bool:
    """Return whether nothing in `standing` would keep the next host from moving the robot."""
    return not (standing.in_use or standing.latches or standing.quarantines or standing.standstill)


def check_last_stores(store: Path, default: Path, unsettled: Set[Path]) -> list[Path]:
    """Raise `StoreError` if another store of this robot is not settled.

    This checks the store that is linked beside `default`, and those that the robot's lock files
    call `unsettled`. Return those of the latter that cannot be read.
    """
    store, link = store.resolve(), _link(default)
    if os.path.isfile(link) and (last := link.resolve()) != store:  # noqa: PTH113 - It never raises.
        _refuse_unless_settled(last, _standing_of(last))
    lost = []
    for last in sorted(unsettled):
        try:
            standing = _standing_of(last)
        except StoreError:
            lost.append(last)
        else:
            if last != store:
                _refuse_unless_settled(last, standing)
    return lost


def link_as_last(store: Path, default: Path) -> None:
    """Link to `store` from beside the default store, for the robot's next host.

    The link lasts where the notes in the robot's lock files may not.
    """
    with suppress(OSError):  # A service's user may have no home.
        _link(default).unlink(missing_ok=True)
        _link(default).symlink_to(store.resolve())


def _link(default: Path) -> Path:
    return Path(f"{default}.last")


def _standing_of(store: Path) -> Standing:
    """Return a store's standing. One that is not whole counts as left in use."""
    with reader(store) as db:
        standing = read_standing(db)
    return replace(standing, in_use=True) if _doubt(store) else standing


def _doubt(store: Path) -> parts.Doubt | None:
    return None if is_store_locked(store) else parts.find_doubt(store)


def _refuse_unless_settled(store: Path, standing: Standing) -> None:
    if not is_settled(standing):
        flag = f"--store {shlex.quote(str(store))}"
        raise StoreError(
            "This robot's last host left it stopped or in quarantine, in another store. Go on"
            f" with {flag}, or look at the robot and give that flag to `release` and `resume`."
        )
