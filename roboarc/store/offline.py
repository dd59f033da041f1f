"""A store with no host on it, as the command uses it."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import replace

from roboarc.contracts.announcements import Released, Resumed
from roboarc.contracts.base import encode
from roboarc.contracts.status import WHOLE_ROBOT
from roboarc.store import queries
from roboarc.store.lock import is_store_locked, locked_store
from roboarc.store.recovery import recover
from roboarc.store.schema import Standing, explained, open_to_read, open_to_write, read_standing


@contextmanager
def reader(path: Path) -> Iterator[Connection]:
    with explained(path), closing(open_to_read(path)) as db:
        yield db


def was_abandoned(path: Path) -> bool:
    """Whether its host has died, and no other has opened it since."""
    with reader(path) as db:
        return read_standing(db).in_use and not is_store_locked(path)


def release(path: Path, resource: str, by: str) -> tuple[bool, Standing]:
    """Whether the resource was in quarantine, and how things stand now."""
    with _amending(path) as (db, standing):
        has_crashed = any(each.cause == "crash" for each in standing.latches)
        is_unseen = has_crashed and WHOLE_ROBOT not in standing.vouched
        was_quarantined = bool(standing.quarantines.pop(resource, None))
        if released := was_quarantined or (is_unseen and resource == WHOLE_ROBOT):
            # As on a host, any release shows that someone has looked since the crash.
            if is_unseen:
                standing.vouched[WHOLE_ROBOT] = by
            standing.vouched[resource] = by
            news = Released(time.time(), resource, "operator", by)
            queries.add_announcement(db, news.kind, encode(news))
            queries.put_standing(db, standing)
        return released, standing


def resume(path: Path, by: str) -> Standing:
    with _amending(path) as (db, standing):
        if standing.latches:
            queries.add_announcement(db, Resumed.kind, encode(Resumed(time.time(), by)))
        standing.vouched.pop(WHOLE_ROBOT, None)
        queries.put_standing(db, standing := replace(standing, latches=[], standstill=None))
        return standing


@contextmanager
def _amending(path: Path) -> Iterator[tuple[Connection, Standing]]:
    with reader(path):  # A misspelt name must not make a new store.
        pass
    with (
        locked_store(path, f"the command in process {os.getpid()}"),
        explained(path),
        closing(open_to_write(path)) as db,
        db,
    ):
        yield db, recover(db, time.time())[0]
