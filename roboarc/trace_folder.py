"""Lists a folder of traces."""

import codecs
import fcntl
import mmap
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from roboarc.contracts import tolerant
from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.trace import decode_record
from roboarc.errors import RoboArcError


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
            unfinished = "running" if is_being_written(file) else "interrupted"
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
            summary.error = tolerant.convert(last.data["error"], ErrorInfo | None)
            summary.state = str(last.data["state"])
    return summary


def is_being_written(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _last_line(file: BinaryIO) -> bytes:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = content.rfind(b"}") + 1
        return content[content.rfind(b"\n", 0, end) + 1 : end]
