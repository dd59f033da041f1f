"""Writes the log as lines: any entries, the host's notices, and the engine's feed.

Each follows the log with a `Tail`, and writes to an `Outlet`. A reader that is slow or gone is
reported, and harms no run.
"""

import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import msgspec
import trio

from roboarc.contracts.announcements import RunEnded
from roboarc.contracts.blocks import block_type
from roboarc.contracts.events import Notice
from roboarc.errors import Stopped
from roboarc.event_log import BATCH_ENTRIES, Cursor, Entry, EventLog, Stream
from roboarc.execution.run import Run
from roboarc.export.outlet import Outlet
from roboarc.export.tail import DRAIN_S, Tail
from roboarc.host import Host
from roboarc.support.clock import is_virtual

GATHER_S = 0.002  # Lines gather for this long after a write, since each write costs a thread hop.


@asynccontextmanager
async def copy_lines(
    cursor: Cursor,
    outlet: Outlet,
    render: Callable[[Entry], bytes],
    *,
    name: str,
    notify: Callable[[str], None],
) -> AsyncIterator[None]:
    """Copy entries to an outlet while the block runs.

    `render` returns an entry's line with its newline, or nothing to leave the entry out. If the
    copy is incomplete, `notify` gets a message that begins with `name`.
    """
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


def print_notices(log: EventLog) -> AbstractAsyncContextManager[None]:
    """Print the host's notices on stderr while the block runs."""
    cursor, stderr = log.notices.cursor(), Outlet.of(sys.stderr)
    return copy_lines(cursor, stderr, notice_line, name="stderr", notify=log.notify)


def notice_line(entry: Entry) -> bytes:
    return f"roboarc: {msgspec.json.decode(entry.payload, type=Notice).text}\n".encode()


@asynccontextmanager
async def report_run_ends(host: Host) -> AsyncIterator[None]:
    """Announce how each run ends, so that a host with no screen prints a notice for it."""

    async def report(run: Run) -> None:
        with suppress(Stopped):  # It was left for the next host.
            host.log.announce(RunEnded.of(await run.result()))

    async with trio.open_nursery() as nursery:
        host.runtime.on_start(lambda run: nursery.start_soon(report, run))
        yield
        nursery.cancel_scope.relative_deadline = DRAIN_S


@asynccontextmanager
async def open_feed(
    blocks: Stream, outlet: Outlet, block_types: Iterable[str], notify: Callable[[str], None]
) -> AsyncIterator[None]:
    """Write the engine's blocks of the given types, and tell `notify` of any that are lost."""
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
