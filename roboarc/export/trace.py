"""Writes a JSONL trace as the run goes."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from roboarc.contracts.trace import trace_line
from roboarc.errors import RoboArcError
from roboarc.event_log import Cursor, Entry
from roboarc.export.lines import copy_lines
from roboarc.export.outlet import Outlet


def open_trace_file(path: Path) -> int:
    """Refuses a path that cannot be written. What the file holds is kept until writing begins."""
    try:
        # Non-blocking, or opening a named pipe with no reader would wait for ever.
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666)
    except OSError as error:
        raise RoboArcError(f"{path}: cannot write the trace there: {error.strerror}") from None


@asynccontextmanager
async def write_trace(
    cursor: Cursor, fd: int, *, name: str, notify: Callable[[str], None]
) -> AsyncIterator[None]:
    with suppress(OSError):  # A pipe or a device has nothing to truncate.
        os.ftruncate(fd, 0)
    async with copy_lines(cursor, Outlet(fd), _line, name=f"the trace {name}", notify=notify):
        yield


def _line(entry: Entry) -> bytes:
    return trace_line(entry.kind, entry.payload) if entry.kind in ("event", "telemetry") else b""
