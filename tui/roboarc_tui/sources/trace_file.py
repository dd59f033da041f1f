"""Reads a JSONL trace, and refuses one that the screen could not draw."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from roboarc.contracts.events import parse_time
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.run_view import RunView
from roboarc.contracts.trace import TraceRecord, decode_record
from roboarc.errors import RoboArcError
from roboarc.files import read_text

MAX_TRACE_BYTES = 64 * 2**20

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


class _Pose(msgspec.Struct):
    frame_id: str
    position: tuple[_Number, _Number, _Number]
    orientation: tuple[_Number, _Number, _Number, _Number]


_DATA_TYPES = {"run.finished": _Finish, "node.finished": _Finish, "robot.pose": _Pose}


def read_trace(path: Path) -> list[TraceRecord]:
    lines = read_text(path, MAX_TRACE_BYTES).split("\n")
    records = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            records.append(_parse(line))
        except (ValueError, RecursionError) as error:
            cut_short = number == len(lines) and not isinstance(error, msgspec.ValidationError)
            if not (cut_short and records):  # A full disk leaves half a line at the end.
                raise RoboArcError(
                    f"{path}: line {number} is not a trace record: {error}. "
                    "`roboarc run WORKFLOW --trace FILE` writes a trace."
                ) from None
    if not records:
        raise RoboArcError(f"{path}: the trace is empty")
    return records


def _parse(line: str) -> TraceRecord:
    record = decode_record(line)
    parse_time(record.timestamp)
    msgspec.convert(record.data, _DATA_TYPES.get(record.kind, _Data))
    if record.kind == "run.started":
        RunView(record.run_id).apply(record)
    return record
