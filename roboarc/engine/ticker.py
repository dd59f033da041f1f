"""Times the engine's ticks, on absolute deadlines of Trio's clock."""

from typing import Any

import trio

from roboarc.support.clock import settle

_LONGEST_JUMPING_S = 1.0
"""After this much virtual time, other tasks and signal handlers get to run."""


class Ticker:
    """Waits for each tick. Missed ticks are counted and skipped, and never made up in a burst."""

    def __init__(self, hz: float) -> None:
        self.hz = hz
        self.period = 1 / hz
        self.now = 0.0
        """The time of the current tick, in seconds since the first."""
        self.lateness = 0.0
        """How long after its deadline the wait ended."""
        self.missed = 0
        self._tick = 0
        self._origin = 0.0
        self._alone_until = 0.0

    def start(self) -> None:
        self._origin = trio.current_time()

    def since_tick(self) -> float:
        """Return the seconds since the current tick was due."""
        return trio.current_time() - self._origin - self.now

    async def wait(self) -> None:
        """Sleep until the next tick is due."""
        self._alone_until = 0.0
        deadline = self._next_deadline()
        await trio.sleep_until(deadline)
        self.lateness = trio.current_time() - deadline
        skipped = int(self.lateness / self.period)
        self.missed += skipped
        self._advance(1 + skipped)

    async def jump(self) -> None:
        """Move the virtual clock to the next tick. Yield to Trio only if another task is due.

        A pass of Trio's loop costs as much as a tick, so this makes replays faster. A task that a
        tick wakes would run late, so use it only while nothing waits on the engine.
        """
        deadline = self._next_deadline()
        if deadline >= self._alone_until:
            await settle()
            quiet_s = trio.lowlevel.current_statistics().seconds_to_next_deadline
            self._alone_until = trio.current_time() + min(quiet_s, _LONGEST_JUMPING_S)
        if deadline >= self._alone_until:
            await self.wait()
            return
        clock: Any = trio.lowlevel.current_clock()
        clock.jump(deadline - clock.current_time())
        self._advance(1)

    def _next_deadline(self) -> float:
        return self._origin + (self._tick + 1) * self.period

    def _advance(self, ticks: int) -> None:
        self._tick += ticks
        self.now = self._tick * self.period
