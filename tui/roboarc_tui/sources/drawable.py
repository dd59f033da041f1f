"""Refuses a trace that the screen could not draw."""

from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta

from roboarc.contracts.events import EventType, parse_time
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.run_view import RunView
from roboarc.contracts.trace import TraceRecord
from roboarc.errors import RoboArcError
from roboarc.trace_file import Trace, read_trace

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


def read_drawable_trace(path: Path) -> Trace:
    trace = read_trace(path, _check)
    if not any(record.kind in EVENT_KINDS for record in trace.records):
        raise RoboArcError(f"{path}: the trace has no events")
    return trace


def _check(record: TraceRecord) -> None:
    if not 0 <= parse_time(record.timestamp) < LATEST_TIME:
        raise ValueError(f"the time {record.timestamp} is out of range")
    if record.kind in EVENT_KINDS:
        msgspec.convert(record.data, _Finish if record.kind.endswith(".finished") else _Data)
    if record.kind == "run.started":
        RunView(record.run_id).apply(record)
