"""One run's events and telemetry, numbered and kept within bounds."""

import os
import uuid
from array import array
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from roboarc.contracts.base import encode, encode_sorted
from roboarc.contracts.events import Event, EventType, TraceRecord, format_time, trace_time
from roboarc.contracts.text import clip
from roboarc.event_log import Batch, Cursor, Entry, EventLog
from roboarc.support.clock import unix_time

MAX_DETAIL_BYTES = 16 * 2**20  # Of progress, logs and telemetry, which can be done without.
MAX_RUN_BYTES = 64 * 2**20  # Of everything. Past this, no loop comes round again.
MAX_ACTIVE_BYTES = 128 * 2**20  # Of all active runs. Past this, the large ones go no further.
LARGE_RUN_BYTES = 2**20
CLEANUP_RESERVE_BYTES = 64 * 2**20  # Beyond both limits, so that neither ever hinders a cleanup.
ARCHIVED_RUN_BYTES = 4 * 2**20  # What stays in memory of a run that a store has too.

Archive = Callable[[int, int], Awaitable[tuple[list[Entry], int]]]
"""Gives some entries that follow both a position and an event, and the position after them."""

_NOT_JSON = (TypeError, ValueError, RecursionError)


@dataclass
class _Total:
    size: int = 0


class RunJournal:
    def __init__(self, log: EventLog, run_id: str, of_active_runs: _Total) -> None:
        self.run_id = run_id
        self.size = 0  # Of what is in memory.
        self.last_seq = 0
        self.stream = log.stream()
        self.archive: Archive | None = None
        self._of_active_runs = of_active_runs
        self._detail_bytes = 0
        self._drops_detail = False
        self._event_places = array("L")  # Where in the stream, among telemetry, each event is.
        # One random UUID per run, with the seq as its last group: uuid4() costs more than an event.
        self._id_prefix = str(uuid.uuid4())[:24]

    def is_full(self, reserve: int = 0) -> bool:
        return self.size > MAX_RUN_BYTES + reserve

    def crowds_the_host(self, reserve: int = 0) -> bool:
        return (
            self._of_active_runs.size > MAX_ACTIVE_BYTES + reserve and self.size > LARGE_RUN_BYTES
        )

    def close(self) -> None:
        self.stream.close()
        self._of_active_runs.size -= self.size

    def let_go(self, archived: int) -> None:
        """The `archive` has this many entries, so a long run's oldest can leave the memory."""
        is_crowded = self._of_active_runs.size > MAX_ACTIVE_BYTES / 2
        excess = self.size - (LARGE_RUN_BYTES // 2 if is_crowded else ARCHIVED_RUN_BYTES)
        if excess > 0 and not self.stream.closed:
            evicted = self.stream.evict(excess, archived)
            del self._event_places[: sum(entry.kind == "event" for entry in evicted)]
            self._grow(-sum(len(entry.payload) for entry in evicted))

    def cursor(self, after_seq: int = 0) -> "JournalCursor":
        """Events and telemetry, as log entries. An `after_seq` still to come counts as now."""
        seen = min(after_seq, self.last_seq)
        kept = seen - (self.last_seq - len(self._event_places))
        return JournalCursor(self, self._event_places[kept - 1] if kept > 0 else 0, seen)

    def emit(self, kind: EventType, node_id: str | None, data: dict[str, Any]) -> str:
        """Returns the time with which the event was stamped."""
        seq, now = self.last_seq + 1, format_time(unix_time())
        event = Event(1, f"{self._id_prefix}{seq:012x}", seq, self.run_id, node_id, kind, now, data)
        self._append_event(encode(event))
        return now

    def log(self, node_id: str | None, level: str, message: str, **fields: Any) -> None:
        """A word from the runtime itself, which is never dropped."""
        data = {"invocation_id": None, "level": level, "message": message, "fields": fields}
        self.emit("log", node_id, data)

    def emit_detail(self, kind: EventType, node_id: str, data: dict[str, Any]) -> None:
        if not self._drops_detail:
            before = self.size
            try:
                self.emit(kind, node_id, data)
            except _NOT_JSON:
                self._log_not_json(kind, node_id, data)
            self._count_detail(self.size - before)

    def record(
        self, kind: str, node_id: str | None, invocation_id: str | None, data: Mapping[str, Any]
    ) -> None:
        if not self._drops_detail and not self.stream.closed:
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
        self._grow(len(payload))

    def _append_event(self, payload: bytes) -> None:
        self._append("event", payload)
        self._event_places.append(self.stream.position)
        self.last_seq += 1

    def _grow(self, size: int) -> None:
        self.size += size
        self._of_active_runs.size += size

    def _count_detail(self, size: int) -> None:
        self._detail_bytes += size
        if self._detail_bytes > MAX_DETAIL_BYTES or self.crowds_the_host():
            self._drops_detail = True
            message = "This run's progress, logs and telemetry are dropped from here on"
            self.log(None, "warning", message, limit_bytes=MAX_DETAIL_BYTES)


class JournalCursor(Cursor):
    """Misses nothing if it is iterated, or used with `read`. Both may raise `StoreError`."""

    def __init__(self, journal: RunJournal, position: int, after_seq: int) -> None:
        super().__init__(journal.stream, position)
        self._journal = journal
        self._after_seq = after_seq

    async def read(self) -> Batch:
        """As `read_nowait`, but it fetches from the archive what has left the memory."""
        while self.position < (evicted := self._journal.stream.evicted):
            assert self._journal.archive is not None
            entries, reached = await self._journal.archive(self.position, self._after_seq)
            self.position = reached if reached > self.position else evicted  # Or they were pruned.
            if entries:
                return Batch(entries, 0)
        return self.read_nowait()

    async def __anext__(self) -> Batch:
        await self.wait()
        if not self.behind:
            raise StopAsyncIteration
        return await self.read()


class Journals:
    """The journal of each run that the host still keeps, by the run's id."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._kept: dict[str, RunJournal] = {}
        self._of_active_runs = _Total()

    def __getitem__(self, run_id: str) -> RunJournal:
        return self._kept[run_id]

    def begin(self) -> RunJournal:
        return self.take_back("run-" + os.urandom(16).hex(), [])

    def take_back(self, run_id: str, events: list[bytes]) -> RunJournal:
        """Goes on from the events that an earlier host wrote."""
        journal = self._kept[run_id] = RunJournal(self._log, run_id, self._of_active_runs)
        for event in events:
            journal._append_event(event)
        return journal

    def drop(self, run_id: str) -> None:
        """Whoever has the journal in hand can still read it to its end."""
        self._kept.pop(run_id).stream.drop()
