"""A TCP link on loopback that can be frozen. It then holds every byte, and delivers it later."""

import socket
import threading
import time
from contextlib import contextmanager, suppress


class Link:
    """Listens on `port` for good, and relays to whichever `target` port is set."""

    def __init__(self, target=None):
        self.target = target
        self.freeze_at = {}
        """By "request" or "reply": bytes at which the link freezes, before it passes them on."""
        self.delay_s = 0
        self._flows = threading.Event()
        self._flows.set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def is_frozen(self):
        return not self._flows.is_set()

    def freeze(self):
        self._flows.clear()

    def thaw(self):
        self._flows.set()

    @contextmanager
    def frozen(self):
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def close(self):
        self.thaw()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        self._flows.wait()
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as far:
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            back = threading.Thread(target=self._pump, args=[far, near, "reply"], daemon=True)
            back.start()
            self._pump(near, far, "request")
            back.join()

    def _pump(self, source, sink, way):
        with suppress(OSError):
            while data := source.recv(2**16):
                if (sign := self.freeze_at.get(way)) and sign in data:
                    self.freeze_at = {}
                    self.freeze()
                self._flows.wait()
                time.sleep(self.delay_s)
                sink.sendall(data)
        self._flows.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
