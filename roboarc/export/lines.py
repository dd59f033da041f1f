"""Copies the log to a file, a pipe or a terminal, without blocking the Trio thread."""

import math
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import msgspec
import trio

from roboarc.contracts.announcements import RunEnded
from roboarc.contracts.blocks import block_type
from roboarc.contracts.events import Notice
from roboarc.event_log import BATCH_ENTRIES, Batch, Cursor, Entry, EventLog, Stream
from roboarc.execution.run import Run
from roboarc.export.outlet import Outlet
from roboarc.host import Host
from roboarc.support.clock import is_virtual

# Follows the log for as long as the host runs, and then briefly more, to finish what is left.

GATHER_S = 0.002  # Lines gather for this long after a write, since each write costs a thread hop.
DRAIN_S = 1.0


class Tail:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.closing = False
        self._waiting = trio.CancelScope()

    @asynccontextmanager
    async def followed_by(
        self, consume: Callable[[], Awaitable[None]], progress: Callable[[], int] = lambda: 0
    ) -> AsyncIterator[None]:
        """Run `consume` beside the block.

        When the block ends it has `DRAIN_S` to finish, and as long again each time that
        `progress` has changed meanwhile.
        """
        finished = trio.Event()

        async def consume_to_the_end() -> None:
            await consume()
            finished.set()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(consume_to_the_end)
            yield
            self.closing = True
            self._waiting.cancel()
            seen = None
            while not finished.is_set() and seen != (seen := progress()):
                with trio.move_on_after(DRAIN_S):
                    await finished.wait()
            nursery.cancel_scope.cancel()

    def until_closing(self, timeout: float = math.inf) -> trio.CancelScope:
        """A scope for a wait that is pointless once the host is closing."""
        self._waiting = trio.move_on_after(timeout)
        if self.closing:
            self._waiting.cancel()
        return self._waiting

    async def read(self, timeout: float = math.inf) -> Batch | None:
        """The next batch, which is empty after a timeout. None once the last has been read."""
        with self.until_closing(timeout):
            return await anext(self.cursor)
        batch = self.cursor.read_nowait()
        return None if self.closing and not batch.entries and not batch.missed else batch


# Copies log entries to an outlet, one line each. Its failures are reported, and harm no run.


@asynccontextmanager
async def copy_lines(
    cursor: Cursor,
    outlet: Outlet,
    render: Callable[[Entry], bytes],
    *,
    name: str,
    notify: Callable[[str], None],
) -> AsyncIterator[None]:
    """`render` gives an entry's line with its newline, or nothing to leave the entry out."""
    tail = Tail(cursor)
    finished = False

    async def copy() -> None:
        nonlocal finished
        try:
            while batch := await tail.read():
                if lines := b"".join(map(render, batch.entries)):
                    await outlet.write(lines)
                    if len(batch.entries) < BATCH_ENTRIES and not is_virtual():
                        await trio.sleep(GATHER_S)
        except OSError as error:
            notify(f"{name} is incomplete: {error.strerror}")
        finished = True

    async with tail.followed_by(copy, progress=lambda: outlet.written):
        yield
    if not finished:
        notify(f"{name} is incomplete: its reader has stalled")


# Prints the host's notices on stderr.


def print_notices(log: EventLog) -> AbstractAsyncContextManager[None]:
    cursor, stderr = log.notices.cursor(), Outlet.of(sys.stderr)
    return copy_lines(cursor, stderr, notice_line, name="stderr", notify=log.notify)


def notice_line(entry: Entry) -> bytes:
    return f"roboarc: {msgspec.json.decode(entry.payload, type=Notice).text}\n".encode()


# Says in one line how each run ended, for a host that nobody is watching.


@asynccontextmanager
async def report_run_ends(host: Host) -> AsyncIterator[None]:
    async def report(run: Run) -> None:
        host.log.announce(RunEnded.of(await run.result()))

    async with trio.open_nursery() as nursery:
        host.runtime.on_start(lambda run: nursery.start_soon(report, run))
        yield
        nursery.cancel_scope.relative_deadline = DRAIN_S


# The runtime feed: the engine's blocks as lines on a pipe that may stall or close.


@asynccontextmanager
async def open_feed(
    blocks: Stream, outlet: Outlet, block_types: Iterable[str], notify: Callable[[str], None]
) -> AsyncIterator[None]:
    """Write the blocks of the given types. What the reader does not get is told to `notify`."""
    wanted = set(block_types)
    tail = Tail(blocks.cursor())
    lines, written_before, reader_gone = b"", 0, False

    async def write_blocks() -> None:
        nonlocal lines, written_before, reader_gone
        try:
            while batch := await tail.read():
                if batch.missed:
                    notify(f"feed: the reader fell behind and missed {batch.missed} blocks")
                chosen = [
                    e.payload + b"\n" for e in batch.entries if block_type(e.payload) in wanted
                ]
                if chosen:
                    lines, written_before = b"".join(chosen), outlet.written
                    await outlet.write(lines)
        except OSError as error:
            reader_gone = True
            notify(f"feed: the reader is gone ({error.strerror}); the robot goes on without it")

    async with tail.followed_by(write_blocks):
        yield
    in_flight = lines.count(b"\n", outlet.written - written_before)
    if missed := in_flight + blocks.position - tail.cursor.position:
        fate = "left" if reader_gone else "stalled"
        notify(f"feed: the reader {fate} and missed the last {missed} blocks")
