"""Runs a host's sensing: it ages the readings, enforces the interlocks, and logs both."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import trio

from roboarc.contracts.base import encode
from roboarc.contracts.senses import BodySense, SenseView
from roboarc.event_log import EventLog
from roboarc.senses.board import SenseBoard
from roboarc.senses.interlocks import Interlocks
from roboarc.support.clock import unix_time

VIEW_INTERVAL_S = 0.1
_KEPT_VIEWS = 16


def view_of(board: SenseBoard, interlocks: Interlocks, names: Iterable[str]) -> SenseView:
    """Return the present state of these senses and of all interlocks."""
    board.catch_up()
    return SenseView(unix_time(), {name: board.state(name) for name in names}, interlocks.states())


@asynccontextmanager
async def sensing(board: SenseBoard, interlocks: Interlocks, log: EventLog) -> AsyncIterator[None]:
    """Within the block, age the readings, enforce the interlocks, and log their changes."""
    board.refusals.notify_with(log.notify)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(board.keep_time)
        nursery.start_soon(_publish, board, interlocks, log)
        with interlocks.enforced():
            yield
        nursery.cancel_scope.cancel()


async def _publish(board: SenseBoard, interlocks: Interlocks, log: EventLog) -> None:
    """Append a view to the log after each change, at most ten times a second."""
    names = [name for name, sense in board.senses.items() if not isinstance(sense, BodySense)]
    if not (names or interlocks.states()):
        return
    views, changed = log.stream(limit=_KEPT_VIEWS), trio.Event()

    def note_change() -> None:
        changed.set()

    with board.listening(names, note_change), interlocks.watching(note_change):
        while True:
            changed = trio.Event()
            views.append("senses", encode(view_of(board, interlocks, names)))
            await trio.sleep(VIEW_INTERVAL_S)
            await changed.wait()
