"""Takes new connections off the port, so that a stop does not queue behind a burst of them.

Accepting one is far cheaper than serving it. So a burst is accepted first, and only
those that bring a whole request are served meanwhile.
"""

import socket
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

import h11
import trio

from roboarc.service.arrival import TimedStream
from roboarc.service.connections import Connections

ACCEPTS_PER_PASS = 16
PEEK_BYTES = 2**16
RETRY_S = 0.01

Serve = Callable[[TimedStream, trio.CancelScope], Awaitable[None]]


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
