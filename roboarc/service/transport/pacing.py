"""Limits the rate of requests, so that no crowd of clients can keep the host from a stop.

A client that waits for its reply sends nothing meanwhile, so making it wait is what takes the load
off. A read waits before it is served. A command acts at once, since it may be a stop, and only its
reply waits.

This cannot hold back clients that hang up without waiting, or more than 290 at once, for lack of
connections. That number is lower if the process may open fewer than 1024 files.
"""

import math
from collections.abc import Hashable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import trio

from roboarc.contracts.api import API_ROOT, CLIENT_HEADER
from roboarc.service import metrics
from roboarc.service.transport.connections import Connections
from roboarc.support.clock import wait_for_idle

PER_SECOND = 500
"""The most reads in a second. Further reads wait. Any other request acts at once, but the replies
to those have the same rate, and so have the refusals of reads."""
CONNECTION_READS = 4
"""The first read on a connection counts as this many, since opening one is costly."""
HANDSHAKE_READS = 8
"""The first read on a TLS connection counts as this many."""
BURST = 20
IDLE_PATIENCE_S = 0.02
# One `Client` opens at most this many connections, so on its own it never gets a 429.
MAX_WAITING_READS = 100
"""Once this many reads wait, a client that already has one waiting for the same path gets a 429
with `Retry-After`. `GET /status`, the page's files and the WebSockets never get it."""
RETRY_AFTER_S = 1
TOO_MANY_READS = (
    f"this host serves at most {PER_SECOND} reads a second, and {MAX_WAITING_READS} are waiting."
    " Ask less often, or follow a WebSocket."
)

Scope = Mapping[str, Any]  # ASGI's description of a request.


def is_command(scope: Scope) -> bool:
    """Return whether a request may change something. GET, HEAD and WebSockets are reads."""
    return scope["type"] == "http" and scope["method"] not in ("GET", "HEAD")


class RateLimiter:
    """Holds reads, refusals of reads, and replies to commands to PER_SECOND each."""

    def __init__(self, connections: Connections, *, has_tls: bool) -> None:
        self._first_counts_as = HANDSHAKE_READS if has_tls else CONNECTION_READS
        self._reads = _Throttle(connections, gives_way=True)
        self._refusals = _Throttle(connections, gives_way=True)
        # These never give way: a client that gets its reply late would renew its lease too late.
        self._replies = _Throttle(connections, gives_way=False)

    async def admit_read(self, scope: Scope, *, is_first_on_connection: bool) -> bool:
        """Wait until a read may be answered. Return False if the answer must be a 429."""
        key = _key_of(scope)
        is_crowding = len(self._reads) >= MAX_WAITING_READS and key in self._reads
        is_refused = is_crowding and _may_be_refused(scope)
        throttle = self._refusals if is_refused else self._reads
        await throttle.wait(key, self._first_counts_as if is_first_on_connection else 1)
        return not is_refused

    async def hold_reply(self, scope: Scope) -> None:
        """Wait until the reply to a command may be sent."""
        await self._replies.wait(_key_of(scope))


class _Throttle:
    """Lets waiting tasks go one at a time, PER_SECOND a second after a first BURST.

    Keys are served in rotation, so that a crowd with one key counts as one client. A slow computer
    cannot keep up with the rate. So with `gives_way`, while more than BURST tasks wait, the next
    also waits until the host has nothing else to do, for up to IDLE_PATIENCE_S.
    """

    def __init__(self, connections: Connections, *, gives_way: bool) -> None:
        self._gives_way = gives_way
        self._connections = connections
        self._count = 0
        self._key_locks: WeakValueDictionary[Hashable, trio.Lock] = WeakValueDictionary()
        self._lock = trio.Lock()
        self._due = -math.inf

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: Hashable) -> bool:
        return key in self._key_locks

    async def wait(self, key: Hashable, counts_as: int = 1) -> None:
        """Wait until this task may go on. Return at once if the host is short of connections."""
        if self._connections.is_nearly_full:  # A waiting request would be closed with no reply.
            return
        self._count += 1
        try:
            async with self._key_locks.setdefault(key, trio.Lock()), self._lock:
                await trio.sleep_until(self._due)
                if self._gives_way and self._count > BURST:
                    await wait_for_idle(IDLE_PATIENCE_S)
                earliest = trio.current_time() - BURST / PER_SECOND
                self._due = max(self._due, earliest) + counts_as / PER_SECOND
        finally:
            self._count -= 1


def _key_of(scope: Scope) -> Hashable:
    """Return the client's address, its program's name and the path that it asks for."""
    headers = dict(scope["headers"])
    program = headers.get(CLIENT_HEADER.lower().encode()) or headers.get(b"user-agent")
    return scope["client"][0], program, scope["path"]


def _may_be_refused(scope: Scope) -> bool:
    """Return whether a read may get a 429.

    The page, the WebSockets and the status never do: a person needs them to stop the robot and to
    learn the verdict.
    """
    path: str = scope["path"]
    is_route = scope["type"] == "http" and path.startswith((API_ROOT, metrics.PATH))
    return is_route and path != f"{API_ROOT}/status"
