"""The port's connections, handled so that a stop always gets through.

`Connections` keeps a socket free, however many connections others leave open. `Acceptor` keeps a
stop from waiting behind a burst of new ones. `TimedStream` tells when a request arrived, so that
an old request cannot undo a newer stop.
"""

import math
import resource
import socket
import struct
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

import h11
import trio

MAX_CONNECTIONS = 340
"""The most connections, or a third of `ulimit -n` if that is less. Past that an old one is closed,
so that a new one always gets in. A client that reconnects counts twice until its hang-up is
read."""
KEPT_FOR_NEWCOMERS = 16  # With this few silent connections, an asking one is closed instead.
KEPT_FOR_SERVING = 32  # In a burst, about as many requests are being served at once.

ACCEPTS_PER_PASS = 16
PEEK_BYTES = 2**16
RETRY_S = 0.01

ARRIVED_AT = "arrived_at"  # The key of a request's time of arrival, in its ASGI state.
KERNEL_TICK_S = 0.01  # Linux counts the age of data in whole ticks, of at most this length.
HANDSHAKE_GAP_S = 1.0
_LAST_DATA_RECV = struct.Struct("52xI")  # The age of the last data in Linux's `tcp_info`, in ms.


Serve = Callable[["TimedStream", trio.CancelScope], Awaitable[None]]


class Connections:
    """The open HTTP connections, each known by the cancel scope that closes it.

    A new connection is never refused, since it may bring a stop. At the limit, the oldest silent
    one is closed to make room. If nearly all are waiting for a reply, the oldest of those is
    closed. WebSockets are not counted here: they have their own limit.
    """

    def __init__(self) -> None:
        self._limit = share_of_files(MAX_CONNECTIONS, 1 / 3)
        # These are sets that keep their order, oldest first.
        self._silent: dict[trio.CancelScope, None] = {}
        self._asking: dict[trio.CancelScope, None] = {}

    @property
    def is_nearly_full(self) -> bool:
        """Whether there is no room to keep one more request waiting."""
        return len(self._asking) > self._limit - KEPT_FOR_NEWCOMERS - KEPT_FOR_SERVING

    def expect_request(self, connection: trio.CancelScope) -> None:
        """Count a connection as silent: it is idle, or has sent only part of a request."""
        self._move(connection, self._silent)

    def owe_reply(self, connection: trio.CancelScope) -> None:
        """Count a connection as asking: its request is whole, and it waits for the reply."""
        self._move(connection, self._asking)

    def forget(self, connection: trio.CancelScope) -> None:
        """Stop counting a connection, because it has closed or has become a WebSocket."""
        self._silent.pop(connection, None)
        self._asking.pop(connection, None)

    def _move(self, connection: trio.CancelScope, group: dict[trio.CancelScope, None]) -> None:
        """Make a connection the newest of `group`, and close an old one if there are too many."""
        self.forget(connection)
        if connection.cancel_called:
            return
        group[connection] = None
        if len(self._silent) + len(self._asking) > self._limit:
            is_clogged = len(self._silent) <= min(KEPT_FOR_NEWCOMERS, self._limit // 2)
            oldest = next(iter(self._asking if is_clogged else self._silent))
            self.forget(oldest)
            oldest.cancel()


def share_of_files(most: int, fraction: float) -> int:
    """Return `most`, or this fraction of the process's limit on open files if that is less."""
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return most if allowed == resource.RLIM_INFINITY else min(most, int(allowed * fraction))


class Acceptor:
    """Accepts new connections, and starts a task in `nursery` to serve each.

    Accepting a connection is far cheaper than serving it. So a burst is accepted first, and
    meanwhile only the connections that bring a whole request are served.
    """

    def __init__(
        self, port: socket.socket, connections: Connections, serve: Serve, nursery: trio.Nursery
    ) -> None:
        port.setblocking(False)
        self._port = port
        self._connections = connections
        self._serve = serve
        self._nursery = nursery
        self._unserved: deque[tuple[socket.socket, trio.CancelScope]] = deque()

    async def run(self) -> None:
        """Accept connections until cancelled. Then close the port, and those not yet served."""
        try:
            while True:
                if self._unserved:
                    await trio.lowlevel.checkpoint()
                else:
                    await trio.lowlevel.wait_readable(self._port)
                try:
                    self._accept_some()
                except BlockingIOError:  # The burst is over, so serve those that were put off.
                    if self._unserved:
                        # The newest goes first: its request may be about to arrive.
                        self._start(*self._unserved.pop())
                except OSError:  # Out of files for now, or the client has gone.
                    await trio.sleep(RETRY_S)
        finally:
            self._port.close()
            for peer, _ in self._unserved:
                peer.close()

    def _accept_some(self) -> None:
        """Accept a few connections. Raise `BlockingIOError` when no more are waiting."""
        for _ in range(ACCEPTS_PER_PASS):
            peer, connection = self._port.accept()[0], trio.CancelScope()
            if is_asking := _has_whole_request(peer):
                self._connections.owe_reply(connection)
                self._start(peer, connection)
            else:
                self._connections.expect_request(connection)
                self._unserved.append((peer, connection))
            while self._unserved and self._unserved[0][1].cancel_called:
                self._unserved.popleft()[0].close()
            # Start one request in each pass of the scheduler. Many at once would reach the limit
            # on connections, and the first would be closed before they got a reply.
            if is_asking:
                return

    def _start(self, peer: socket.socket, connection: trio.CancelScope) -> None:
        self._nursery.start_soon(self._serve, TimedStream(peer), connection)


def _has_whole_request(peer: socket.socket) -> bool:
    """Return whether a whole HTTP request has arrived. Its bytes stay in the socket."""
    with suppress(OSError, h11.ProtocolError):
        arrived = peer.recv(PEEK_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        parser = h11.Connection(h11.SERVER)
        parser.receive_data(arrived)
        while isinstance(event := parser.next_event(), h11.Request | h11.Data):
            pass
        return isinstance(event, h11.EndOfMessage)
    return False


class TimedStream(trio.abc.HalfCloseableStream):
    """A TCP stream that notes when its data reached this machine. TLS goes on top of it.

    If the host was frozen, that is long before the data is read.
    """

    def __init__(self, peer: socket.socket) -> None:
        self.socket = trio.socket.from_stdlib_socket(peer)
        self._stream = trio.SocketStream(self.socket)
        self._latest = self._last_data_at()
        self._first: float | None = None
        with suppress(OSError):  # Nothing has come yet.
            peer.recv(1, socket.MSG_PEEK)
            self._first = self._latest
        self._sent_at = math.inf
        self.is_new = True
        """Whether no request has been taken yet."""

    def take_request(self) -> float:
        """Return when the request whose headers were just read arrived, on Trio's clock.

        Call this once for each request. With TLS, a client cannot send its first request until we
        have answered its handshake, so the first request is timed from the connection's first data.
        The exception is a client that then left the connection idle for HANDSHAKE_GAP_S, as a
        browser does with those that it opens in advance.
        """
        was_new, self.is_new = self.is_new, False
        if was_new and self._first is not None and self._latest - self._sent_at < HANDSHAKE_GAP_S:
            return self._first
        return self._latest

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        if data := await self._stream.receive_some(max_bytes):
            self._latest = self._last_data_at()
            if self._first is None:
                self._first = self._latest
        return data

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self._stream.send_all(data)
        self._sent_at = trio.current_time()

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def send_eof(self) -> None:
        # The stream's own would make a send that begins meanwhile raise `BusyResourceError`.
        with suppress(OSError):  # It is closed already.
            self.socket.shutdown(socket.SHUT_WR)
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        await self._stream.aclose()

    def _last_data_at(self) -> float:
        """Return when data last reached the socket, on Trio's clock. Only Linux knows: else, now.

        The time is rounded late, or a resume sent just after a stop could seem to precede it.
        """
        age_ms = 0
        if sys.platform == "linux":
            with suppress(OSError):  # The socket is already closed.
                info = self.socket.getsockopt(
                    socket.IPPROTO_TCP, socket.TCP_INFO, _LAST_DATA_RECV.size
                )
                (age_ms,) = _LAST_DATA_RECV.unpack(info)
        return trio.current_time() - max(age_ms / 1000 - KERNEL_TICK_S, 0)
