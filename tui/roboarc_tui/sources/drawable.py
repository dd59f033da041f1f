"""Refuses a trace that the screen could not draw."""

from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta

from roboarc.contracts import tolerant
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
    priority: _Number = 0
    resources: list[str] = []
    holds: list[str] = []
    args: dict[str, Any] = {}
    inputs: dict[str, Any] = {}
    fields: dict[str, Any] = {}
    bound: dict[str, _Number | str] = {}
    output: dict[str, Any] | None = None


class _Finish(_Data, kw_only=True):
    state: State
    error: ErrorInfo | None = None


class _Turn(_Data, kw_only=True):
    state: State
    reason: str = ""


class _Ask(_Data, kw_only=True):
    text: str
    choices: list[str]


class _Answer(_Data, kw_only=True):
    answer: str
    answered_by: str


def drawable_time(stamp: str) -> float:
    if not 0 <= (time := parse_time(stamp)) < LATEST_TIME:
        raise ValueError(f"the time {stamp} is out of range")
    return time


def read_drawable_trace(path: Path) -> Trace:
    trace = read_trace(path, _check)
    if not any(record.kind in EVENT_KINDS for record in trace.records):
        raise RoboArcError(f"{path}: the trace has no events")
    return trace


def _check(record: TraceRecord) -> None:
    drawable_time(record.timestamp)
    if record.kind in EVENT_KINDS:
        tolerant.convert(record.data, _shape_of(record))
    if record.kind == "run.started":
        RunView(record.run_id).apply(record)


def _shape_of(record: TraceRecord) -> type[_Data]:
    match record.kind.rpartition(".")[2]:
        case "finished":
            return _Finish
        case "admitted" | "pausing" | "paused" | "continued":
            return _Turn
        case "answered":
            return _Answer
        case _:
            return _Ask if "prompt_id" in record.data else _Data
