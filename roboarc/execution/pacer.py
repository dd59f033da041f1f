"""Keeps each pass of Trio's scheduler short, however many nodes are ready to go on.

A stop request takes a dozen passes from its socket to the adapter, and each pass runs every task
that is ready. So a node needs a slot in order to go on, and one pass has only so many slots.
"""

from collections import deque
from collections.abc import Callable

import trio

from roboarc.support.clock import is_virtual

SLOTS_PER_PASS = 8


class Pacer:
    """Hands out the slots. An ordinary workflow never waits: they are refilled before they end."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._slots = SLOTS_PER_PASS
        self._waiting: deque[Callable[[], object]] = deque()
        self._virtual = is_virtual()  # There a pass takes no time, so nothing needs pacing.

    def take_slot_nowait(self) -> bool:
        """Take a slot, or return False if this pass has none left."""
        if self._virtual:
            return True
        if not self._slots:
            return False
        self._slots -= 1
        if self._slots == SLOTS_PER_PASS // 4:
            self._nursery.start_soon(self._refill)
        return True

    async def take_slot(self) -> None:
        """Take a slot, waiting for a later pass if this one has none left."""
        if not self.take_slot_nowait():
            given = trio.Event()
            self._waiting.append(given.set)
            await given.wait()

    def call(self, action: Callable[[], object]) -> None:
        """Call `action` now if there is a slot left, and otherwise in a later pass."""
        if self.take_slot_nowait():
            action()
        else:
            self._waiting.append(action)

    async def _refill(self) -> None:
        self._slots = SLOTS_PER_PASS
        while self._waiting and self.take_slot_nowait():
            self._waiting.popleft()()
