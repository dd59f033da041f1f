"""A trace is one JSON record per line: a run's events and its robot's telemetry."""

from typing import Any

import msgspec

from roboarc.contracts import tolerant
from roboarc.contracts.base import Contract, encode_sorted
from roboarc.contracts.events import Event, decode_event


class TraceRecord(Contract):
    data: dict[str, Any]
    invocation_id: str | None
    kind: str
    node_id: str | None
    run_id: str
    timestamp: str


def decode_record(line: bytes | str | msgspec.Raw) -> TraceRecord:
    return tolerant.decode(line, TraceRecord)


def trace_time(event_time: str) -> str:
    return event_time.removesuffix("Z") + "+00:00"


def record_of(event: Event) -> TraceRecord:
    return TraceRecord(
        data=event.data,
        invocation_id=event.data.get("invocation_id"),
        kind=event.type,
        node_id=event.node_id,
        run_id=event.run_id,
        timestamp=trace_time(event.occurred_at),
    )


def trace_line(kind: str, payload: bytes) -> bytes:
    """The line, with its newline, for a log entry of the kind `event` or `telemetry`."""
    line = payload if kind == "telemetry" else encode_sorted(record_of(decode_event(payload)))
    return line + b"\n"
