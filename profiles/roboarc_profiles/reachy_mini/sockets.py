"""A WebSocket to the daemon that needs no task of its own.

The engine's tick reads it in passing. With `trio_websocket`, each message woke the process and
took three passes of the scheduler, which cost more than the tick itself.
"""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio
from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from roboarc_profiles.reachy_mini.daemon import BROKE_OFF, MAX_REPLY_BYTES, Daemon, DaemonError


class DaemonSocket:
    """Gives each message to `take`. Every method raises DaemonError once the connection fails."""

    def __init__(self, connected: socket.socket, take: Callable[[bytes], None]) -> None:
        connected.setblocking(False)
        self.heard_at = trio.current_time()
        """When the latest message was read."""
        self._socket = connected
        self._take = take
        self._protocol = WSConnection(ConnectionType.CLIENT)
        self._message = b""
        self._is_accepted = False
        self._has_pong = False
        self._is_awaited = False

    async def shake_hands(self, host: str, resource: str) -> None:
        self._send(events.Request(host, resource))
        await self.read_until(lambda: self._is_accepted)

    def send(self, text: str) -> None:
        """Send at once. The caller keeps so little on its way that the socket always has room."""
        self._send(events.TextMessage(text))

    async def ping(self) -> None:
        """Return once every message that was on its way has been taken."""
        self._has_pong = False
        self._send(events.Ping())
        await self.read_until(lambda: self._has_pong)

    async def read_until(self, is_done: Callable[[], object]) -> None:
        """Take messages as they come, until `is_done()` is true."""
        self._is_awaited = True
        try:
            while not is_done():
                await trio.lowlevel.wait_readable(self._socket)
                self._read()
        finally:
            self._is_awaited = False

    def poll(self) -> None:
        """Take the messages that have arrived, without waiting."""
        if not self._is_awaited:  # The waiting task would never wake for what is read here.
            self._read()

    def _read(self) -> None:
        try:
            self._protocol.receive_data(self._socket.recv(MAX_REPLY_BYTES) or None)
            for event in self._protocol.events():
                self._handle(event)
        except BlockingIOError:
            pass
        except (OSError, ProtocolError):
            raise DaemonError(BROKE_OFF) from None

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.Message):
            self._message += event.data.encode() if isinstance(event.data, str) else event.data
            if len(self._message) > MAX_REPLY_BYTES:
                raise DaemonError(f"sends a message of over {MAX_REPLY_BYTES} bytes")
            if event.message_finished:
                message, self._message, self.heard_at = self._message, b"", trio.current_time()
                self._take(message)
        elif isinstance(event, events.Ping):
            self._send(event.response())
        elif isinstance(event, events.Pong):
            self._has_pong = True
        elif isinstance(event, events.AcceptConnection):
            self._is_accepted = True
        else:
            raise DaemonError(BROKE_OFF)

    def _send(self, event: events.Event) -> None:
        try:
            self._socket.sendall(self._protocol.send(event))
        except (OSError, ProtocolError):
            raise DaemonError(BROKE_OFF) from None


@asynccontextmanager
async def open_socket(
    daemon: Daemon, resource: str, take: Callable[[bytes], None]
) -> AsyncIterator[DaemonSocket]:
    """Yield an open WebSocket. It ends with no closing handshake, which a daemon could hang in."""
    with daemon.expect_answer():
        stream = await trio.open_tcp_stream(*daemon.address)
    with socket.socket(fileno=stream.socket.detach()) as connected:
        opened = DaemonSocket(connected, take)
        with daemon.expect_answer():
            await opened.shake_hands(daemon.address.authority, resource)
        yield opened
