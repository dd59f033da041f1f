"""Reads a JSONL trace, and refuses one that the screen could not draw."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

import msgspec
from msgspec import Meta

from roboarc.contracts.events import EventType, parse_time
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.run_view import RunView
from roboarc.contracts.trace import TraceRecord, decode_record
from roboarc.errors import RoboArcError
from roboarc.files import read_text

MAX_TRACE_BYTES = 64 * 2**20
LATEST_TIME = 1e11  # Before the year 10000 in every time zone.
EVENT_KINDS = frozenset(get_args(EventType))

_Number = Annotated[float, Meta(ge=-1e15, le=1e15)]


class _Data(msgspec.Struct):
    """The types of the keys that the screen computes with."""

    percent: _Number = 0
    cleanup_ms: _Number = 0
    timeout_ms: _Number = 0
    resources: list[str] = []
    args: dict[str, Any] = {}
    inputs: dict[str, Any] = {}
    fields: dict[str, Any] = {}
    output: dict[str, Any] | None = None


class _Finish(_Data, kw_only=True):
    state: State
    error: ErrorInfo | None = None


class Trace(NamedTuple):
    name: str
    records: list[TraceRecord]
    cut_short: bool  # A full disk or a crash has left half a line at the end.


def read_trace(path: Path) -> Trace:
    lines = read_text(path, MAX_TRACE_BYTES).split("\n")
    records, cut_short = [], False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            records.append(_parse(line))
        except (ValueError, RecursionError) as error:
            cut_short = number == len(lines) and not isinstance(error, msgspec.ValidationError)
            if not (cut_short and records):
                raise RoboArcError(
                    f"{path}: line {number} is not a trace record: {error}. "
                    "`roboarc run WORKFLOW --trace FILE` writes a trace."
                ) from None
    if not any(record.kind in EVENT_KINDS for record in records):
        raise RoboArcError(f"{path}: the trace has no events")
    return Trace(path.name, records, cut_short)


def _parse(line: str) -> TraceRecord:
    record = decode_record(line)
    if not 0 <= parse_time(record.timestamp) < LATEST_TIME:
        raise ValueError(f"the time {record.timestamp} is out of range")
    if record.kind in EVENT_KINDS:
        msgspec.convert(record.data, _Finish if record.kind.endswith(".finished") else _Data)
    if record.kind == "run.started":
        RunView(record.run_id).apply(record)
    return record
