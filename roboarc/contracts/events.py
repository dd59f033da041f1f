"""The events of a run, the records of a trace, the host's notices, and prompts."""

import time
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

import msgspec

from roboarc.contracts import tolerant
from roboarc.contracts.base import Contract, encode_sorted

EventType = Literal[
    "run.started",
    "run.cancel_requested",
    "run.finished",
    "node.started",
    "node.cancel_requested",
    "node.finished",
    "capability.progress",
    "log",
    "error",
    # Only in a run that waits in the queue, or is paused. Each gives the new `state`.
    "run.admitted",
    "run.pausing",
    "run.paused",
    "run.continued",
    "node.paused",
    "node.continued",
    "run.made_way",  # Only in a run that has a checkpoint. It gives the new `state` too.
    "node.answered",  # Only of an `ask`.
    "node.lap_skipped",  # Only in a run that does what another left.
]


class Event(Contract):
    """Something that happened in a run."""

    event_protocol_version: Literal[1]
    """The version of this format."""
    event_id: str
    """An id that no other event has."""
    seq: int
    """The event's number in its run. It counts from 1, with no gaps."""
    run_id: str
    """The run's id."""
    node_id: str | None
    """The node's id, or null for an event of the whole run. A node that never starts has no
    event."""
    type: EventType
    """What happened. It says which keys `data` has."""
    occurred_at: str
    """When it happened, as an ISO time in UTC."""
    data: dict[str, Any]
    """The details."""


class Notice(Contract):
    """One line for the operator, about the host rather than about a run."""

    ts: float
    text: str


def decode_event(payload: bytes | msgspec.Raw) -> Event:
    return tolerant.decode(payload, Event)


def format_time(unix_time: float) -> str:
    """Return a Unix time as a UTC stamp. It always has microseconds, so stamps sort as text."""
    seconds, microseconds = divmod(round(unix_time * 1e6), 1_000_000)
    return f"{_format_second(seconds)}.{microseconds:06d}Z"


def parse_time(stamp: str) -> float:
    """Return an ISO stamp as Unix time. Raises `ValueError`."""
    return datetime.fromisoformat(stamp).timestamp()


@lru_cache(maxsize=1)
def _format_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


class TraceRecord(Contract):
    """One line of a trace: an event, whose type is the `kind`, or the robot's telemetry."""

    data: dict[str, Any]
    invocation_id: str | None
    kind: str
    node_id: str | None
    run_id: str
    timestamp: str


def decode_record(line: bytes | str | msgspec.Raw) -> TraceRecord:
    return tolerant.decode(line, TraceRecord)


def trace_time(event_time: str) -> str:
    """Convert an event's stamp to a trace's, which ends in `+00:00` and not in `Z`."""
    return event_time.removesuffix("Z") + "+00:00"


class _OfInvocation(msgspec.Struct):
    """The one field of an event's data that its record repeats."""

    invocation_id: str | None = None


def record_of(event: Event) -> TraceRecord:
    return TraceRecord(
        data=event.data,
        invocation_id=msgspec.convert(event.data, _OfInvocation).invocation_id,
        kind=event.type,
        node_id=event.node_id,
        run_id=event.run_id,
        timestamp=trace_time(event.occurred_at),
    )


def trace_line(kind: str, payload: bytes) -> bytes:
    """Return the trace's line, with its newline, for an `event` or `telemetry` entry."""
    line = payload if kind == "telemetry" else encode_sorted(record_of(decode_event(payload)))
    return line + b"\n"


class Prompt(Contract):
    """A question that an `ask` node puts to a person."""

    id: str
    """The prompt's id. Each run, and each lap of a loop, gets a new one."""
    run_id: str
    """The run that asks."""
    node_id: str
    """The `ask` node."""
    text: str
    """The question."""
    choices: list[str]
    """The possible answers."""


class Answer(Contract):
    """A person's answer to a prompt."""

    answer: str
    """One of the prompt's choices."""


class Answered(Contract):
    """The answer that a prompt has taken."""

    prompt_id: str
    """The prompt's id."""
    answer: str
    """The choice."""
    answered_by: str
    """Where the answer came from, such as `page at 10.0.0.7`."""
