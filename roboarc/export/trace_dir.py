"""A folder with one trace per run: writing it, and listing what it holds."""

import codecs
import fcntl
import mmap
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
import trio
from msgspec import Struct

from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.trace import decode_record, trace_line
from roboarc.errors import RoboArcError
from roboarc.execution.run import Run, journal_of
from roboarc.execution.runtime import Runtime, log_of
from roboarc.export.outlet import Outlet

T = TypeVar("T")

DRAIN_S = 2.0
MAX_UNWRITTEN_RUNS = 200  # A disk that hangs must not keep every run in memory.


def prepare_trace_dir(folder: Path) -> None:
    """Refuse a folder that cannot take traces, before the robot is opened."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise RoboArcError(f"{folder}: cannot write traces there: {cause}") from None


@asynccontextmanager
async def write_traces(runtime: Runtime, folder: Path) -> AsyncIterator[None]:
    async with trio.open_nursery() as nursery:
        writer = _TraceWriter(folder, nursery, log_of(runtime).notify)
        runtime.on_start(writer.begin)
        yield
        nursery.cancel_scope.relative_deadline = DRAIN_S
    if nursery.cancel_scope.cancelled_caught:
        log_of(runtime).notify(f"the last traces in {folder} are incomplete: the disk has stalled")


class _TraceWriter:
    def __init__(self, folder: Path, nursery: trio.Nursery, notify: Callable[[str], None]) -> None:
        self._folder = folder
        self._nursery = nursery
        self._notify = notify
        self._disk = trio.CapacityLimiter(1)  # Not Trio's own, whose threads a stop may need.
        self._lost = 0

    def begin(self, run: Run) -> None:
        if len(self._nursery.child_tasks) < MAX_UNWRITTEN_RUNS:
            self._nursery.start_soon(self._write, run)
        else:
            self._lose(run, "the disk is not keeping up")

    async def _write(self, run: Run) -> None:
        try:
            fd = await self._on_disk(lambda: _create(self._folder / _file_name(run)))
            try:
                outlet = Outlet(fd)
                async for batch in journal_of(run).cursor():
                    lines = (trace_line(entry.kind, entry.payload) for entry in batch.entries)
                    await outlet.write(b"".join(lines))
            finally:
                await self._on_disk(lambda: os.close(fd))
        except OSError as error:
            self._lose(run, error.strerror or str(error))
        else:
            if self._lost:
                self._notify(f"traces are written again; {self._lost} are incomplete or missing")
                self._lost = 0

    def _lose(self, run: Run, cause: str) -> None:
        if not self._lost:
            self._notify(f"cannot write traces in {self._folder}, from {run.run_id} on: {cause}")
        self._lost += 1

    async def _on_disk(self, action: Callable[[], T]) -> T:
        return await trio.to_thread.run_sync(action, abandon_on_cancel=True, limiter=self._disk)


def _file_name(run: Run) -> str:
    """Sorts by start time, and has no colon, which some file systems refuse."""
    stamp = run.started_at.replace("-", "").replace(":", "")
    return f"{stamp}-{run.workflow.id}-{run.run_id.removeprefix('run-')[:8]}.jsonl"


def _create(path: Path) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)  # Someone may have cleared the folder away.
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    with suppress(OSError):  # The lock ends with the process, which tells running from interrupted.
        fcntl.flock(fd, fcntl.LOCK_EX)
    return fd


class TraceSummary(Struct, kw_only=True):
    """`state` is the run's, or `interrupted` if the trace has no end, or `unreadable`."""

    path: Path
    state: str
    started_at: str = ""
    workflow_id: str = ""
    error: ErrorInfo | None = None


def list_traces(folder: Path) -> list[TraceSummary]:
    """Newest first. Reads only the first and the last line of each."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix == ".jsonl" and path.is_file()]
    except OSError as error:
        raise RoboArcError(f"{folder}: cannot list its traces: {error.strerror}") from None
    summaries = [_summarize(path) for path in paths]
    return sorted(summaries, key=lambda summary: (summary.started_at, summary.path), reverse=True)


def _summarize(path: Path) -> TraceSummary:
    try:
        with path.open("rb") as file:
            unfinished = "running" if _is_being_written(file) else "interrupted"
            first_line = file.readline()
            if not first_line:
                return TraceSummary(path=path, state=unfinished)
            first = decode_record(first_line.removeprefix(codecs.BOM_UTF8))
            summary = TraceSummary(
                path=path,
                state=unfinished,
                started_at=first.timestamp,
                workflow_id=str(first.data["workflow_id"]),
            )
            last_line = _last_line(file)
    except (OSError, ValueError, KeyError, RecursionError):
        return TraceSummary(path=path, state="unreadable")
    with suppress(ValueError, KeyError, RecursionError):  # A power cut can tear the last line.
        last = decode_record(last_line)
        if last.kind == "run.finished":
            summary.error = msgspec.convert(last.data["error"], ErrorInfo | None)
            summary.state = str(last.data["state"])
    return summary


def _is_being_written(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _last_line(file: BinaryIO) -> bytes:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = content.rfind(b"}") + 1
        return content[content.rfind(b"\n", 0, end) + 1 : end]
