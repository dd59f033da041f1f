"""Writes traces: one file, or a folder with one for each run, from which old ones are deleted."""

import math
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
import trio
from msgspec import Struct

from roboarc.contracts.events import trace_line
from roboarc.errors import RoboArcError, StoreError
from roboarc.event_log import Cursor, Entry
from roboarc.execution.run import Run
from roboarc.export.lines import copy_lines
from roboarc.export.outlet import Outlet
from roboarc.host import Host
from roboarc.support.age import DAY_S, AgeClock, Reading, counted, deletion_notice
from roboarc.support.clock import is_virtual
from roboarc.support.files import is_locked, take_lock

T = TypeVar("T")

STALL_S = 2.0
EASY_BACKLOG = 16  # Past this, starts wait for the disk.
MAX_BACKLOG = 200  # A disk that hangs must not keep every run in memory.

SWEEP_EVERY_S = 3600
AGES_FILE = ".ages"
# Only files that a host has named are deleted. The folder may hold others, or a renamed trace.
TRACE_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-.+-[0-9a-f]{8}\.jsonl")


def open_trace_file(path: Path) -> int:
    """Open a trace's file, or raise `RoboArcError`. Its content stays until `write_trace`."""
    try:
        # Non-blocking, or opening a named pipe with no reader would wait for ever.
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666)
    except OSError as error:
        raise RoboArcError(f"{path}: cannot write the trace there: {error.strerror}") from None


@asynccontextmanager
async def write_trace(
    cursor: Cursor, fd: int, *, name: str, notify: Callable[[str], None]
) -> AsyncIterator[None]:
    """Empty the file, and write the events and the telemetry to it while the block runs."""
    with suppress(OSError):  # A pipe or a device has nothing to truncate.
        os.ftruncate(fd, 0)
    async with copy_lines(cursor, Outlet(fd), _line, name=f"the trace {name}", notify=notify):
        yield


def _line(entry: Entry) -> bytes:
    return trace_line(entry.kind, entry.payload) if entry.kind in ("event", "telemetry") else b""


def prepare_trace_dir(folder: Path) -> None:
    """Refuse a folder that cannot take traces, before the robot is opened."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise RoboArcError(f"{folder}: cannot write traces there: {cause}") from None


@asynccontextmanager
async def write_traces(host: Host, folder: Path) -> AsyncIterator[None]:
    """Write each run's trace into a folder. New starts wait if the disk falls far behind."""
    async with trio.open_nursery() as nursery:
        writer = _TraceWriter(folder, nursery, host.log.notify)
        host.runtime.on_start(lambda run: writer.begin(run, host.journals[run.run_id].cursor()))
        host.before_start.append(lambda: writer.catch_up(to=EASY_BACKLOG))
        yield
        await writer.catch_up(to=0)
        if writer.backlog:
            host.log.notify(f"the last traces in {folder} are incomplete: the disk has stalled")
        nursery.cancel_scope.cancel()


class _TraceWriter:
    def __init__(self, folder: Path, nursery: trio.Nursery, notify: Callable[[str], None]) -> None:
        self._folder = folder
        self._nursery = nursery
        self._notify = notify
        self._disk = trio.CapacityLimiter(1)  # A stop may need the threads of Trio's default one.
        self._unwritten: set[Run] = set()
        self._progress = trio.lowlevel.ParkingLot()
        self._waiters_lock = trio.Lock()
        self._stalled = False
        self._lost = 0

    @property
    def backlog(self) -> int:
        """How many runs have ended, and are not yet on disk."""
        return sum(run.done for run in self._unwritten)

    def begin(self, run: Run, cursor: Cursor) -> None:
        if self.backlog < MAX_BACKLOG:
            self._unwritten.add(run)
            self._nursery.start_soon(self._write, run, cursor)
        else:
            self._lose(run, "the disk is not keeping up")

    async def catch_up(self, to: int) -> None:
        """Wait until the backlog is at most `to`. Give up if the disk has stalled."""
        if self.backlog <= to and not self._waiters_lock.locked():
            return
        async with self._waiters_lock:
            while self.backlog > to and not self._stalled:
                with trio.move_on_after(STALL_S) as waiting:
                    await self._progress.park()
                self._stalled = waiting.cancelled_caught

    async def _write(self, run: Run, cursor: Cursor) -> None:
        try:
            fd = await self._on_disk(lambda: _create(self._folder / _file_name(run)))
            try:
                outlet = Outlet(fd)
                async for batch in cursor:
                    lines = (trace_line(entry.kind, entry.payload) for entry in batch.entries)
                    await outlet.write(b"".join(lines))
                    self._note_progress()
            finally:
                await self._on_disk(lambda: os.close(fd))
        except OSError as error:
            self._lose(run, error.strerror or str(error))
        except StoreError as error:
            self._lose(run, str(error))
        else:
            if self._lost:
                self._notify(f"traces are written again; {self._lost} are incomplete or missing")
                self._lost = 0
        finally:
            self._unwritten.remove(run)
            self._note_progress()

    def _note_progress(self) -> None:
        self._stalled = False
        self._progress.unpark_all()

    def _lose(self, run: Run, cause: str) -> None:
        """Count a trace that is incomplete or missing. Report only the first of a series."""
        if not self._lost:
            self._notify(f"cannot write traces in {self._folder}, from {run.run_id} on: {cause}")
        self._lost += 1

    async def _on_disk(self, action: Callable[[], T]) -> T:
        done = await trio.to_thread.run_sync(action, abandon_on_cancel=True, limiter=self._disk)
        self._note_progress()
        return done


def _file_name(run: Run) -> str:
    """Return a name that sorts by start time. It has no colon, which some file systems refuse."""
    stamp = run.started_at.replace("-", "").replace(":", "")
    return f"{stamp}-{run.workflow.id}-{run.run_id.removeprefix('run-')[:8]}.jsonl"


def _create(path: Path) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)  # Someone may have cleared the folder away.
    path.unlink(missing_ok=True)  # A run that was restored after a crash has one already.
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    with suppress(OSError):  # The lock ends with the process, which tells running from interrupted.
        take_lock(fd, patience_s=math.inf)
    return fd


class _Ages(Struct):
    """How old a folder's traces are. Their own dates are not trusted."""

    clock: Reading = Reading()
    seen: dict[str, tuple[int, float]] = {}  # Each one's mtime, and when it was first seen with it.


@asynccontextmanager
async def delete_old_traces(host: Host, folder: Path, keep_days: int) -> AsyncIterator[None]:
    """Delete each hour the traces that have been seen unchanged for `keep_days`, and say so."""
    limiter = trio.CapacityLimiter(1)

    async def on_disk(action: Callable[[], T]) -> T:
        if is_virtual():  # The clock would jump past a thread.
            return action()
        return await trio.to_thread.run_sync(action, abandon_on_cancel=True, limiter=limiter)

    async def sweep_hourly() -> None:
        ages = await on_disk(lambda: _read_ages(folder))
        clock = AgeClock(ages.clock)
        while True:
            deleted: list[str] = []
            ages.clock = clock.read()
            try:
                await on_disk(partial(_sweep, folder, ages, keep_days * DAY_S, deleted))
            except OSError as error:
                host.log.notify(f"old traces in {folder} may not be deleted: {error.strerror}")
            if deleted:
                span = " to ".join(dict.fromkeys((deleted[0], deleted[-1])))
                what = f"{counted(len(deleted), 'trace')} ({span})"
                host.log.notify(deletion_notice(folder, keep_days, what))
            await trio.sleep(SWEEP_EVERY_S)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(sweep_hourly)
        yield
        nursery.cancel_scope.cancel()


def _read_ages(folder: Path) -> _Ages:
    with suppress(OSError, msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode((folder / AGES_FILE).read_bytes(), type=_Ages)
    return _Ages()  # Then every trace counts as new.


def _sweep(folder: Path, ages: _Ages, keep_s: float, deleted: list[str]) -> None:
    """Delete the old traces that nobody writes, add them to `deleted`, and save the rest's ages."""
    now, seen = ages.clock.age, {}
    for path in sorted(folder.iterdir()):
        with suppress(FileNotFoundError):
            if not (TRACE_NAME.fullmatch(path.name) and path.is_file()):
                continue
            mtime = path.stat().st_mtime_ns
            last_mtime, since = ages.seen.get(path.name, (mtime, now))
            since = since if mtime == last_mtime else now
            if now - since > keep_s and not _is_being_written(path):
                path.unlink()
                deleted.append(path.name)
            else:
                seen[path.name] = mtime, since
    ages.seen = seen
    (draft := folder / f"{AGES_FILE}.new").write_bytes(msgspec.json.encode(ages))
    draft.replace(folder / AGES_FILE)


def _is_being_written(path: Path) -> bool:
    with path.open("rb") as file:
        return is_locked(file.fileno())
