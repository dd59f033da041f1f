"""One run's events and telemetry, numbered and kept within bounds."""

import uuid
from array import array
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from roboarc.contracts.base import encode_sorted
from roboarc.contracts.events import TraceRecord, format_time, trace_time
from roboarc.contracts.payloads import LogLine, Payload, encode_event
from roboarc.contracts.text import clip
from roboarc.event_log import Batch, Cursor, Entry, EventLog, RawEntries
from roboarc.support.clock import unix_time

MAX_DETAIL_BYTES = 16 * 2**20
"""The most progress, logs and telemetry of one run. The rest is dropped, with one warning."""
MAX_RUN_BYTES = 96 * 2**20
"""The most events of one run. Past that, no loop begins another lap, and the run fails with
`event_limit_reached`. With a store, events count only while they are in memory."""
MAX_ACTIVE_BYTES = 128 * 2**20
"""The most events of all active runs. Past that, each run with over 1 MiB fails in the same way at
its next step."""
LARGE_RUN_BYTES = 2**20
CLEANUP_RESERVE_BYTES = 64 * 2**20
"""The room that cleanups have beyond both limits on events. A stop capability is never refused for
those limits."""
ARCHIVED_RUN_BYTES = 4 * 2**20  # What stays in memory of a run that a store has too.

Archive = Callable[[int, int], Awaitable[tuple[list[Entry], int]]]
"""Reads a run's entries from the store, after both a position and the event with a `seq`.

It returns one batch, and the position after that batch.
"""

_NOT_JSON = (TypeError, ValueError, RecursionError)


class StoredEntries(NamedTuple):
    """The entries of a run that an earlier host wrote. Only the store has those in between."""

    first: bytes
    latest: RawEntries
    total: int
    last_seq: int


@dataclass
class _Shared:
    """What a host's journals keep together."""

    size: int = 0  # Of the active runs' entries.
    pose: TraceRecord | None = None


class RunJournal:
    """Appends one run's entries to the log, and counts their size."""

    def __init__(self, log: EventLog, run_id: str, shared: _Shared) -> None:
        self.run_id = run_id
        self.size = 0  # Of what is in memory.
        self.last_seq = 0
        self.stream = log.stream()
        self.archive: Archive | None = None
        self._shared = shared
        self._detail_bytes = 0
        self._drops_detail = False
        self._event_positions = array("L")  # Where in the stream, among telemetry, each event is.
        # One random UUID per run, with the seq as its last group: uuid4() costs more than an event.
        self._id_prefix = str(uuid.uuid4())[:24]

    def is_full(self, reserve: int = 0) -> bool:
        """Return whether the run's entries have passed their limit."""
        return self.size > MAX_RUN_BYTES + reserve

    def crowds_the_host(self, reserve: int = 0) -> bool:
        """Return whether this run is large, and all active runs together are past their limit."""
        return self._shared.size > MAX_ACTIVE_BYTES + reserve and self.size > LARGE_RUN_BYTES

    def close(self) -> None:
        """Mark the end of the run's entries."""
        self.stream.close()
        self._shared.size -= self.size

    def evict(self, archived: int) -> None:
        """Drop a long run's oldest entries from memory. The store has the first `archived` ones."""
        is_crowded = self._shared.size > MAX_ACTIVE_BYTES / 2
        excess = self.size - (LARGE_RUN_BYTES // 2 if is_crowded else ARCHIVED_RUN_BYTES)
        if excess > 0 and not self.stream.closed:
            evicted = self.stream.evict(excess, archived)
            del self._event_positions[: sum(entry.kind == "event" for entry in evicted)]
            self._grow(-sum(len(entry.payload) for entry in evicted))

    def cursor(self, after_seq: int = 0) -> "JournalCursor":
        """Return a cursor on the entries after an event. An `after_seq` still to come means now."""
        seen = min(after_seq, self.last_seq)
        kept = seen - (self.last_seq - len(self._event_positions))
        return JournalCursor(self, self._event_positions[kept - 1] if kept > 0 else 0, seen)

    def emit(self, node_id: str | None, payload: Payload) -> str:
        """Append an event, and return the time with which it was stamped."""
        seq, now = self.last_seq + 1, format_time(unix_time())
        event_id = f"{self._id_prefix}{seq:012x}"
        self._append_event(encode_event(event_id, seq, self.run_id, node_id, now, payload))
        return now

    def log(self, node_id: str | None, level: str, message: str, **fields: Any) -> None:
        """Append a `log` event of the runtime's own. It is never dropped."""
        self.emit(node_id, LogLine(None, level, message, fields))

    def emit_detail(self, node_id: str, payload: Payload) -> None:
        """Append an adapter's progress or log line, unless the run has had too much of those."""
        if not self._drops_detail:
            before = self.size
            try:
                self.emit(node_id, payload)
            except _NOT_JSON:
                self._log_not_json(payload.type, node_id, payload)
            self._count_detail(self.size - before)

    def record(
        self, kind: str, node_id: str | None, invocation_id: str | None, data: Mapping[str, Any]
    ) -> None:
        """Append telemetry, under the limit of `emit_detail`. The last pose is kept past that."""
        is_pose, is_logged = kind == "robot.pose", not (self._drops_detail or self.stream.closed)
        if not (is_pose or is_logged):
            return
        now = trace_time(format_time(unix_time()))
        record = TraceRecord(dict(data), invocation_id, kind, node_id, self.run_id, now)
        if is_pose:
            self._shared.pose = record
        if is_logged:
            before = self.size
            try:
                self.stream.append("telemetry", payload := encode_sorted(record))
                self._grow(len(payload))
            except _NOT_JSON:
                self._log_not_json(kind, node_id, data)
            self._count_detail(self.size - before)

    def _log_not_json(self, kind: str, node_id: str | None, data: object) -> None:
        """Log that a report was not JSON. Raising would end the motion that it reports on."""
        self.log(node_id, "warning", clip(f"A {kind!a} could not be encoded: {data!a}"))

    def _restore(self, stored: StoredEntries) -> None:
        self._append_event(stored.first)
        if missing := stored.total - 1 - len(stored.latest):
            self.stream.evict(1, 1)
            self.stream.position += missing
            self._grow(-self.size)
            del self._event_positions[:]
        for kind, payload in stored.latest:
            if kind == "event":
                self._append_event(payload)
            else:
                self.stream.append(kind, payload)
                self._grow(len(payload))
        self.last_seq = stored.last_seq

    def _append_event(self, payload: bytes) -> None:
        self.stream.append("event", payload)
        self._grow(len(payload))
        self._event_positions.append(self.stream.position)
        self.last_seq += 1

    def _grow(self, size: int) -> None:
        self.size += size
        self._shared.size += size

    def _count_detail(self, size: int) -> None:
        self._detail_bytes += size
        if self._detail_bytes > MAX_DETAIL_BYTES or self.crowds_the_host():
            self._drops_detail = True
            message = "This run's progress, logs and telemetry are dropped from here on"
            self.log(None, "warning", message, limit_bytes=MAX_DETAIL_BYTES)


class JournalCursor(Cursor):
    """A cursor that fetches from the store what has left the memory, so that it misses nothing.

    Iterate it, or call `read`. Both may raise `StoreError`.
    """

    def __init__(self, journal: RunJournal, position: int, after_seq: int) -> None:
        super().__init__(journal.stream, position)
        self._journal = journal
        self._after_seq = after_seq

    async def read(self) -> Batch:
        """Return the next entries, or an empty batch if the cursor has caught up."""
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
        self._shared = _Shared()

    def __getitem__(self, run_id: str) -> RunJournal:
        return self._kept[run_id]

    @property
    def last_pose(self) -> TraceRecord | None:
        """The latest `robot.pose` that any step has recorded."""
        return self._shared.pose

    def open(self, run_id: str, stored: StoredEntries | None = None) -> RunJournal:
        """Return a new journal, which begins with whatever an earlier host wrote."""
        journal = self._kept[run_id] = RunJournal(self._log, run_id, self._shared)
        if stored:
            journal._restore(stored)
        return journal

    def drop(self, run_id: str) -> None:
        """Take a run's entries out of the log. An open cursor can still read to their end."""
        self._kept.pop(run_id).stream.drop()
