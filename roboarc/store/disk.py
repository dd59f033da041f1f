"""One connection to a store, used off the Trio thread by one caller at a time."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

import trio

from roboarc.clock import is_virtual
from roboarc.store.database import explained

T = TypeVar("T")

CLOSE_S = 2.0


class Disk(trio.abc.AsyncResource):
    def __init__(self, path: Path, connect: Callable[[Path], Connection]) -> None:
        self.path = path
        self._connect = connect
        self._db: Connection | None = None
        self._closed = False
        self._turn = trio.CapacityLimiter(1)  # Not Trio's own, whose threads a stop may need.

    async def call(self, action: Callable[[Connection], T]) -> T:
        """As one transaction. Raises `StoreError`. Cancelling abandons a disk that has stalled."""

        def transact() -> T:
            with explained(self.path):
                if self._closed:  # A long run's events can be read after its host has closed.
                    with closing(self._connect(self.path)) as db:
                        return action(db)
                self._db = self._db or self._connect(self.path)
                with self._db:
                    return action(self._db)

        return await self._in_turn(transact)

    async def aclose(self) -> None:
        self._closed = True
        if self._db:
            with trio.move_on_after(CLOSE_S, shield=True):
                await self._in_turn(self._db.close)

    async def _in_turn(self, action: Callable[[], T]) -> T:
        if is_virtual():  # The clock would jump past a thread.
            return action()
        return await trio.to_thread.run_sync(action, abandon_on_cancel=True, limiter=self._turn)
