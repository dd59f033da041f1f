"""Watches the condition of a guard or an interlock, whose tests may fail for their `for_ms`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from roboarc.contracts.bindings import Values
from roboarc.contracts.conditions import INSTANT_S, Condition, Demand
from roboarc.contracts.senses import Breach
from roboarc.senses.board import NO_VALUES, Listener, SenseBoard


class Watch:
    """Says when a condition has tripped.

    A demand with `for_ms` is excused until it has gone unmet for that long, with no break. One
    that is unknown has no excuse. Nor has one that was never met, unless `excuse_at_first`.
    """

    def __init__(
        self,
        board: SenseBoard,
        condition: Condition,
        values: Values = NO_VALUES,
        *,
        excuse_at_first: bool = False,
    ) -> None:
        self._board = board
        self._condition = values.filled_in(condition)
        self._values = values
        timed = (demand for demand in self._condition.demands() if demand.test.for_ms)
        # Until when each is excused. That is for ever while it is met.
        self._excused = dict.fromkeys(timed, math.inf if excuse_at_first else -math.inf)
        self._listener: Listener | None = None
        self._waiting = trio.lowlevel.ParkingLot()

    def holds(self) -> bool | None:
        """Return whether the condition holds with no excuse, or None if that is unknown."""
        return self._board.holds(self._condition, self._values)

    def breach(self) -> Breach | None:
        """Return why the condition has tripped, or None if it has not."""
        self._review()
        return self._board.breach(self._condition, self._values, self._meets)

    @contextmanager
    def calling(self, listener: Listener) -> Iterator[None]:
        """Within the block, call `listener` whenever the condition may have changed or tripped."""
        self._listener = listener
        try:
            with self._board.watching(self._condition, self._tell):
                self._review()
                yield
        finally:
            self._listener = None
            self._board.call_at(math.inf, self._tell)

    async def changed(self) -> None:
        """Wait until the listener of `calling` is next called."""
        await self._waiting.park()

    def _tell(self) -> None:
        self._review()
        if self._waiting:
            self._waiting.unpark_all()
        if self._listener:
            self._listener()

    def _meets(self, demand: Demand) -> bool | None:
        is_met = self._board.meets(demand, self._values)
        if is_met is False and demand.test.for_ms:
            return self._board.catch_up() + INSTANT_S < self._excused[demand]
        return is_met

    def _review(self) -> None:
        """Begin or end each excuse, and have the board call when the next one runs out."""
        if not self._excused:
            return
        now = self._board.catch_up()
        for demand in self._excused:
            if (is_met := self._board.meets(demand, self._values)) is False:
                self._excused[demand] = min(self._excused[demand], now + demand.test.for_ms / 1000)
            else:
                self._excused[demand] = math.inf if is_met else -math.inf
        if self._listener:
            ends = (end for end in self._excused.values() if end > now)
            self._board.call_at(min(ends, default=math.inf), self._tell)
