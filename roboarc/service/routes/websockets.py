"""The two WebSockets: one run's events, and the whole log.

Each reader pulls from its own cursor, so a slow one delays nobody.
"""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

import msgspec
import trio
from quart import websocket
from wsproto.frame_protocol import FrameProtocol

from roboarc.contracts.api import HEARTBEAT_S, LogEntry, LogFrame
from roboarc.contracts.base import encode
from roboarc.event_log import Batch, Cursor, Entry, EventLog, RawEntries
from roboarc.execution.journal import RunJournal
from roboarc.execution.run import Run
from roboarc.service.access import BEARER_SUBPROTOCOL
from roboarc.service.routes.routing import Refusal
from roboarc.service.transport.connections import share_of_files
from roboarc.support.clock import unix_time

MAX_READERS = 500
"""The most WebSockets, or half of `ulimit -n` if that is less. A further one gets a 429."""
FRAME_BYTES = 2**18
SEND_GAP_S = 0.001  # The least time between two sends, whoever they are for.
WRITE_BYTES = "write_bytes"  # The key, in a connection's ASGI state, of a raw write function.
NORMAL_CLOSURE = 1000
GOING_AWAY = 1001


class Readers:
    """All WebSocket readers of a host, with the limits on their number and on their rate of sends.

    `follow_run`, `replay` and `follow_log` each serve Quart's current WebSocket until it closes.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._count = 0
        self._log_watch_lock = trio.Lock()
        self._run_watch_locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._waits: set[trio.CancelScope] = set()
        self._finishing = False
        self._gap_lock = trio.Lock()
        self._last_send_at = -math.inf

    def finish(self) -> None:
        """Have each reader send what is left, and close."""
        self._finishing = True
        for wait in self._waits:
            wait.cancel()

    async def follow_run(self, run: Run, journal: RunJournal, after_seq: int) -> None:
        """Send a run's events after `after_seq`, one a frame: first the past ones, then live."""
        cursor = journal.cursor(after_seq)
        seq = min(after_seq, run.last_seq)
        watch_lock = self._run_watch_locks.setdefault(run.run_id, trio.Lock())
        async with self._admitted():
            while await self._wait_to_read(cursor, watch_lock):
                batch = await cursor.read()
                events = [entry.payload for entry in batch.entries if entry.kind == "event"]
                await _send_together(events[max(after_seq - seq, 0) :])
                seq += len(events)
            await websocket.close(NORMAL_CLOSURE if run.done else GOING_AWAY)

    async def replay(self, batches: AsyncIterator[RawEntries]) -> None:
        """Send the events of a run that only the store has, and close."""
        async with self._admitted():
            async for batch in batches:
                await _send_together([payload for kind, payload in batch if kind == "event"])
            await websocket.close(NORMAL_CLOSURE)

    async def follow_log(self, after: int) -> None:
        """Send the log after the position `after`, and an empty frame every idle HEARTBEAT_S."""
        cursor = self._log.cursor(position := min(after, self._log.position))
        async with self._admitted():
            batch: Batch | None = Batch([], 0)  # An empty first frame gives the log's id at once.
            while batch is not None:
                entries = _one_frame_of(batch.entries)
                if len(entries) < len(batch.entries):
                    cursor.position = entries[-1].position
                frame = LogFrame(
                    log_id=self._log.id,
                    position=cursor.position,
                    newest=self._log.position,
                    now=unix_time(),
                    missed=cursor.position - position - len(entries),
                    entries=entries,
                )
                position = cursor.position
                await _send_together([encode(frame)])
                goes_on = await self._wait_to_read(cursor, self._log_watch_lock, HEARTBEAT_S)
                batch = cursor.read_nowait() if goes_on else None
            await websocket.close(GOING_AWAY, "the host is shutting down")

    async def _wait_to_read(
        self, cursor: Cursor, watch_lock: trio.Lock, patience_s: float = math.inf
    ) -> bool:
        """Wait for entries, or for `patience_s`. Return False if nothing more will come.

        Readers go on one at a time, SEND_GAP_S apart, so a cancel or a tick never waits for a
        hundred sends. The more readers there are, the more each gets at once.

        Of the readers that have caught up, only the holder of `watch_lock` watches for entries, so
        that one entry does not wake them all in the same instant. Nobody sends while holding a
        lock, so a stalled reader blocks no one.
        """
        if not cursor.behind and not self._finishing:
            with trio.move_on_after(patience_s) as wait:
                self._waits.add(wait)
                try:
                    async with watch_lock:
                        await cursor.wait()
                finally:
                    self._waits.remove(wait)
        async with self._gap_lock:
            await trio.sleep_until(self._last_send_at + SEND_GAP_S)
            self._last_send_at = trio.current_time()
        return cursor.behind or not (self._finishing or cursor.closed)

    @asynccontextmanager
    async def _admitted(self) -> AsyncIterator[None]:
        """Accept the WebSocket and count it as a reader. Raise a 429 if there are too many."""
        if self._count >= (limit := share_of_files(MAX_READERS, 1 / 2)):
            raise Refusal(429, f"this host already has its limit of {limit} WebSocket readers")
        self._count += 1
        try:
            offered = BEARER_SUBPROTOCOL in websocket.requested_subprotocols
            await websocket.accept(subprotocol=BEARER_SUBPROTOCOL if offered else None)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_discard_client_frames)
                yield
                nursery.cancel_scope.cancel()
        finally:
            self._count -= 1


async def _send_together(messages: list[bytes]) -> None:
    """Send each message as a text frame, all in one write to Hypercorn's connection.

    This bypasses ASGI. Through Quart, each frame would cost as much as this whole write.
    """
    if messages:
        frame = FrameProtocol(client=False, extensions=[]).send_data
        write = websocket.scope["state"][WRITE_BYTES]
        await write(b"".join([frame(message.decode()) for message in messages]))


async def _discard_client_frames() -> None:
    """Read and drop what the client sends. Unread frames would hide from Quart that it has gone."""
    while True:
        await websocket.receive()


def _one_frame_of(entries: list[Entry]) -> list[LogEntry]:
    """Return the first entries that fit in FRAME_BYTES, and at least one if there are any."""
    wrapped: list[LogEntry] = []
    size = 0
    for entry in entries:
        size += len(entry.payload)
        if wrapped and size > FRAME_BYTES:
            break
        wrapped.append(LogEntry(entry.position, entry.kind, msgspec.Raw(entry.payload)))
    return wrapped
