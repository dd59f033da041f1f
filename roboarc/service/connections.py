"""Keeps a socket free for a stop, however many connections others leave open."""

import resource

import trio

MAX_CONNECTIONS = 256


def share_of_files(most: int, fraction: float) -> int:
    """`most`, unless that is more than this fraction of the files that we may have open."""
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return most if allowed == resource.RLIM_INFINITY else min(most, int(allowed * fraction))


class Connections:
    """The HTTP connections, each by the scope that closes it. WebSockets have their own limit.

    A newcomer is never turned away, since it may bring a stop. The oldest of the larger group
    makes room for it, so that neither silent clients nor stalled ones can crowd out the rest.
    """

    def __init__(self) -> None:
        self._limit = share_of_files(MAX_CONNECTIONS, 1 / 4)
        self._silent: dict[trio.CancelScope, None] = {}  # Idle, or in the middle of a request.
        self._asking: dict[trio.CancelScope, None] = {}  # With a whole request, and no whole reply.

    def expect_request(self, connection: trio.CancelScope) -> None:
        self._move(connection, self._silent)

    def owe_reply(self, connection: trio.CancelScope) -> None:
        self._move(connection, self._asking)

    def forget(self, connection: trio.CancelScope) -> None:
        self._silent.pop(connection, None)
        self._asking.pop(connection, None)

    def _move(self, connection: trio.CancelScope, group: dict[trio.CancelScope, None]) -> None:
        self.forget(connection)
        if connection.cancel_called:
            return
        group[connection] = None
        if len(self._silent) + len(self._asking) > self._limit:
            larger = max(self._silent, self._asking, key=len)
            oldest = next(iter(larger))
            self.forget(oldest)
            oldest.cancel()
