"""A run's pause: asked for at any moment, and reached once every branch of the run stands still."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from roboarc.support.stop_signal import StopSignal

PAUSE = "pause"  # The reason that a step's cancel request gives.


class Pause:
    """Counts a run's branches that stand still, and stops the run's timers once all do.

    Until then the timers run on, so a `timeout` still bounds the step that the pause waits for.
    `on_change` is called when `reached` changes while the pause is requested.
    """

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.signal = StopSignal()  # Replaced when the run continues.
        self.reached = False
        self._on_change = on_change
        self._lifted = StopSignal()
        self._branches = 1
        self._idle: list[StopSignal] = []  # For each idle branch, what would wake it.
        self._timers: dict[trio.CancelScope, float] = {}  # With the time left, once it is reached.

    @property
    def requested(self) -> bool:
        return self.signal.reason is not None

    @property
    def stands_still(self) -> bool:
        """Whether every branch only waits: for time, for a person, or for the pause to end."""
        return len(self._idle) == self._branches and all(stop.reason is None for stop in self._idle)

    def request(self, reason: str = PAUSE) -> None:
        """Ask every branch to stand still."""
        if not self.requested:
            self._lifted = StopSignal()
            self.signal.fire(reason)
            self._review()

    def lift(self) -> None:
        """Let the branches go on."""
        self.signal = StopSignal()
        self._set_reached(False)
        self._lifted.fire("continue")

    def add_branches(self, count: int) -> None:
        """Count branches that begin to run in parallel. `count` is negative as they end."""
        self._branches += count
        self._review()

    async def sit_out(self, stop: StopSignal) -> None:
        """Wait until the pause is lifted, or until `stop` fires."""
        while self.requested and stop.reason is None:
            with self.idle(stop), stop.move_on():
                await self._lifted.wait()

    async def until_lifted(self) -> None:
        """Wait until the pause is lifted. Use it in a block that is `idle` already."""
        while self.requested:
            await self._lifted.wait()

    @contextmanager
    def idle(self, stop: StopSignal) -> Iterator[None]:
        """Count this branch as standing still, in a block that only waits for time or a person."""
        self._idle.append(stop)
        self._review()
        try:
            yield
        finally:
            self._idle.remove(stop)
            self._review()

    @contextmanager
    def timer(self, duration_ms: float) -> Iterator[trio.CancelScope]:
        """Yield a cancel scope on the run's clock, which stops while the pause is reached."""
        scope = trio.CancelScope(deadline=trio.current_time() + duration_ms / 1000)
        self._timers[scope] = duration_ms / 1000
        if self.reached:
            scope.deadline = math.inf
        try:
            with scope:
                yield scope
        finally:
            del self._timers[scope]

    def _review(self) -> None:
        if self.requested and self._set_reached(self.stands_still):
            self._on_change()

    def _set_reached(self, reached: bool) -> bool:
        """Stop or restart the timers. Return whether `reached` has changed."""
        if reached == self.reached:
            return False
        self.reached, now = reached, trio.current_time()
        for scope, left in self._timers.items():
            self._timers[scope] = max(scope.deadline - now, 0) if reached else left
            scope.deadline = math.inf if reached else now + left
        return True
