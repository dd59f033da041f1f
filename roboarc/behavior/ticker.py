"""A steady beat on absolute deadlines of Trio's clock."""

import trio


class Ticker:
    """Beats that were missed are counted and skipped. There is never a burst to catch up."""

    def __init__(self, hz: float) -> None:
        self.hz = hz
        self.period = 1 / hz
        self.now = 0.0
        """The time of the current beat, in seconds since the first."""
        self.lateness = 0.0
        """How long after its deadline the wait ended."""
        self.missed = 0
        self._beat = 0
        self._origin = 0.0

    def start(self) -> None:
        self._origin = trio.current_time()

    def since_beat(self) -> float:
        return trio.current_time() - self._origin - self.now

    async def wait(self) -> None:
        self._beat += 1
        deadline = self._origin + self._beat * self.period
        await trio.sleep_until(deadline)
        self.lateness = trio.current_time() - deadline
        skipped = int(self.lateness / self.period)
        self.missed += skipped
        self._beat += skipped
        self.now = self._beat * self.period
