"""The one in-memory log. Producers append and never wait; each consumer pulls at its own pace."""

import uuid
from bisect import bisect_right
from collections import defaultdict
from operator import attrgetter
from typing import Self

import trio
from msgspec import Struct

from roboarc.contracts.announcements import Announcement, StartRefused
from roboarc.contracts.base import encode
from roboarc.contracts.events import Notice
from roboarc.contracts.text import clip, printable
from roboarc.support.clock import unix_time

BATCH_ENTRIES = 256  # A consumer yields to the tick after this many.
KEPT_NOTICES = 1000

_position = attrgetter("position")


class Entry(Struct, gc=False):
    """One thing in the log. `kind` says which type the JSON of `payload` has.

    The garbage collector does not track it, since its pauses would show as late ticks.
    """

    position: int
    kind: str
    payload: bytes


RawEntries = list[tuple[str, bytes]]
"""Entries without their positions: the kind and the payload of each."""


class Batch(Struct):
    entries: list[Entry]
    missed: int  # How many entries before or among these are no longer retained.


Kinds = tuple[str, ...]


class _Readers(defaultdict[Kinds, trio.lowlevel.ParkingLot]):
    """The tasks that wait for an entry, by the kinds that they sleep through."""

    def __init__(self) -> None:
        super().__init__(trio.lowlevel.ParkingLot)

    def wake(self, kind: str | None = None) -> None:
        for kinds in [*self]:
            if kind not in kinds:
                self.pop(kinds).unpark_all()


class Cursor:
    """A reader's position. Replay and live reading are one loop, so nothing is lost between.

    It does not wake for entries of the kinds that it `sleeps_through`, but reads them with others.
    """

    def __init__(self, source: "EventLog | Stream", after: int, sleeps_through: Kinds = ()) -> None:
        self._source = source
        self._sleeps_through = sleeps_through
        self.position = after  # Counts the source's entries: for the whole log, their position.

    def read_nowait(self) -> Batch:
        """Return the next entries, or an empty batch if the cursor has caught up."""
        entries, reached = self._source._read(self.position)
        missed = reached - self.position - len(entries)
        self.position = reached
        return Batch(entries, missed)

    @property
    def behind(self) -> bool:
        return self.position < self._source.position

    @property
    def closed(self) -> bool:
        return self._source.closed

    async def wait(self) -> None:
        """Wait until there is something to read, or nothing more will come."""
        if self.behind or self.closed:
            await trio.lowlevel.checkpoint()
        while not (self.behind or self.closed):
            await self._source._readers[self._sleeps_through].park()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Batch:
        await self.wait()
        if not self.behind:
            raise StopAsyncIteration
        return self.read_nowait()


class Stream:
    """One producer's entries in the log. They stay until dropped, or only the newest `limit` do."""

    def __init__(self, log: "EventLog", limit: int | None) -> None:
        self.position = 0  # How many entries it has ever had.
        self.closed = False
        self._log = log
        self._limit = limit
        self._first: list[Entry] = []  # Its first entry, once that has been evicted.
        self._entries: list[Entry] = []
        self._readers = _Readers()

    def append(self, kind: str, payload: bytes) -> None:
        self._entries.append(self._log._append(kind, payload))
        self.position += 1
        if self._limit is not None and len(self._entries) > self._limit:
            self._log._forget([self._entries.pop(0)])
        if self._readers:
            self._readers.wake()

    def cursor(self, after: int = 0) -> Cursor:
        return Cursor(self, after)

    def close(self) -> None:
        """Say that nothing more will come, so that cursors end once they have caught up."""
        self.closed = True
        self._readers.wake()

    @property
    def evicted(self) -> int:
        """How many of its oldest entries it no longer has."""
        return self.position - len(self._entries)

    def evict(self, size: int, up_to: int) -> list[Entry]:
        """Drop about `size` bytes of the oldest entries, but none after the `up_to`th. Return them.

        The very first stays in the log, where it tells a reader who joins late what this is.
        """
        count, most = 0, up_to - self.evicted
        while size > 0 and count < most:
            size -= len(self._entries[count].payload)
            count += 1
        evicted = self._entries[:count]
        if self.evicted == 0:
            self._first = evicted[:1]
        self._log._forget(evicted[1:] if self.evicted == 0 else evicted)
        del self._entries[:count]
        return evicted

    def drop(self) -> None:
        """Take these entries out of the log. A cursor on this stream can still finish it."""
        self._log._forget(self._first + self._entries)

    def _read(self, after: int) -> tuple[list[Entry], int]:
        evicted = self.evicted
        start = max(after - evicted, 0)
        entries = self._entries[start : start + BATCH_ENTRIES]
        return entries, evicted + start + len(entries)


class EventLog:
    """All streams' entries in one order. Each entry has a position, which only grows."""

    closed = False

    def __init__(self) -> None:
        self.id = uuid.uuid4().hex  # Tells a client that the host has restarted.
        self.position = 0
        self._entries: list[Entry] = []
        self._forgotten: set[int] = set()
        self._readers = _Readers()
        self.notices = self.stream(limit=KEPT_NOTICES)
        self.announcements = self.stream(limit=KEPT_NOTICES)

    def stream(self, limit: int | None = None) -> Stream:
        return Stream(self, limit)

    def cursor(self, after: int = 0, *, sleeps_through: Kinds = ()) -> Cursor:
        return Cursor(self, after, sleeps_through)

    def notify(self, text: str) -> None:
        """Append a line of text for the operator."""
        self.notices.append("notice", encode(Notice(unix_time(), printable(text))))

    def announce(self, what: Announcement) -> None:
        """Append a typed entry about the host, and then a notice with its words."""
        self.announcements.append(what.kind, encode(what))
        self.notify(str(what))

    def note_refusal(self, workflow_id: str, by: str, code: str, message: str) -> None:
        """Append a refused start, for the history. Whoever asked has been told why."""
        refusal = StartRefused(unix_time(), workflow_id, by, code, clip(message))
        self.announcements.append(refusal.kind, encode(refusal))

    def _append(self, kind: str, payload: bytes) -> Entry:
        self.position += 1
        entry = Entry(self.position, kind, payload)
        self._entries.append(entry)
        if self._readers:
            self._readers.wake(kind)
        return entry

    def _forget(self, entries: list[Entry]) -> None:
        # Sweeping only once an eighth is dead keeps the cost per entry constant.
        self._forgotten.update(map(_position, entries))
        if len(self._forgotten) * 8 > len(self._entries):
            self._entries = self._retained(self._entries)
            self._forgotten.clear()

    def _read(self, after: int) -> tuple[list[Entry], int]:
        start = bisect_right(self._entries, after, key=_position)
        while start < len(self._entries):
            if entries := self._retained(self._entries[start : start + BATCH_ENTRIES]):
                return entries, entries[-1].position
            start += BATCH_ENTRIES
        return [], max(after, self.position)

    def _retained(self, entries: list[Entry]) -> list[Entry]:
        forgotten = self._forgotten
        return [entry for entry in entries if entry.position not in forgotten]
