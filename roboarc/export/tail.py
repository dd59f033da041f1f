"""Follows the log for as long as the host runs, and then briefly more, to finish what is left."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio

from roboarc.event_log import Batch, Cursor

DRAIN_S = 1.0


class Tail:
    """A cursor of the log whose reader is told when the host closes, and gets time to finish."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.closing = False
        self._waiting = trio.CancelScope()

    @asynccontextmanager
    async def followed_by(
        self, consume: Callable[[], Awaitable[None]], progress: Callable[[], int] = lambda: 0
    ) -> AsyncIterator[None]:
        """Run `consume` in a task while the block runs.

        When the block ends, the task has `DRAIN_S` to finish. It gets as long again each time that
        the value of `progress` has changed meanwhile.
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
        """Return a cancel scope that ends at the timeout, or when the host begins to close."""
        self._waiting = trio.move_on_after(timeout)
        if self.closing:
            self._waiting.cancel()
        return self._waiting

    async def read(self, timeout: float = math.inf) -> Batch | None:
        """Return the next batch, which is empty after a timeout, or None after the last."""
        with self.until_closing(timeout):
            return await anext(self.cursor)
        batch = self.cursor.read_nowait()
        return None if self.closing and not batch.entries and not batch.missed else batch
