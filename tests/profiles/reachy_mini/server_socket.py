"""The server's end of a WebSocket, on a request of a `JsonServer`."""

import json
import queue
import threading
import time
from contextlib import suppress

from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, CloseConnection, Ping, TextMessage


class ServerSocket:
    """Like uvicorn's, it answers a ping at once, however many messages wait to be handled.

    All that it sends arrives `delay_s()` late, and in order.
    """

    def __init__(self, request, awake, delay_s=lambda: 0):
        self.is_open = True
        self._socket, self._awake, self._delay_s = request.connection, awake, delay_s
        self._received, self._to_send = queue.SimpleQueue(), queue.SimpleQueue()
        self._protocol = WSConnection(ConnectionType.SERVER)
        headers = [(name.encode(), value.encode()) for name, value in request.headers.items()]
        self._protocol.initiate_upgrade_connection(headers, request.path)
        self._socket.sendall(self._protocol.send(AcceptConnection()))
        for job in (self._read, self._write):
            threading.Thread(target=job, daemon=True).start()

    def __iter__(self):
        return iter(self._received.get, None)

    def send(self, document):
        self._queue(TextMessage(json.dumps(document)))

    def _queue(self, event):
        self._to_send.put((time.monotonic() + self._delay_s(), event))

    def _read(self):
        with suppress(OSError):
            while self.is_open and (data := self._socket.recv(2**16)):
                self._protocol.receive_data(data)
                for event in self._protocol.events():
                    if isinstance(event, TextMessage):
                        self._received.put(json.loads(event.data))
                    elif isinstance(event, Ping):
                        self._queue(event.response())
                    elif isinstance(event, CloseConnection):
                        self.is_open = False
        self.is_open = False
        self._received.put(None)
        self._to_send.put(None)

    def _write(self):
        for due, event in iter(self._to_send.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            self._awake.wait()
            if self.is_open:
                with suppress(OSError):
                    self._socket.sendall(self._protocol.send(event))
