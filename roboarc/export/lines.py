"""Copies log entries to an outlet, one line each. Its failures are reported, and harm no run."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from roboarc.event_log import Cursor, Entry
from roboarc.export.outlet import Outlet
from roboarc.export.tail import Tail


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
        except OSError as error:
            notify(f"{name} is incomplete: {error.strerror}")
        finished = True

    async with tail.followed_by(copy, progress=lambda: outlet.written):
        yield
    if not finished:
        notify(f"{name} is incomplete: its reader has stalled")
