"""Keeps a socket free for a stop, however many connections others leave open."""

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

MAX_CONNECTIONS = 340  # A client that reconnects counts twice until its hang-up is read.
KEPT_FOR_NEWCOMERS = 16
KEPT_FOR_SERVING = 32  # In a burst, about as many requests are being served at once.

ACCEPTS_PER_PASS = 16
PEEK_BYTES = 2**16
RETRY_S = 0.01

ARRIVED_AT = "arrived_at"  # In a request's ASGI state.
KERNEL_TICK_S = 0.01  # The longest there is. Linux counts the age of data in whole ticks.
HANDSHAKE_GAP_S = 1.0
_LAST_DATA_RECV = struct.Struct("52xI")  # In Linux's `struct tcp_info`, in ms.


Serve = Callable[["TimedStream", trio.CancelScope], Awaitable[None]]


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


def share_of_files(most: int, fraction: float) -> int:
    """`most`, unless that is more than this fraction of the files that we may have open."""
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return most if allowed == resource.RLIM_INFINITY else min(most, int(allowed * fraction))


class Acceptor:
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
        try:
            while True:
                if self._unserved:
                    await trio.lowlevel.checkpoint()
                else:
                    await trio.lowlevel.wait_readable(self._port)
                try:
                    self._accept_some()
                except BlockingIOError:  # Nobody else is at the door.
                    if self._unserved:
                        self._start(*self._unserved.pop())  # The newest may be about to ask.
                except OSError:  # Out of files for now, or the caller has gone.
                    await trio.sleep(RETRY_S)
        finally:
            self._port.close()
            for peer, _ in self._unserved:
                peer.close()

    def _accept_some(self) -> None:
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
            if is_asking:  # One a pass, or a crowd of them would push each other out.
                return

    def _start(self, peer: socket.socket, connection: trio.CancelScope) -> None:
        self._nursery.start_soon(self._serve, TimedStream(peer), connection)


def _has_whole_request(peer: socket.socket) -> bool:
    with suppress(OSError, h11.ProtocolError):
        arrived = peer.recv(PEEK_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        parser = h11.Connection(h11.SERVER)
        parser.receive_data(arrived)
        while isinstance(event := parser.next_event(), h11.Request | h11.Data):
            pass
        return isinstance(event, h11.EndOfMessage)
    return False


class TimedStream(trio.abc.HalfCloseableStream):
    """A connection that notes when its data came. TLS goes on top of it."""

    def __init__(self, peer: socket.socket) -> None:
        self.socket = trio.socket.from_stdlib_socket(peer)
        self._stream = trio.SocketStream(self.socket)
        self._latest = self._last_data_at()
        self._first: float | None = None
        with suppress(OSError):  # Nothing has come yet.
            peer.recv(1, socket.MSG_PEEK)
            self._first = self._latest
        self._sent_at = math.inf
        self._is_new = True

    def take_request(self) -> float:
        """Return when the request whose headers were just read arrived, on Trio's clock.

        With TLS a client cannot send its first request until we have answered its handshake, so
        that one counts from the first data. Not so if the client then left the connection idle,
        as a browser does with those that it opens ahead of need.
        """
        was_new, self._is_new = self._is_new, False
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
        await self._stream.send_eof()

    async def aclose(self) -> None:
        await self._stream.aclose()

    def _last_data_at(self) -> float:
        """Errs on the late side, or a resume sent just after a stop could seem to precede it."""
        age_ms = 0
        if sys.platform == "linux":
            with suppress(OSError):  # We have closed it.
                info = self.socket.getsockopt(
                    socket.IPPROTO_TCP, socket.TCP_INFO, _LAST_DATA_RECV.size
                )
                (age_ms,) = _LAST_DATA_RECV.unpack(info)
        return trio.current_time() - max(age_ms / 1000 - KERNEL_TICK_S, 0)
