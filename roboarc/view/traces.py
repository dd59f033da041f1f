"""Reads a JSONL trace, and lists a folder of them."""

import codecs
import mmap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from msgspec import Struct

from roboarc.contracts.events import TraceRecord, decode_record
from roboarc.contracts.payloads import (
    AnyPayload,
    RunChanged,
    RunFinished,
    RunMadeWay,
    RunPaused,
    RunStarted,
    payload_of,
)
from roboarc.contracts.results import ErrorInfo, State
from roboarc.errors import RoboArcError
from roboarc.support.files import is_locked, read_text

MAX_TRACE_BYTES = 256 * 2**20  # More than the largest run can write.
TAIL_BYTES = 2**20  # How far from a trace's end its run's last change is looked for.


class Trace(NamedTuple):
    name: str
    records: list[TraceRecord]
    cut_short: bool  # A power cut has left half a line at the end.


def read_trace(path: Path, check: Callable[[TraceRecord], None] = lambda _: None) -> Trace:
    """Read a whole trace. `check` may refuse a record by raising `ValueError`."""
    lines = read_text(path, MAX_TRACE_BYTES).split("\n")
    records: list[TraceRecord] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            check(record := decode_record(line))
        except (ValueError, RecursionError) as error:
            if records and number == len(lines) and not isinstance(error, msgspec.ValidationError):
                return Trace(path.name, records, cut_short=True)
            raise RoboArcError(
                f"{path}: line {number} is not a trace record: {error}. "
                "`roboarc run WORKFLOW --trace FILE` writes a trace."
            ) from None
        records.append(record)
    if not records:
        raise RoboArcError(f"{path}: the trace is empty")
    return Trace(path.name, records, cut_short=False)


class TraceSummary(Struct, kw_only=True):
    """One trace of a folder. `state` is the run's, or `interrupted`, or `unreadable`."""

    path: Path
    state: str
    started_at: str = ""
    workflow_id: str = ""
    error: ErrorInfo | None = None
    canceled_by: str | None = None


def list_traces(folder: Path) -> list[TraceSummary]:
    """List a folder's traces, newest first. Only the first line and the tail of each are read."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix == ".jsonl" and path.is_file()]
    except OSError as error:
        raise RoboArcError(f"{folder}: cannot list its traces: {error.strerror}") from None
    summaries = [_summarize(path) for path in paths]
    return sorted(summaries, key=lambda summary: (summary.started_at, summary.path), reverse=True)


def _summarize(path: Path) -> TraceSummary:
    try:
        with path.open("rb") as file:
            unfinished = "running" if is_locked(file.fileno()) else "interrupted"
            first_line = file.readline()
            if not first_line:
                return TraceSummary(path=path, state=unfinished)
            first = decode_record(first_line.removeprefix(codecs.BOM_UTF8))
            if not isinstance(started := payload_of(first), RunStarted):
                return TraceSummary(path=path, state="unreadable")
            summary = TraceSummary(
                path=path,
                state=unfinished,
                started_at=first.timestamp,
                workflow_id=started.workflow_id,
            )
            last = _last_change(file)
    except (OSError, ValueError, RecursionError):
        return TraceSummary(path=path, state="unreadable")
    if isinstance(last, RunFinished):
        summary.state, summary.error = last.state, last.error
        summary.canceled_by = last.canceled_by
    elif _is_paused_in_the_queue(last):
        summary.state = State.PAUSED
    elif unfinished == "running" and isinstance(last, RunStarted | RunChanged):
        summary.state = last.state
    return summary


def _is_paused_in_the_queue(change: AnyPayload | None) -> bool:
    """Return whether an event leaves its run paused in the queue, where a store keeps it.

    Of a run that is under way, it is `run.pausing` that says who asked.
    """
    if not isinstance(change, RunPaused | RunMadeWay):
        return False
    return change.state is State.PAUSED and bool(change.requested_by)


def _last_change(file: BinaryIO) -> AnyPayload | None:
    """Return the last event of the run as a whole, if it is near the end."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = len(content)
        tail = max(content.rfind(b"\n", 0, end - 1) - TAIL_BYTES, 0)  # The last line may be longer.
        while (found := content.rfind(b'"run.', tail, end)) >= 0:
            start, stop = content.rfind(b"\n", 0, found) + 1, content.find(b"\n", found)
            with suppress(ValueError, RecursionError):  # A power cut can tear the last line.
                record = decode_record(content[start : stop if stop >= 0 else None])
                if record.kind.startswith("run."):
                    return payload_of(record)
            end = start
    return None
