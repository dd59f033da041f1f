"""Reads a JSONL trace."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from roboarc.contracts.trace import TraceRecord, decode_record
from roboarc.errors import RoboArcError
from roboarc.files import read_text

MAX_TRACE_BYTES = 256 * 2**20  # More than the largest run can write.


class Trace(NamedTuple):
    name: str
    records: list[TraceRecord]
    cut_short: bool  # A power cut has left half a line at the end.


def read_trace(path: Path, check: Callable[[TraceRecord], None] = lambda _: None) -> Trace:
    """`check` may refuse a record with a ValueError."""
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
