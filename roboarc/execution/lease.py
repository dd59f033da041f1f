"""The time within which a client must renew its run."""

from collections.abc import Callable

import trio

from roboarc.support.clock import WAKE_CHECK_S, is_virtual, time_with_sleep


class Lease:
    """A dead man's switch. It calls `on_expiry` once, unless it is renewed every `duration_ms`."""

    def __init__(self, duration_ms: float, on_expiry: Callable[[], None]) -> None:
        self.duration_ms = duration_ms
        self._on_expiry = on_expiry
        self._has_expired = False
        self._ends_at = time_with_sleep() + duration_ms / 1000

    def renew(self) -> bool:
        """Extend the lease. Return False if it has expired."""
        self.check()
        self._ends_at = time_with_sleep() + self.duration_ms / 1000
        return not self._has_expired

    def check(self) -> None:
        """Expire now if that is due, without waiting for `watch` to wake."""
        if not self._has_expired and time_with_sleep() >= self._ends_at:
            self._has_expired = True
            self._on_expiry()

    async def watch(self) -> None:
        """Wait until the lease expires. Time for which the machine sleeps counts too."""
        while not self._has_expired:
            left = max(self._ends_at - time_with_sleep(), 1e-9)
            await trio.sleep(left if is_virtual() else min(left, WAKE_CHECK_S))
            self.check()
