"""One run's events and telemetry, numbered and kept within bounds."""

import uuid
from array import array
from collections.abc import Mapping
from typing import Any

from roboarc.clock import unix_time
from roboarc.contracts.base import encode, encode_sorted
from roboarc.contracts.events import Event, EventType, format_time
from roboarc.contracts.text import clip
from roboarc.contracts.trace import TraceRecord, trace_time
from roboarc.event_log import Cursor, EventLog

MAX_DETAIL_BYTES = 16 * 2**20  # Of progress, logs and telemetry, which can be done without.
MAX_RUN_BYTES = 64 * 2**20  # Of everything. Past this, no loop comes round again.

_NOT_JSON = (TypeError, ValueError, RecursionError)


class Journal:
    def __init__(self, log: EventLog, run_id: str) -> None:
        self.run_id = run_id
        self.size = 0
        self.stream = log.stream()
        self._detail_bytes = 0
        self._event_places = array("L")  # Where in the stream, among telemetry, each event is.
        # One random UUID per run, with the seq as its last group: uuid4() costs more than an event.
        self._id_prefix = str(uuid.uuid4())[:24]

    @property
    def last_seq(self) -> int:
        return len(self._event_places)

    def cursor(self, after_seq: int = 0) -> Cursor:
        """Events and telemetry, as log entries. An `after_seq` still to come counts as now."""
        seen = min(after_seq, self.last_seq)
        return self.stream.cursor(self._event_places[seen - 1] if seen > 0 else 0)

    def emit(self, kind: EventType, node_id: str | None, data: dict[str, Any]) -> str:
        """Returns the time with which the event was stamped."""
        seq, now = len(self._event_places) + 1, format_time(unix_time())
        event = Event(1, f"{self._id_prefix}{seq:012x}", seq, self.run_id, node_id, kind, now, data)
        self._append("event", encode(event))
        self._event_places.append(self.stream.position)
        return now

    def log(self, node_id: str | None, level: str, message: str, **fields: Any) -> None:
        """A word from the runtime itself, which is never dropped."""
        data = {"invocation_id": None, "level": level, "message": message, "fields": fields}
        self.emit("log", node_id, data)

    def emit_detail(self, kind: EventType, node_id: str, data: dict[str, Any]) -> None:
        if self._detail_bytes <= MAX_DETAIL_BYTES:
            before = self.size
            try:
                self.emit(kind, node_id, data)
            except _NOT_JSON:
                self._log_not_json(kind, node_id, data)
            self._count_detail(self.size - before)

    def record(
        self, kind: str, node_id: str | None, invocation_id: str | None, data: Mapping[str, Any]
    ) -> None:
        if self._detail_bytes <= MAX_DETAIL_BYTES and not self.stream.closed:
            now = trace_time(format_time(unix_time()))
            record = TraceRecord(dict(data), invocation_id, kind, node_id, self.run_id, now)
            before = self.size
            try:
                self._append("telemetry", encode_sorted(record))
            except _NOT_JSON:
                self._log_not_json(kind, node_id, data)
            self._count_detail(self.size - before)

    def _log_not_json(self, kind: str, node_id: str | None, data: Mapping[str, Any]) -> None:
        """A slip in what a robot reports must not end the motion that it reports on."""
        self.log(node_id, "warning", clip(f"A {kind!a} could not be encoded: {data!a}"))

    def _append(self, kind: str, payload: bytes) -> None:
        self.stream.append(kind, payload)
        self.size += len(payload)

    def _count_detail(self, size: int) -> None:
        self._detail_bytes += size
        if self._detail_bytes > MAX_DETAIL_BYTES:
            message = "This run's progress, logs and telemetry are dropped from here on"
            self.log(None, "warning", message, limit_bytes=MAX_DETAIL_BYTES)
