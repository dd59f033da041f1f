"""Tells when a request reached this machine, which is long before we read it if we were frozen."""

import math
import socket
import struct
import sys
from contextlib import suppress

import trio

ARRIVED_AT = "arrived_at"  # In a request's ASGI state.
KERNEL_TICK_S = 0.01  # The longest there is. Linux counts the age of data in whole ticks.
HANDSHAKE_GAP_S = 1.0
_LAST_DATA_RECV = struct.Struct("52xI")  # In Linux's `struct tcp_info`, in ms.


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
