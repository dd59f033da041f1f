"""Keeps a socket free for a stop, however many connections others leave open."""

import resource

import trio

MAX_CONNECTIONS = 340  # A client that reconnects counts twice until its hang-up is read.
KEPT_FOR_NEWCOMERS = 16
KEPT_FOR_SERVING = 32  # In a burst, about as many requests are being served at once.


def share_of_files(most: int, fraction: float) -> int:
    """`most`, unless that is more than this fraction of the files that we may have open."""
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return most if allowed == resource.RLIM_INFINITY else min(most, int(allowed * fraction))


class Connections:
    """The HTTP connections, each by the scope that closes it. WebSockets have their own limit.

    A newcomer is never turned away, since it may bring a stop. The oldest silent one makes room
    for it. If nearly all are waiting for a reply, the oldest of those does.
    """

    def __init__(self) -> None:
        self._limit = share_of_files(MAX_CONNECTIONS, 1 / 3)
        self._silent: dict[trio.CancelScope, None] = {}  # Idle, or in the middle of a request.
        self._asking: dict[trio.CancelScope, None] = {}  # With a whole request, and no whole reply.

    @property
    def is_nearly_full(self) -> bool:
        """Whether there is no room to keep one more request waiting."""
        return len(self._asking) > self._limit - KEPT_FOR_NEWCOMERS - KEPT_FOR_SERVING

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
            is_clogged = len(self._silent) <= min(KEPT_FOR_NEWCOMERS, self._limit // 2)
            oldest = next(iter(self._asking if is_clogged else self._silent))
            self.forget(oldest)
            oldest.cancel()
