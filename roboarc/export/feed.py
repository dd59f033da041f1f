"""The runtime feed: the engine's blocks as lines on a pipe that may stall or close."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from roboarc.contracts.blocks import block_type
from roboarc.event_log import Stream
from roboarc.export.outlet import Outlet
from roboarc.export.tail import Tail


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
