"""Keeps each pass of Trio's scheduler short, however many nodes are ready to go on.

A stop request takes a dozen passes from its socket to the adapter, and each pass runs every task
that is ready. So nodes take turns, and only so many turns are given in one pass.
"""

from collections import deque
from collections.abc import Callable

import trio

from roboarc.support.clock import is_virtual

TURNS_PER_PASS = 16


class Pacer:
    """An ordinary workflow never waits here: its turns are refilled before they run out."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._turns = TURNS_PER_PASS
        self._line: deque[Callable[[], object]] = deque()
        self._virtual = is_virtual()  # Where a pass takes no time.

    def take_turn_nowait(self) -> bool:
        if self._virtual:
            return True
        if not self._turns:
            return False
        self._turns -= 1
        if self._turns == TURNS_PER_PASS // 4:
            self._nursery.start_soon(self._refill)
        return True

    async def take_turn(self) -> None:
        if not self.take_turn_nowait():
            turn = trio.Event()
            self._line.append(turn.set)
            await turn.wait()

    def in_turn(self, action: Callable[[], object]) -> None:
        """Do it now if there is a turn left, and else in a later pass."""
        if self.take_turn_nowait():
            action()
        else:
            self._line.append(action)

    async def _refill(self) -> None:
        self._turns = TURNS_PER_PASS
        while self._line and self.take_turn_nowait():
            self._line.popleft()()
